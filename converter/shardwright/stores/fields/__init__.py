"""Weather fields in Zarr: the format, rechunking, checks and the window sampler."""
