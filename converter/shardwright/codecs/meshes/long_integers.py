"""Whole numbers in text that have more digits than float64 holds, such as times in nanoseconds."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import Arrays
from shardwright.codecs.meshes.lines import EXACT_INTEGERS, Lines
from shardwright.model.findings import Finding, FindingKind, Severity

INTEGERS_ROUNDED = FindingKind(
    "integers-rounded",
    Severity.WARNING,
    "A text file has whole numbers beyond 2^53 that were read as float64, which loses their last digits.",
    "If those digits matter, save a PCD or PLY file that declares the column as a 64-bit integer.",
)

_INTEGER = re.compile(rb"([-+]?\d{1,20})(?:\.0*)?(?:#.*)?")


def has_long_integers(values: NDArray[Any]) -> bool:
    """Larger numbers fit no integer type, so they were floats to their writer too."""
    sizes = np.abs(values)
    return bool(((sizes >= EXACT_INTEGERS) & (sizes <= 2.0**64)).any())


def exact_integers(lines: Lines, tokens: NDArray[np.int64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """These tokens, read again as integers of this type. If one is none, their float64 values."""
    values, numbers = lines.values[tokens], []
    rows = np.searchsorted(lines.starts, tokens.ravel(), side="right") - 1
    last, words = -1, list[bytes]()
    for row, column in zip(rows.tolist(), (tokens.ravel() - lines.starts[rows]).tolist(), strict=True):
        if row != last:
            last, words = row, lines.words(row)
        if column >= len(words) or not (match := _INTEGER.fullmatch(words[column])):
            return values
        numbers.append(int(match[1]))
    limits = np.iinfo(dtype)
    if min(numbers) < limits.min or max(numbers) > limits.max:
        return values
    exact = np.array(numbers, dtype).reshape(tokens.shape)
    # Control bytes may part a line otherwise than blanks do.
    return exact if np.allclose(exact, values, rtol=1e-14, atol=0) else values


def rounding_warnings(columns: Arrays) -> list[Finding]:
    """For columns that went through float64 and should hold integers."""
    return [
        INTEGERS_ROUNDED.finding(f"the values of {name!r} are exact to only 15 digits")
        for name, values in columns.items()
        if has_long_integers(values)
    ]
