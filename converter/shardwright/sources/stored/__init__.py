"""Existing shards as a source, for every command that makes something from a dataset."""
