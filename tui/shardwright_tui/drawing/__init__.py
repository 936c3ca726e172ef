"""Arrays in, lines of terminal cells out. Nothing here knows of widgets or of shards."""
