"""The loop that all text formats of meshes share: bytes in, numbers and lines out."""

import numpy as np

from shardwright.geometry.kernels.compiler import Bytes, Counts, Doubles, routine

_LF, _CR, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _SLASH, _ZERO, _NINE, _E, _F = b"\n\r #+,-./09ef"
_TAB, _VERTICAL_TAB, _FORM_FEED, _END_OF_FILE, _QUESTION_MARK = b"\t\v\f\x1a?"
_NA, _NAN, _NAN_IND, _INF, _INFINITY = map(int.from_bytes, [b"na", b"nan", b"nan(ind", b"inf", b"infinit"])
_LOWER_CASE = 0x20
_MANTISSA_FULL = 10**17
POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(101)])


@routine
def number(text: Bytes, at: int) -> tuple[float, bool, int]:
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
    scale = POWERS_OF_TEN[min(abs(exponent), len(POWERS_OF_TEN) - 1)]
    value = sign * (mantissa / scale if exponent < 0 else mantissa * scale)
    # Both operands are exact doubles in the usual case. Otherwise the last few bits may be wrong.
    exact = mantissa < 1 << 53 and abs(exponent) <= 22
    return value, exact or bool(np.float32(value * (1 - 1e-15)) == np.float32(value * (1 + 1e-15))), at


@routine
def _is_numeric(byte: int) -> bool:
    return _ZERO <= byte <= _NINE or byte == _POINT or byte == _MINUS


@routine
def _is_blank(text: Bytes, at: int) -> bool:
    """A control byte that touches a number may have replaced a digit, so it makes the number a word."""
    byte = text[at]
    if byte > _SPACE:
        return False
    if byte == _SPACE or byte == _LF or byte == _CR or byte == _TAB:
        return True
    before, after = at > 0 and _is_numeric(text[at - 1]), _is_numeric(text[at + 1])
    if byte == _VERTICAL_TAB or byte == _FORM_FEED:
        return not (before and after)
    return not (after or (before and byte != _END_OF_FILE))


@routine
def _word(text: Bytes, start: int, end: int) -> int:
    word = 0
    for at in range(start, min(end, start + 7)):
        word = word << 8 | text[at] | _LOWER_CASE
    return word


@routine
def _value_of_word(text: Bytes, start: int, end: int) -> float:
    """Infinity, NaN for the spellings of a missing value, and NaN with a minus sign for any other word."""
    sign = -1.0 if text[start] == _MINUS else 1.0
    start += int(text[start] == _MINUS or text[start] == _PLUS)
    word = _word(text, start, end)
    if word == _INF or word == _INFINITY:
        return sign * np.inf
    is_from_windows = end - start > 3 and text[start + 1] == _POINT and text[start + 2] == _HASH
    is_missing = word == _NAN or word == _NAN_IND or word == _NA or text[start] == _QUESTION_MARK
    return float(np.copysign(np.nan, 1.0 if is_missing or is_from_windows else -1.0))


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
            if _is_blank(text, at):
                at += 1
                continue
            if text[at] == _HASH:
                while text[at] != _LF and text[at] != _CR:
                    at += 1
                break
            start = at
            value, sure, at = number(text, at)
            if text[at] == _SLASH and keyword == _F:
                # An OBJ corner: the position's index, then those of its texture point and normal.
                while _MINUS <= text[at] <= _NINE:
                    at += 1
            # A comment may follow directly, but `1.#INF` is how old Windows programs print infinity.
            if np.isnan(value) or not (_is_blank(text, at) or (text[at] == _HASH and text[at - 1] != _POINT)):
                # A control byte ends a keyword, so that the line is still known for what it is.
                while text[at] > _SPACE or not (_is_blank(text, at) or text[start] > _NINE):
                    at += 1
                value, sure = _value_of_word(text, start, at), True
                if value_count == first_value:
                    keyword = _word(text, start, at)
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
