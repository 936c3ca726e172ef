"""From shards back to plain files: `extract`."""
