"""What each command does, as a Python function. `cli` parses, calls these and prints."""
