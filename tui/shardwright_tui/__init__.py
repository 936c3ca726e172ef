"""The terminal browser behind `shardwright browse`. It uses shardwright's public names alone."""
