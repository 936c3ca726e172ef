"""The bytes of every file format that shardwright reads or writes."""
