"""The shard formats, and the records that describe a dataset."""
