"""The stores beside shards. Each folder holds one store's format, writer, checks and reader."""
