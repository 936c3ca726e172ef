"""Which split each sample belongs to."""
