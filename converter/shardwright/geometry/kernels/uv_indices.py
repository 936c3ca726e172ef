"""The second number in each corner of an OBJ face, as the 7 in `f 3/7/2`."""

from shardwright.geometry.kernels.compiler import Bytes, Counts, routine

_SPACE, _MINUS, _SLASH, _ZERO, _NINE = b" -/09"


@routine
def main(text: Bytes, offsets: Counts, sizes: Counts, indices: Counts) -> int:
    """Fill `indices`, with 0 for a corner that has none. Face i starts at byte `offsets[i]`."""
    corner = 0
    for face in range(len(sizes)):
        at = offsets[face]
        for _ in range(sizes[face]):
            while at < len(text) and text[at] > _SPACE:
                at += 1
            while at < len(text) and text[at] <= _SPACE:
                at += 1
            while at < len(text) and text[at] > _SPACE and text[at] != _SLASH:
                at += 1
            index, sign = 0, 1
            if at + 1 < len(text) and text[at] == _SLASH:
                sign = -1 if text[at + 1] == _MINUS else 1
                at += 2 if sign < 0 else 1
                while at < len(text) and _ZERO <= text[at] <= _NINE:
                    index = min(10 * index + (text[at] - _ZERO), 1 << 48)
                    at += 1
            indices[corner] = sign * index
            corner += 1
    return 0
