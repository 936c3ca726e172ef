"""A source, a step and a check for shardwright."""
