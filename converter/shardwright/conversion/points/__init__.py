"""Writing the Zarr point store beside the shards."""
