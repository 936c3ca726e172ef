"""Cutting space-time windows out of gridded fields."""

from shardwright.stores.fields.sampler.batch import FieldBatch
from shardwright.stores.fields.sampler.sampler import FieldSampler

__all__ = ["FieldBatch", "FieldSampler"]
