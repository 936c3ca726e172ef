"""The loop that all text formats of meshes share: bytes in, numbers and lines out."""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Counts, Doubles, routine

_LF, _CR, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _SLASH, _ZERO, _NINE, _E, _F = b"\n\r #+,-./09ef"
_LOWER_CASE = 0x20
_MANTISSA_FULL = 10**17
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(101)])


@routine
def _number(text: Bytes, at: int) -> tuple[float, bool, int]:
    """The number here or NaN, whether its float32 is sure to be the right one, and where it ends."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    if text[at] == _MINUS or text[at] == _PLUS:
        at += 1
    mantissa = exponent = 0
    first = at
    while _ZERO <= text[at] <= _NINE:
        if mantissa < _MANTISSA_FULL:
            mantissa = 10 * mantissa + (text[at] - _ZERO)
        else:
            exponent += 1
        at += 1
    if text[at] == _POINT or (text[at] == _COMMA and _ZERO <= text[at + 1] <= _NINE):
        at, first = at + 1, first + 1
        while _ZERO <= text[at] <= _NINE:
            if mantissa < _MANTISSA_FULL:
                mantissa, exponent = 10 * mantissa + (text[at] - _ZERO), exponent - 1
            at += 1
    if at == first:
        return np.nan, True, at
    if text[at] | _LOWER_CASE == _E:
        direction = -1 if text[at + 1] == _MINUS else 1
        at += 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else 1
        first, power = at, 0
        while _ZERO <= text[at] <= _NINE:
            power = min(10 * power + (text[at] - _ZERO), 1 << 48)
            at += 1
        if at == first:
            return np.nan, True, at
        exponent += direction * power

    # A power beyond the table leaves a value beyond float32 either way.
    scale = _POWERS_OF_TEN[min(abs(exponent), len(_POWERS_OF_TEN) - 1)]
    value = sign * (mantissa / scale if exponent < 0 else mantissa * scale)
    # Both operands are exact doubles in the usual case. Otherwise the last few bits may be wrong.
    exact = mantissa < 1 << 53 and abs(exponent) <= 22
    return value, exact or bool(np.float32(value * (1 - 1e-15)) == np.float32(value * (1 + 1e-15))), at


@routine
def main(text: Bytes, values: Doubles, lines: Counts, doubts: Counts, counts: Counts) -> int:
    """Fill the arrays, and `counts` with how many values, lines and doubts there are.

    `text` must end with a line feed, at which every inner loop stops. `values` needs room for every token,
    and `lines` for three runs: each line's first value, offset and keyword. `doubts` takes as many as fit
    of the numbers that Python must read again: the value, and where its text starts and ends.
    """
    room = len(lines) // 3
    at = value_count = line_count = doubt_count = 0
    while at < len(text):
        first_value, keyword = value_count, 0
        while text[at] != _LF and text[at] != _CR:
            if text[at] <= _SPACE:
                at += 1
                continue
            if text[at] == _HASH:
                while text[at] != _LF and text[at] != _CR:
                    at += 1
                break
            start = at
            value, sure, at = _number(text, at)
            if text[at] == _SLASH and keyword == _F:
                # An OBJ corner: the position's index, then those of its texture point and normal.
                while _MINUS <= text[at] <= _NINE:
                    at += 1
            # A comment may follow directly, but `1.#INF` is how old Windows programs print infinity.
            if text[at] > _SPACE and (text[at] != _HASH or text[at - 1] == _POINT):
                value, sure, word = np.nan, True, 0
                at = start
                while text[at] > _SPACE:
                    if at - start < 7:
                        word = word << 8 | text[at] | _LOWER_CASE
                    at += 1
                if value_count == first_value:
                    keyword = word
            if not sure:
                if 3 * doubt_count < len(doubts):
                    doubts[3 * doubt_count] = value_count
                    doubts[3 * doubt_count + 1], doubts[3 * doubt_count + 2] = start, at
                doubt_count += 1
            if value_count == first_value:
                lines[line_count], lines[room + line_count] = first_value, start
            values[value_count] = value
            value_count += 1
        if value_count > first_value:
            lines[2 * room + line_count] = keyword
            line_count += 1
        at += 1
    counts[0], counts[1], counts[2] = value_count, line_count, doubt_count
    return 0
