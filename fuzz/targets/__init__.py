"""Each module lists its targets in `TARGETS`."""
