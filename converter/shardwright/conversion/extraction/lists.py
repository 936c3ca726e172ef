"""The split lists of an extracted layout."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from shardwright.sources.base import Entry
from shardwright.sources.split_lists import DEFAULT_FOLDER, encode_ids


def split_lists(
    splits: Mapping[str, Sequence[Entry]], seed: int, left_out: Collection[tuple[str, str | None]] = ()
) -> dict[str, bytes]:
    """By path. Each is in the order that `convert` with this seed shuffles into the order of the shards."""
    lists = {}
    for split, entries in splits.items():
        ids = [entry.id for entry in entries if not entry.problems and (split, entry.id) not in left_out]
        places = np.argsort(np.random.default_rng(seed).permutation(len(ids)))
        lists[f"{DEFAULT_FOLDER}/{split}.txt"] = encode_ids(ids[place] for place in places.tolist())
    return lists
