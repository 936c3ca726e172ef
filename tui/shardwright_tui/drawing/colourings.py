"""The ways to colour a cloud by values that have a row for each of its points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from shardwright_tui.drawing import palette
from shardwright_tui.drawing.camera import Array
from shardwright_tui.drawing.cloud import Colouring
from shardwright_tui.drawing.subject import LegendEntry
from shardwright_tui.wording import shown

_Coloured = tuple[Array, list[LegendEntry]]

_MOST_CLASSES = 200
_LISTED_CLASSES = 10
_MOST_COLUMNS = 4


def is_rgb(values: Array) -> bool:
    return values.dtype == np.uint8 and values.shape[1:] in ((3,), (4,))


def colourings_by(
    name: str, values: Array, *, is_direction: bool = False, class_names: Sequence[str] = ()
) -> list[Colouring]:
    """Bytes in threes are colours, few whole numbers are classes, and other numbers go on a scale."""
    if values.dtype.kind not in "biuf" or values.ndim > 2:
        return []
    if is_rgb(values):
        return [lambda rows: (palette.packed(values[rows, :3]), [LegendEntry(name)])]
    if is_direction and values.shape[1:] == (3,):
        return [lambda rows: _directions(name, values[rows])]
    if values.ndim == 1:
        return [partial(_one_column, name, values, class_names)]
    ways: list[Colouring] = [
        partial(_one_column, f"{name}[{n}]", values[:, n], class_names)
        for n in range(min(values.shape[1], _MOST_COLUMNS))
    ]
    if values.shape[1] == 3 and values.size and values.min() >= 0 and values.max() <= 255:
        # Other people's shards often hold colours as floats, up to 1 or up to 255.
        scale = 255 if values.max() <= 1 else 1
        ways.insert(0, lambda rows: (palette.packed(values[rows] * scale), [LegendEntry(f"{name} as RGB")]))
    return ways


def on_own_scale(name: str, values: Array) -> _Coloured:
    """From the 1st to the 99th percentile, so that a few extreme values do not take the whole scale."""
    values = values.astype(np.float64)
    is_known = np.abs(values) < 1e300
    low, high = np.quantile(values[is_known], [0.01, 0.99]) if is_known.any() else (0, 0)
    levels = (np.where(is_known, values, low) - low) / (high - low or 1)
    ends = (LegendEntry(shown(float(end)), palette.LOW_TO_HIGH[at]) for at, end in ((0, low), (1, high)))
    return palette.on_scale(levels, palette.LOW_TO_HIGH), [LegendEntry(name), *ends]


def _one_column(name: str, values: Array, class_names: Sequence[str], rows: Array) -> _Coloured:
    values = values[rows]
    if values.dtype.kind == "f":
        return on_own_scale(name, values)
    classes, counts = np.unique(values, return_counts=True)
    if len(classes) > _MOST_CLASSES and not class_names:
        return on_own_scale(name, values)
    legend = [LegendEntry(name)]
    for number in classes[np.argsort(-counts, kind="stable")[:_LISTED_CLASSES]].tolist():
        text = class_names[number] if 0 <= number < len(class_names) else number
        legend.append(LegendEntry(shown(text)[:24], int(palette.of_classes(np.array(number)))))
    if len(classes) > _LISTED_CLASSES:
        legend.append(LegendEntry(f"{len(classes) - _LISTED_CLASSES} more"))
    return palette.of_classes(values), legend


def _directions(name: str, values: Array) -> _Coloured:
    axes = (
        LegendEntry(axis, colour) for axis, colour in zip("xyz", (0xFF8080, 0x80FF80, 0x8080FF), strict=True)
    )
    return palette.packed(127.5 + 127.5 * np.nan_to_num(values).clip(-1, 1)), [LegendEntry(name), *axes]
