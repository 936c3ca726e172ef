"""Everything that writes shards: the plan, the shard task and the run."""
