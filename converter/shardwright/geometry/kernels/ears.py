"""Ear clipping of one concave polygon, given as anticlockwise x, y pairs."""

import numpy as np

from shardwright.geometry.kernels.compiler import Counts, Doubles, Indices, routine

# A simple polygon needs about three ear tests a corner. One that crosses itself can need n a corner.
_EAR_TESTS_A_CORNER = 32
# Twice an area that counts as none, in a polygon scaled to a size of about 1.
_FLAT = 1e-14
_UNTESTED, _NO_EAR, _CLIPPED = range(3)


@routine
def _turn(flat: Doubles, a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle: positive where it turns left."""
    x, y = flat[2 * a], flat[2 * a + 1]
    turn: float = (flat[2 * b] - x) * (flat[2 * c + 1] - y) - (flat[2 * b + 1] - y) * (flat[2 * c] - x)
    return turn


@routine
def _coincide(flat: Doubles, a: int, b: int) -> bool:
    same: bool = flat[2 * a] == flat[2 * b] and flat[2 * a + 1] == flat[2 * b + 1]
    return same


@routine
def _is_spike(flat: Doubles, a: int, b: int, c: int) -> bool:
    """Whether the outline stands still at b, or turns straight back."""
    x, y = flat[2 * b], flat[2 * b + 1]
    backwards: bool = (flat[2 * a] - x) * (flat[2 * c] - x) + (flat[2 * a + 1] - y) * (
        flat[2 * c + 1] - y
    ) >= 0
    return backwards and abs(_turn(flat, a, b, c)) <= _FLAT


@routine
def _is_ear(
    flat: Doubles,
    before: Counts,
    after: Counts,
    state: Counts,
    b: int,
) -> bool:
    a, c = before[b], after[b]
    if _turn(flat, a, b, c) <= _FLAT:
        return False
    for other in range(len(flat) // 2):
        outside = _turn(flat, c, a, other) < -_FLAT or state[other] == _CLIPPED
        if outside or _turn(flat, a, b, other) < -_FLAT or _turn(flat, b, c, other) < -_FLAT:
            continue
        if other == b or _coincide(flat, other, a) or _coincide(flat, other, c):
            continue
        if not _coincide(flat, other, b):
            return False
        # The outline passes b twice, as at the bridge to a hole. The other pass must keep out of the ear.
        arriving = min(_turn(flat, a, b, before[other]), _turn(flat, b, c, before[other]))
        leaving = min(_turn(flat, a, b, after[other]), _turn(flat, b, c, after[other]))
        if max(arriving, leaving) > _FLAT or min(arriving, leaving) >= -_FLAT:
            return False
    return True


@routine
def main(
    flat: Doubles,
    ring: Indices,
    before: Counts,
    after: Counts,
    state: Counts,
    triangles: Indices,
) -> int:
    """Cut corners off one by one, in quadratic time. Returns 1 if the polygon is too tangled for that."""
    size = len(ring)
    for corner in range(size):
        before[corner], after[corner], state[corner] = (corner - 1) % size, (corner + 1) % size, _UNTESTED
    tests_left = _EAR_TESTS_A_CORNER * size
    start = size - 1
    for row in range(size - 2):
        # Spikes go first: they cover nothing, and they hide which side of the outline is inside.
        tip, flattest, corner = -1, start, start
        for _ in range(size - row):
            if _is_spike(flat, before[corner], corner, after[corner]):
                tip = corner
                break
            corner = after[corner]

        # A cut affects only its neighbours, unless the outline touches itself. So all are tested again.
        least = np.inf
        for step in range(2 * (size - row) if tip < 0 else 0):
            if state[corner] == _UNTESTED or step >= size - row:
                tests_left -= 1
                if _is_ear(flat, before, after, state, corner):
                    tip = corner
                    break
                state[corner] = _NO_EAR
                area = abs(_turn(flat, before[corner], corner, after[corner]))
                if area < least:
                    least, flattest = area, corner
            corner = after[corner]
        if tests_left < 0:
            return 1
        if tip < 0:
            tip = flattest

        a, c = before[tip], after[tip]
        triangles[3 * row], triangles[3 * row + 1], triangles[3 * row + 2] = ring[a], ring[tip], ring[c]
        after[a], before[c] = c, a
        state[a], state[tip], state[c] = _UNTESTED, _CLIPPED, _UNTESTED
        start = after[c]
    return 0
