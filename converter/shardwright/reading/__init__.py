"""Existing shards: finding, indexing, reading and batching them."""
