"""The sample table's columns as counts for each split. Their size does not grow with the dataset."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.reading.sizes import extents
from shardwright.shards.table import LABEL_PREFIX, step_columns

Splits = Mapping[str, NDArray[np.bool_]]
"""Which rows each split has."""

MOST_CLASSES = 30
_MOST_LABELS = 24
_BINS = 20
_MEASURES = ("vertices", "faces", "points", "components", "genus", "boundary_loops", "area", "volume")


class Histogram(NamedTuple):
    name: str
    bins: list[str]
    """What each bin covers, in words."""
    counts: list[list[int]]
    """By split, then by bin."""
    heights: list[list[int]]
    low: str
    median: str
    high: str
    is_logarithmic: bool


class Balance(NamedTuple):
    name: str
    classes: list[tuple[str, list[int], list[int]]]
    """The commonest, each with its count and the length of its bar in every split."""
    distinct: int
    missing: dict[str, int]
    """For each split that lacks some classes, how many."""


def balances(table: pa.Table, splits: Splits) -> list[Balance]:
    """One for each label that sorts the samples into classes."""
    labels = [name for name in table.column_names if name.startswith(LABEL_PREFIX)]
    found = (_balance(name, table[name], splits) for name in labels if _is_of_classes(table, name))
    return [balance for balance, _ in zip(found, range(_MOST_LABELS), strict=False)]


def histograms(table: pa.Table, splits: Splits) -> list[Histogram]:
    """One for each measure, step's column and other label that holds numbers which vary."""
    labels = [name for name in table.column_names if name.startswith(LABEL_PREFIX)]
    further = [*step_columns(table), *(name for name in labels if not _is_of_classes(table, name))]
    numbers = [name for name in further if _is_number(table[name]) and not _repeats_a_measure(table, name)]
    columns = {name: table[name] for name in _MEASURES} | {"extent": pa.chunked_array([extents(table)])}
    columns |= {name: table[name] for name in numbers[:_MOST_LABELS]}
    return list(filter(None, (_histogram(name, column, splits) for name, column in columns.items())))


def number(value: float) -> str:
    return f"{round(value):,}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def _is_number(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _repeats_a_measure(table: pa.Table, name: str) -> bool:
    measure = name.removeprefix(LABEL_PREFIX)
    return measure != name and measure in _MEASURES and table[measure].equals(table[name])


def _is_of_classes(table: pa.Table, name: str) -> bool:
    column = table[name].drop_null()
    if not len(column) or pa.types.is_floating(column.type) or _repeats_a_measure(table, name):
        return False
    return len(pc.unique(column)) <= min(len(column) / 2, MOST_CLASSES if _is_number(column) else np.inf)


def _balance(name: str, column: pa.ChunkedArray, splits: Splits) -> Balance:
    values = pc.unique(column).drop_null()
    numbers = pc.fill_null(pc.index_in(column, values), len(values)).to_numpy()
    counts = np.array(
        [np.bincount(numbers[rows], minlength=len(values) + 1)[:-1] for rows in splits.values()]
    )
    order = np.argsort(-counts.sum(axis=0), kind="stable")[:MOST_CLASSES]
    bars = _bars(counts)
    classes = [(str(values[n].as_py()), counts[:, n].tolist(), bars[:, n].tolist()) for n in order]
    missing = {
        split: int((own == 0).sum()) for split, own in zip(splits, counts, strict=True) if not own.all()
    }
    return Balance(name.removeprefix(LABEL_PREFIX), classes, len(values), missing)


def _histogram(name: str, column: pa.ChunkedArray, splits: Splits) -> Histogram | None:
    values: NDArray[Any] = column.cast(pa.float64(), safe=False).to_numpy()
    is_known = abs(values) < 1e150  # Not for NaN, nor where sums would overflow.
    known = values[is_known]
    if not len(known) or (low := known.min()) == (high := known.max()):
        return None
    # Beyond the usual size, arcsinh acts as a logarithm that zero and negative values do not break.
    usual = low / 10 if low > 0 else np.median(abs(known[known != 0]))
    is_logarithmic = bool(max(high, -low) > 1000 * usual > 1e-140)
    if pa.types.is_integer(column.type) and high - low < _BINS and abs(low) < 1e12:
        edges = np.arange(low, high + 2)
        bins = list(map(number, edges[:-1]))
    else:
        edges = np.linspace(low, high, _BINS + 1)
        if is_logarithmic:
            edges = usual * np.sinh(np.linspace(np.arcsinh(low / usual), np.arcsinh(high / usual), _BINS + 1))
        bins = [f"{number(start)} to {number(end)}" for start, end in pairwise(edges)]
    places = np.searchsorted(edges[1:-1], values, "right")
    counts = np.array([np.bincount(places[rows & is_known], minlength=len(bins)) for rows in splits.values()])
    figures = number(low), number(np.median(known)), number(high)
    return Histogram(name, bins, counts.tolist(), _bars(counts).tolist(), *figures, is_logarithmic)


def _bars(counts: NDArray[Any]) -> NDArray[Any]:
    """Lengths up to 100, by the share of each split. One sample in a million still shows."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    return np.where(counts, (100 * shares / (shares.max() or 1)).clip(2).astype(int), 0)
