"""Existing shards: finding, indexing, reading and summing them up."""
