"""Datasets from datasets: `subset`, `reshard` and `merge`. Each hands stored samples to the usual run."""
