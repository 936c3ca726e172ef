"""From a catalog to a published dataset: the plan, the shard task and the records."""
