"""Zarr stores of gridded fields over time, in AtmoRep's layout."""
