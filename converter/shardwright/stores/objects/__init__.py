"""Labelled LiDAR objects: the store, its builders, checks and the pasting sampler."""
