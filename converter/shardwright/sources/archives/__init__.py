"""Zip and tar archives, shown to every source as the folders that unpacking them would give."""
