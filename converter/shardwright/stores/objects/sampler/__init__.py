"""Pasting labelled LiDAR objects into training scenes."""

from shardwright.stores.objects.sampler.sampler import ObjectSampler

__all__ = ["ObjectSampler"]
