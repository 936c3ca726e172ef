"""The fast way through a text cloud: rows of plain numbers, and nothing else."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from shardwright.geometry.kernels.compiler import Bytes, Counts, Doubles, routine
from shardwright.geometry.kernels.text import POWERS_OF_TEN, number

_TAB, _LF, _CR, _SPACE, _MINUS, _POINT, _ZERO, _E = b"\t\n\r -.0e"
_LOWER_CASE = 0x20
_EXACT_DIGITS = 15
_SIGNS = np.array([1.0, -1.0])
# Unsigned indices spare Numba its test for negative ones.
_U = np.uint64
_ONE, _EIGHT, _TEN, _DIGIT_ZERO = _U(1), _U(8), _U(10), _U(_ZERO)
_EACH_BYTE = _U(0x0101010101010101)
_SHIFTS = 10 ** np.arange(9, dtype=np.uint64)


@routine
def _digits(text: Bytes, at: np.uint64, mantissa: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The mantissa with the digits here appended, and where they end."""
    while text[at] - _DIGIT_ZERO < _TEN:
        mantissa, at = mantissa * _TEN + (text[at] - _DIGIT_ZERO), at + _ONE
    return mantissa, at


@routine
def _leading_digits(word: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The value and the count of the digits with which these eight bytes begin."""
    word ^= _EACH_BYTE * _DIGIT_ZERO
    others = (word | word + _EACH_BYTE * _U(128 - 10)) & _EACH_BYTE * _U(128)
    count = trailing_zeros(others) >> _U(3)
    # Shift out what follows the digits, then join neighbours into pairs, fours and eights.
    word = word << _U(64) - _EIGHT * count if count else _U(0)
    word = (word * _U(1 + (10 << 8)) >> _EIGHT) & _U(0x00FF00FF00FF00FF)
    word = (word * _U(1 + (100 << 16)) >> _U(16)) & _U(0x0000FFFF0000FFFF)
    return word * _U(1 + (10_000 << 32)) >> _U(32), count


@routine
def main(text: Bytes, shape: Counts, values: Doubles) -> int:
    """Fill `values` and return how many there are, or -1 at anything that `text.py` must look at.

    `shape` holds the count of columns and the separator, which is a space for any blanks.
    `text` must end with a line feed.
    """
    width, separator = _U(shape[0]), shape[1]
    at, count = _U(0), _U(0)
    while at < _U(len(text)):
        if text[at] == _LF or text[at] == _CR or text[at] == _SPACE:
            at += _ONE
            continue
        row_end = count + width
        if row_end > _U(len(values)):
            return -1
        while True:
            is_negative = _U(text[at] == _MINUS)
            start, first = at, at + is_negative
            mantissa, at = _digits(text, first, _U(0))
            whole, has_point, decimals = at - first, text[at] == _POINT, _U(0)
            if has_point:
                first = at = at + _ONE
                if at + _EIGHT < _U(len(text)):
                    word = _U(0)
                    for step in range(8):  # LLVM makes this one load.
                        word |= _U(text[at + _U(step)]) << _U(8 * step)
                    fraction, length = _leading_digits(word)
                    mantissa, at = mantissa * _SHIFTS[length] + fraction, at + length
                mantissa, at = _digits(text, at, mantissa)
                decimals = at - first
            has_exponent = text[at] | _LOWER_CASE == _E
            if 0 < np.int64(whole + decimals) <= _EXACT_DIGITS and not has_exponent:
                values[count] = np.int64(mantissa) / POWERS_OF_TEN[decimals] * _SIGNS[is_negative]
            else:
                value, is_sure, end = number(text, int(np.int64(start)))
                if not (has_point or has_exponent) or not is_sure or np.isnan(value):
                    return -1
                values[count], at = value, _U(end)
            count += _ONE
            if count == row_end:
                break
            if text[at] != separator and not (text[at] == _TAB and separator == _SPACE):
                return -1
            at += _ONE
            while text[at] == _SPACE:
                at += _ONE
        while text[at] == _SPACE:
            at += _ONE
        if text[at] != _LF and text[at] != _CR:
            return -1
        at += _ONE
    return int(np.int64(count))
