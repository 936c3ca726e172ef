"""Drawing training data from shards and stores."""
