"""The Zarr store of clouds beside the shards: its format, writer, checks and reader."""
