"""Files behind a URL: S3, web servers, and whatever else fsspec reaches."""

from shardwright.storage.remote.location import RemoteLocation

__all__ = ["RemoteLocation"]
