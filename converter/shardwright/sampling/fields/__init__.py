"""Cutting space-time windows out of gridded fields."""

from shardwright.sampling.fields.batch import FieldBatch
from shardwright.sampling.fields.sampler import FieldSampler

__all__ = ["FieldBatch", "FieldSampler"]
