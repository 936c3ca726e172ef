"""WebDataset shards, which are tar files."""
