"""A random choice that keeps proportions, and depends on ids and the seed alone: not on order or sharding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray


def take_rows(table: pa.Table, count: int, column: str | None, seed: int) -> NDArray[np.int64]:
    """`count` rows in ascending order. Each value of `column`, and each split within it, gets its share."""
    if count >= len(table):
        return np.arange(len(table))
    values = map(repr, table[column].to_pylist()) if column else [""] * len(table)
    strata: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (value, split) in enumerate(zip(values, table["split"].to_pylist(), strict=True)):
        strata[value][split].append(row)
    lots = [lot(name, seed) for name in table["id"].to_pylist()]
    sizes = {value: sum(map(len, strata[value].values())) for value in sorted(strata)}
    # What rounding has cost each split so far, so that a small one is not passed over in every stratum.
    owed: dict[str, float] = defaultdict(float)
    chosen = []
    for value, quota in _shares(count, sizes, defaultdict(float), seed).items():
        splits = strata[value]
        for split, share in _shares(quota, {name: len(splits[name]) for name in splits}, owed, seed).items():
            chosen += sorted(splits[split], key=lots.__getitem__)[:share]
    return np.sort(np.array(chosen, np.int64))


def _shares(count: int, sizes: Mapping[str, int], owed: dict[str, float], seed: int) -> dict[str, int]:
    """Each exact share, rounded up where the most is owed and else down. Updates `owed`."""
    total, shares, uneven = sum(sizes.values()), {}, []
    for name, size in sizes.items():
        shares[name], rest = divmod(count * size, total)
        if rest:
            owed[name] += rest / total
            uneven.append(name)
    uneven.sort(key=lambda name: (-owed[name], lot(name, seed)))
    for name in uneven[: count - sum(shares.values())]:
        shares[name] += 1
        owed[name] -= 1
    return shares


def lot(name: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(f"{seed} {name}".encode())
