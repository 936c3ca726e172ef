"""Pasting labelled LiDAR objects into training scenes."""

from shardwright.sampling.objects.sampler import ObjectSampler

__all__ = ["ObjectSampler"]
