"""Disjoint sets, as an array in which each item names its parent."""

from typing import Any

from shardwright.geometry.kernels.compiler import Indices, routine


@routine
def separate(parents: Indices) -> None:
    for item in range(len(parents)):
        parents[item] = item


@routine
def root(parents: Indices, item: Any) -> Any:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@routine
def join(parents: Indices, one: Any, other: Any) -> bool:
    """Unite two items' sets, and say whether they were apart."""
    one, other = root(parents, one), root(parents, other)
    parents[max(one, other)] = min(one, other)
    return bool(one != other)
