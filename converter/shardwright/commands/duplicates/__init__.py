"""Finding samples that are the same shape: signatures propose pairs, and an alignment decides."""
