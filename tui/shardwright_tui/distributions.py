"""How the values of each column are spread over the splits, and which stand out."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright_tui.columns import is_usual, telling_columns
from shardwright_tui.drawing.camera import Array
from shardwright_tui.wording import LABEL_PREFIX, shown

MOST_OUTLIERS = 500
MOST_CATEGORIES = 40

LEAST_GAP = 0.02

_NAMES = ("id", "split", "shard", "findings", "defects")
_DECADES = 100
"""Values get logarithmic bins if the 95th percentile is this many times the 5th."""
_BINS = 12
_FENCE = 3.0
"""Tukey's far-out values lie this many interquartile ranges beyond a quartile."""
_RARE = 0.02
_LONGEST_CATEGORY = 2000


class Bin(NamedTuple):
    title: str
    condition: str
    """The filter that selects its samples, or nothing if there is none."""


@dataclass(frozen=True)
class Distribution:
    name: str
    bins: list[Bin]
    counts: Array
    """By split, then bin."""
    summary: str
    outliers: Array
    """Rows of the table, the furthest out first, up to `MOST_OUTLIERS`."""
    outlier_count: int

    @property
    def gap(self) -> float:
        """How far the splits differ: the total variation distance from the largest split, at its worst.

        What chance alone would give for splits of these sizes is subtracted.
        """
        if self.name == "bytes":  # A split's name in each sample's JSON is enough to set these apart.
            return 0
        sizes = self.counts.sum(axis=1, keepdims=True)
        shares, largest, pooled = self.counts / sizes, sizes.argmax(), self.counts.sum(axis=0) / sizes.sum()
        chance = np.sqrt(2 / np.pi * pooled * (1 - pooled) * (1 / sizes + 1 / sizes[largest]))
        return max(float((np.abs(shares - shares[largest]) - chance).sum(axis=1).max()) / 2, 0)


class _Binned(NamedTuple):
    bins: list[Bin]
    indices: Array
    oddness: Array
    """Above zero for an outlier."""
    summary: str


def distributions(table: pa.Table) -> tuple[list[str], list[Distribution]]:
    """The splits, and a distribution for each statistic and label. Those that differ most come first."""
    encoded = table["split"].combine_chunks().dictionary_encode()
    splits, split_of = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    names = [name for name in telling_columns(table) if is_usual(name) and name not in _NAMES]
    found = [_distribution(name, table[name], split_of, len(splits)) for name in names]
    return splits, sorted(found, key=lambda each: -each.gap if each.gap >= LEAST_GAP else 0)


def _distribution(name: str, column: pa.ChunkedArray, split_of: Array, splits: int) -> Distribution:
    term = _as_term(name)
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    known = pc.invert(pc.is_null(column, nan_is_null=True))
    rows, values = np.flatnonzero(np.array(known, dtype=bool)), column.filter(known).combine_chunks()
    binned = _numbers(term, values.to_numpy()) if is_number and len(values) else _categories(term, values)
    bins = binned.bins + ([Bin("missing", f"{term} is null")] if len(rows) < len(column) else [])
    indices = np.full(len(column), len(bins) - 1)
    indices[rows] = binned.indices
    counts = np.bincount(split_of * len(bins) + indices, minlength=splits * len(bins)).reshape(splits, -1)
    odd = np.flatnonzero(binned.oddness > 0)
    furthest = odd[np.argsort(-binned.oddness[odd], kind="stable")[:MOST_OUTLIERS]]
    return Distribution(name, bins, counts, binned.summary, rows[furthest], len(odd))


def _numbers(term: str, values: Array) -> _Binned:
    tamed = np.clip(values.astype(float), -1e300, 1e300)
    median, positive = np.median(tamed), tamed[tamed > 0]
    is_log = tamed.min() >= 0 and len(positive) >= 0.9 * len(tamed) and _spans_decades(positive)
    levels = np.log(np.maximum(tamed, positive.min())) if is_log else tamed
    low, first, centre, third, high = np.quantile(levels, [0.05, 0.25, 0.5, 0.75, 0.95])
    # Equal quartiles would make every other value an outlier, so the 5% tails are used instead.
    fences = (
        (low, high)
        if first == third
        else (first - _FENCE * (third - first), third + _FENCE * (third - first))
    )
    oddness = np.maximum(fences[0] - levels, levels - fences[1]) - 1e-6 * abs(centre)
    is_whole = values.dtype.kind == "i"
    middle = int(median) if is_whole and median.is_integer() else float(median)
    summary = f"min {shown(values.min().item())} · median {shown(middle)} · max {shown(values.max().item())}"

    usual = values[oddness <= 0] if tamed.max() - tamed.min() > _BINS or not is_whole else values
    if is_log:
        usual = np.maximum(tamed[oddness <= 0], max(positive.min(), 1e-300))
        edges, summary = _log_edges(usual.min(), usual.max(), is_whole), f"log bins · {summary}"
    else:
        edges = _edges(max(usual.min().item(), -1e300), min(usual.max().item(), 1e300), is_whole)
    bins = [_interval(term, start, stop) for start, stop in pairwise(edges)]
    bins = [Bin(f"< {shown(edges[0])}", f"{term} < {edges[0]}"), *bins]
    bins.append(Bin(f"≥ {shown(edges[-1])}", f"{term} >= {edges[-1]}"))
    indices = np.searchsorted(edges, values, side="right")
    return _Binned(bins[indices.min() : indices.max() + 1], indices - indices.min(), oddness, summary)


def _spans_decades(positive: Array) -> bool:
    low, high = np.quantile(positive, [0.05, 0.95])
    return bool(high >= _DECADES * low and low > 1e-290)


def _log_edges(low: float, high: float, is_whole: bool) -> list[float]:
    """Round numbers about a constant factor apart, from at most `low` to above `high`."""
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high)) + 1
    digits = (1, 2, 5) if last - first <= 4 else (1, 3) if last - first <= 7 else (1,)
    step = math.ceil((last - first) / _BINS)
    edges = [float(f"{digit}e{power}") for power in range(first, last + step, step) for digit in digits]
    edges = edges[max(bisect_right(edges, low) - 1, 0) : bisect_right(edges, high) + 1]
    return [int(edge) for edge in edges if edge < 2**63] if is_whole else [e for e in edges if e < math.inf]


def _edges(low: float, high: float, is_whole: bool) -> list[float]:
    """Round numbers from at most `low` to above `high`."""
    rough = max((high - low) / _BINS, abs(high) * 1e-3 * (not is_whole), 1 if is_whole else 1e-300)
    rough = 1 if low == high == 0 else rough
    power = math.floor(math.log10(rough))
    step = next(size * 10**power for size in (1, 2, 5, 10) if size * 10**power >= rough)
    edges = [index * step for index in range(int(low // step), int(high // step) + 2)]
    return edges if is_whole else [float(f"{edge:.12g}") for edge in edges]


def _interval(term: str, start: float, stop: float) -> Bin:
    if isinstance(start, int) and stop - start == 1:
        return Bin(shown(start), f"{term} == {start}")
    last = stop - 1 if isinstance(start, int) else stop
    return Bin(f"{shown(start)} – {shown(last)}", f"{start} <= {term} < {stop}")


def _categories(term: str, values: pa.Array) -> _Binned:
    encoded = values.dictionary_encode()
    codes = encoded.indices.to_numpy()
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")
    bins = [_category(term, encoded.dictionary[int(code)].as_py()) for code in commonest[:MOST_CATEGORIES]]
    if len(counts) > MOST_CATEGORIES:
        bins.append(Bin(f"{len(counts) - MOST_CATEGORIES:,} others", ""))
    # Rarity is relative to an even spread, or a thousand small classes would all be outliers.
    oddness = max(2 * _RARE * len(codes) / max(len(counts), 1), 0) - counts[codes] + 1e-9
    indices = np.minimum(np.argsort(commonest)[codes], MOST_CATEGORIES)
    return _Binned(bins, indices, oddness, f"{len(counts):,} distinct")


def _category(term: str, value: str | bool) -> Bin:
    if isinstance(value, bool):
        return Bin(shown(value), term if value else f"not {term}")
    quoted = value.replace("\\", "\\\\").replace('"', '\\"')
    can_be_typed = value.isprintable() and len(value) <= _LONGEST_CATEGORY
    return Bin(shown(value), f'{term} == "{quoted}"' if can_be_typed else "")


def _as_term(name: str) -> str:
    return name if name.removeprefix(LABEL_PREFIX).isidentifier() else f"`{name.replace('`', '``')}`"
