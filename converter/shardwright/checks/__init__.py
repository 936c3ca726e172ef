"""Checks of samples, of shards and of whole datasets. Each yields findings."""
