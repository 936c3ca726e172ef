"""Lay points onto the triangles of a tree, by iterative closest points from the best of some rotations.

A pose is 12 values: three rows of a matrix, each followed by its shift. It leads into the tree's coordinates.
"""

import math

import numpy as np

from shardwright.geometry.kernels.compiler import Doubles, Floats, Indices, local_array, routine
from shardwright.geometry.kernels.lanes import WIDTH
from shardwright.geometry.kernels.nearest import main as search
from shardwright.geometry.kernels.vectors import Vector, cross, dot, minus, row_of, times

_MOST_PROBES = 1024
_COORDINATES = 3 * _MOST_PROBES
_SCORING_PROBES, _AT_ONCE = 24, 4
_TRIED = 3
_HOPELESS = 0.25
_MOST_STEPS = 15
_ON_THE_SURFACE = 1e-5
_UNKNOWNS = 7
"""A turn, a shift and a change of scale."""
_ROW = _UNKNOWNS + 1
_SYSTEM = _UNKNOWNS * _ROW


@routine
def main(
    placement: Doubles,
    boxes: Floats,
    frames: Floats,
    probes: Floats,
    turns: Doubles,
    reach: Doubles,
    fits: Doubles,
) -> int:
    """Returns the number of fits, at most 3. Each is a pose, then the share of probes beyond `reach[0]`."""
    tree = boxes, frames
    work = (
        local_array(_COORDINATES, np.float32),
        local_array(_MOST_PROBES, np.float32),
        local_array(_MOST_PROBES, np.uint32),
    )
    pose, scale = local_array(12, np.float64), placement[3]
    scores, ranked = local_array(_TRIED, np.float64), local_array(_TRIED, np.int64)
    count = min(len(probes) // 3, _MOST_PROBES)
    scored, within = min(count, _SCORING_PROBES), reach[0] * scale
    for rank in range(_TRIED):
        scores[rank], ranked[rank] = scored * (_HOPELESS * scale + within) ** 2, -1
    for turn in range(len(turns) // 9):
        _start(placement, turns, turn, pose)
        score, done = 0.0, 0
        while done < scored and score < scores[_TRIED - 1]:
            some = min(_AT_ONCE, scored - done)
            _probe(tree, probes, done, some, pose, work)
            for row in range(some):
                score += work[1][row]
            done += some
        other = turn
        for rank in range(_TRIED):
            if score < scores[rank]:
                score, scores[rank], other, ranked[rank] = scores[rank], score, ranked[rank], other
    for rank in range(_TRIED):
        is_far_behind = scores[rank] > 4 * scores[0] + scored * within * within
        if ranked[rank] < 0 or is_far_behind:
            return rank
        _start(placement, turns, ranked[rank], pose)
        least = np.inf
        for _ in range(_MOST_STEPS):
            _probe(tree, probes, 0, count, pose, work)
            miss, beyond, before = 0.0, 0, least
            for row in range(count):
                miss += math.sqrt(abs(np.float64(work[1][row]))) / count  # abs spares a call into libm.
                beyond += work[1][row] > within * within
            if miss < least:
                least, fits[13 * rank + 12] = miss, beyond / count
                for at in range(12):
                    fits[13 * rank + at] = pose[at]
            if miss > 0.95 * before or miss < _ON_THE_SURFACE * scale:
                break
            _improve(frames, work[0], work[2], count, miss, pose)
        if least < _ON_THE_SURFACE * scale:
            return rank + 1
    return _TRIED


@routine
def _start(placement: Doubles, turns: Doubles, turn: int, pose: Doubles) -> None:
    for row in range(3):
        for column in range(3):
            pose[4 * row + column] = placement[3] * turns[9 * turn + 3 * row + column]
        pose[4 * row + 3] = -placement[3] * placement[row]


@routine
def _probe(
    tree: tuple[Floats, Floats],
    probes: Floats,
    first: int,
    count: int,
    pose: Doubles,
    work: tuple[Floats, Floats, Indices],
) -> None:
    """Fill `work` with the posed probes, their squared distances and the slots of their nearest triangles."""
    points, squares, slots = work
    for row in range(count):
        point = row_of(probes, first + row)
        for axis in range(3):
            at = 4 * axis
            points[3 * row + axis] = dot((pose[at], pose[at + 1], pose[at + 2]), point) + pose[at + 3]
    search(tree[0], tree[1], points, squares[:count], slots)


@routine
def _improve(frames: Floats, points: Floats, slots: Indices, count: int, miss: float, pose: Doubles) -> None:
    """One Gauss-Newton step."""
    system, terms = local_array(_SYSTEM, np.float64), local_array(_ROW, np.float64)
    # The damping holds still what the shape leaves free, such as sliding within a plane.
    for at in range(_SYSTEM):
        system[at] = 1e-3 * count if at % (_ROW + 1) == 0 else 0.0
    for row in range(count):
        point = row_of(points, row)
        offset = _to_triangle(frames, int(slots[row]), point)
        gap = math.sqrt(dot(offset, offset))
        normal = times(offset, 1 / max(gap, 1e-12))
        for at, term in enumerate(cross(point, normal) + normal + (dot(point, normal), gap)):
            terms[at] = term
        weight = 1 / max(1.0, gap / (2 * miss))  # Points that are far off count less.
        for one in range(_UNKNOWNS):
            for other in range(_ROW):
                system[_ROW * one + other] += weight * terms[one] * terms[other]
    _solve(system, terms)
    half, growth = (terms[0] / 2, terms[1] / 2, terms[2] / 2), 1 + min(max(terms[6], -0.01), 0.01)
    for column in range(4):
        # Cayley's formula gives a true rotation without a sine.
        vector = pose[column], pose[4 + column], pose[8 + column]
        first = times(cross(half, vector), 2 / (1 + dot(half, half)))
        second = cross(half, first)
        for axis in range(3):
            shift = terms[3 + axis] if column == 3 else 0.0
            pose[4 * axis + column] = growth * (vector[axis] + first[axis] + second[axis]) + shift


@routine
def _solve(system: Doubles, solution: Doubles) -> None:
    """Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting."""
    for pivot in range(_UNKNOWNS):
        for row in range(_UNKNOWNS):
            factor = 0.0 if row == pivot else system[_ROW * row + pivot] / system[(_ROW + 1) * pivot]
            for column in range(_ROW):
                system[_ROW * row + column] -= factor * system[_ROW * pivot + column]
    for row in range(_UNKNOWNS):
        solution[row] = system[_ROW * row + _UNKNOWNS] / system[(_ROW + 1) * row]


@routine
def _to_triangle(frames: Floats, slot: int, point: Vector) -> Vector:
    """From the point to the nearest place on a triangle. `tree_leaves` says what a frame holds."""
    at = 17 * WIDTH * (slot // WIDTH) + slot % WIDTH
    along, across, normal = _in_frame(frames, at, 1), _in_frame(frames, at, 2), _in_frame(frames, at, 3)
    point, (base, x, y) = minus(point, _in_frame(frames, at, 0)), _in_frame(frames, at, 4)
    u, v, height = dot(point, along), dot(point, across), dot(point, normal)
    if v < 0:
        u, v = _to_edge(u, v, base, 0.0)
    elif u < x:
        u, v = _to_edge(u, v, x, y) if v * x > u * y or u < 0 else (0.0, 0.0)
    else:
        u, v = _to_edge(u - base, v, x - base, y) if v * (base - x) > (base - u) * y else (0.0, 0.0)
    return minus(minus(times(along, u), times(across, -v)), times(normal, height))


@routine
def _in_frame(frames: Floats, at: int, number: int) -> Vector:
    at += 3 * WIDTH * number
    return np.float64(frames[at]), np.float64(frames[at + WIDTH]), np.float64(frames[at + 2 * WIDTH])


@routine
def _to_edge(u: float, v: float, x: float, y: float) -> tuple[float, float]:
    """From (u, v) to the segment between the origin and (x, y)."""
    share = min(max((u * x + v * y) / max(x * x + y * y, 1e-40), 0.0), 1.0)
    return share * x - u, share * y - v
