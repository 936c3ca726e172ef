"""The fast way through a text cloud: rows of plain numbers, and nothing else."""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Counts, Doubles, routine
from shardwright.geometry.kernels.text import POWERS_OF_TEN, number

_TAB, _LF, _CR, _SPACE, _MINUS, _POINT, _ZERO, _E = b"\t\n\r -.0e"
_LOWER_CASE = 0x20
_EXACT_DIGITS = 15
_SIGNS = np.array([1.0, -1.0])
# Unsigned indices spare Numba its test for negative ones.
_ONE, _TEN, _DIGIT_ZERO = np.uint64(1), np.uint64(10), np.uint64(_ZERO)


@routine
def _digits(text: Bytes, at: np.uint64, mantissa: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The mantissa with the digits here appended, and where they end."""
    while text[at] - _DIGIT_ZERO < _TEN:
        mantissa, at = mantissa * _TEN + (text[at] - _DIGIT_ZERO), at + _ONE
    return mantissa, at


@routine
def main(text: Bytes, shape: Counts, values: Doubles) -> int:
    """Fill `values` and return how many there are, or -1 at anything that `text.py` must look at.

    `shape` holds the count of columns and the separator, which is a space for any blanks.
    `text` must end with a line feed, and `values` needs room for a row a line.
    """
    width, separator = shape[0], shape[1]
    at, count, size = np.uint64(0), np.uint64(0), np.uint64(len(text))
    while at < size:
        if text[at] == _LF or text[at] == _CR or text[at] == _SPACE:
            at += _ONE
            continue
        if np.int64(count) + width > len(values):
            return -1
        for column in range(width):
            start = at
            is_negative = np.uint64(text[at] == _MINUS)
            mantissa, at = _digits(text, start + is_negative, np.uint64(0))
            digits, decimals = at - start - is_negative, np.uint64(0)
            has_point = text[at] == _POINT
            if has_point:
                first = at + _ONE
                mantissa, at = _digits(text, first, mantissa)
                decimals = at - first
            has_exponent = text[at] | _LOWER_CASE == _E
            if 0 < np.int64(digits + decimals) <= _EXACT_DIGITS and not has_exponent:
                values[count] = np.int64(mantissa) / POWERS_OF_TEN[decimals] * _SIGNS[is_negative]
            else:
                value, is_sure, end = number(text, int(np.int64(start)))
                if not (has_point or has_exponent) or not is_sure or np.isnan(value):
                    return -1
                values[count], at = value, np.uint64(end)
            count += _ONE

            if column < width - 1:
                if text[at] != separator and not (text[at] == _TAB and separator == _SPACE):
                    return -1
                at += _ONE
            while text[at] == _SPACE:
                at += _ONE
        if text[at] != _LF and text[at] != _CR:
            return -1
    return int(np.int64(count))
