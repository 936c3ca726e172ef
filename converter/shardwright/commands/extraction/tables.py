"""The files that speak of all extracted samples: the split lists and metadata.csv."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from shardwright.sources.labels.metadata_writer import encode_metadata
from shardwright.sources.splits.lists import DEFAULT_FOLDER, encode_ids

METADATA = "metadata.csv"


def split_lists(splits: Iterable[str], samples: Iterable[tuple[str, str]], seed: int) -> dict[str, bytes]:
    """By path. Each is in the order that `convert` with this seed shuffles into the order of `samples`."""
    ids: dict[str, list[str]] = {split: [] for split in splits}
    for split, name in samples:
        ids[split].append(name)
    lists = {}
    for split, names in ids.items():
        places = np.argsort(np.random.default_rng(seed).permutation(len(names)))
        lists[f"{DEFAULT_FOLDER}/{split}.txt"] = encode_ids(names[place] for place in places.tolist())
    return lists


def label_table(samples: Mapping[tuple[str, str], Mapping[str, Any] | None]) -> bytes:
    """Sorted by id. An id that two splits share is written with its split, as the path of its file is."""
    uses = Counter(name for _, name in samples)
    rows = {
        name if uses[name] == 1 else f"{split}/{name}": labels or {}
        for (split, name), labels in samples.items()
    }
    return encode_metadata({name: rows[name] for name in sorted(rows)})
