"""Batches for training, shared out among ranks and workers."""
