"""Lay one shape onto another, and measure what gap is left. docs/duplicates.md explains the distance."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from shardwright.geometry.rng import SampleRng
from shardwright.geometry.signature import Moments, Shape
from shardwright.geometry.surface import sample_surface
from shardwright.geometry.tree import TriangleTree

Array = NDArray[Any]

FEWEST_POINTS = 512
"""A sparser cloud says too little about its surface, so it matches only point for point."""
EXACT = 1e-4
"""A gap that rounding to float32 can explain."""

_PROBES, _FITTING_PROBES, _SCORING_PROBES = 1024, 192, 24
_COVERED = 0.99
_MOST_STEPS = 15
_FITS_TRIED = 3
_HOPELESS = 0.25
_SPACING_MARGIN = 1.05
_FLIPS = np.array([np.diag(signs) for signs in product((1.0, -1.0), repeat=3)])


class UnitShape:
    """A shape with its centre at the origin and a radius of 1."""

    def __init__(self, shape: Shape, moments: Moments) -> None:
        self.vertices = ((shape.vertices - moments.centre) / moments.radius).astype(np.float32)
        self.faces = shape.faces
        variances, self.axes = np.linalg.eigh(moments.covariance)
        self.spreads = np.sqrt(variances.clip(0))
        self.noise = sampling_noise(0 if len(shape.faces) else len(shape.vertices))

    @cached_property
    def probes(self) -> Array:
        """Points from all over the shape, in random order."""
        rng = SampleRng(0, "", "alignment")
        if len(self.faces):
            return sample_surface(self.vertices, self.faces, _PROBES, rng, normals=False)[0]
        return self.vertices[rng.permutation(len(self.vertices))[:_PROBES]]

    @cached_property
    def spacing(self) -> float:
        """How far a point of the surface may lie from a cloud that was drawn from it."""
        if not self.noise:
            return 0.0
        return _SPACING_MARGIN * _most(self._tree.query(self.probes, [2])[0][:, 0])

    @cached_property
    def _tree(self) -> Any:
        if len(self.faces):
            return TriangleTree(self.vertices, self.faces)
        # Padded clouds repeat points, which would make their spacing look like zero.
        rows = np.unique(self.vertices.view("V12")).view(np.float32).reshape(-1, 3)
        return KDTree(rows, balanced_tree=False)

    def gaps(self, points: Array) -> Array:
        """The distance from each point to the shape."""
        return np.asarray((self._tree.nearest if len(self.faces) else self._tree.query)(points)[0])

    def nearest(self, points: Array) -> Array:
        """For each point, the nearest place on the shape."""
        if not len(self.faces):
            return np.asarray(self._tree.data[self._tree.query(points)[1]])
        rows = self._tree.nearest(points).faces
        weights = self._tree.barycentric(points, rows)
        return np.asarray(np.einsum("nk,nkd->nd", weights, self.vertices[self.faces[rows]]))

    def corner_frame(self) -> Array:
        """Axes through two outermost points. A cube has these, though it has no principal axes."""
        points = self.vertices[self.faces.ravel()] if len(self.faces) else self.vertices
        first = _unit(points[_lengths(points).argmax()])
        along = points @ first
        across = points - np.outer(along, first)
        second = _unit(across[(_lengths(across) + 0.1 * along).argmax()])
        return np.column_stack([first, second, np.cross(first, second)])


class _Pose(NamedTuple):
    matrix: Array
    shift: Array

    def apply(self, points: Array) -> Array:
        return np.asarray(points @ self.matrix.T + self.shift)

    def undo(self, points: Array) -> Array:
        return np.asarray((points - self.shift) @ np.linalg.inv(self.matrix).T)


def sampling_noise(points: int) -> float:
    """About how much the moments of a cloud differ from those of its surface. A mesh has 0 points."""
    return float(points**-0.5) if points >= FEWEST_POINTS else 0.0


def shape_distance(one: UnitShape, other: UnitShape, tolerance: float) -> float | None:
    """The gap after the first alignment that brings it within the tolerance, or None if none does."""
    noise = max(one.noise, other.noise)
    # Two needles are close everywhere, even if one is twice as slender, so proportions count as well.
    allowed = (5 * tolerance + 3 * noise) * np.maximum(one.spreads, other.spreads)
    if (abs(one.spreads - other.spreads) > allowed + tolerance * np.array([0.5, 0.1, 0.1]) + EXACT).any():
        return None
    if (gap := _gap_row_for_row(one, other)) <= min(EXACT, tolerance):
        return gap
    if len(one.faces) and not len(other.faces):
        one, other = other, one  # A surface is the better target.
    for turns in _first_guesses(one, other, 0.02 + 3 * noise):
        probes = one.probes[:_SCORING_PROBES] @ turns.transpose(0, 2, 1)
        misses = np.sqrt((other.gaps(probes.reshape(-1, 3)) ** 2).reshape(len(turns), -1).mean(1))
        for number in np.argsort(misses)[:_FITS_TRIED]:
            if misses[number] > min(_HOPELESS + tolerance, 2 * misses.min() + tolerance):
                break
            pose, gap = _fit(one.probes[:_FITTING_PROBES], other, turns[number])
            if gap - other.spacing <= 2 * tolerance and (gap := _gap(one, other, pose)) <= tolerance:
                return gap
    return None


def _gap_row_for_row(one: UnitShape, other: UnitShape) -> float:
    """A shortcut for a copy whose vertices kept their order."""
    if one.vertices.shape != other.vertices.shape or not np.array_equal(one.faces, other.faces):
        return np.inf
    left, _, right = np.linalg.svd(one.vertices.T.astype(np.float64) @ other.vertices)
    return float(_lengths(one.vertices @ (left @ right) - other.vertices).max())


def _first_guesses(one: UnitShape, other: UnitShape, alike: float) -> Iterator[Array]:
    """Batches of rotations and reflections, the cheap and likely ones first."""
    yield np.concatenate([np.eye(3)[None], other.axes @ _FLIPS @ one.axes.T])
    # Where two spreads are alike, noise decides where their axes point.
    is_round = np.diff(one.spreads) < alike
    if not is_round.any() or one.spreads[1] < EXACT:
        return
    yield other.corner_frame() @ _FLIPS[:2] @ one.corner_frame().T
    yield other.axes @ _turns_about(2 if is_round[0] else 0) @ one.axes.T
    if is_round.all():
        yield _all_turns()


@cache
def _turns_about(axis: int) -> Array:
    turns = Rotation.from_rotvec(np.outer(np.arange(24) * np.pi / 24, np.eye(3)[axis])).as_matrix()
    return np.asarray(turns[:, None] @ _FLIPS).reshape(-1, 3, 3)


@cache
def _all_turns(count: int = 500) -> Array:
    """Spread evenly, along a super-Fibonacci spiral (Alexa, 2022), and each with its mirror image."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    a, b = 2 * np.pi * steps / 2**0.5, 2 * np.pi * steps / 1.533751168755204
    quaternions = np.column_stack(
        [inner * np.sin(a), inner * np.cos(a), outer * np.sin(b), outer * np.cos(b)]
    )
    turns = Rotation.from_quat(quaternions).as_matrix()
    return np.concatenate([turns, -turns])


def _fit(probes: Array, target: UnitShape, turn: Array) -> tuple[_Pose, float]:
    """Iterative closest points, with Gauss-Newton steps in rotation, shift and scale."""
    pose = best = _Pose(turn, np.zeros(3))
    least, gap = np.inf, np.inf
    for _ in range(_MOST_STEPS):
        points = pose.apply(probes)
        offsets = target.nearest(points) - points
        gaps = _lengths(offsets)
        miss, before = float(gaps.mean()), least
        if miss < least:
            best, least, gap = pose, miss, _most(gaps)
        if miss > 0.95 * before or miss < EXACT / 10:
            break
        normals = offsets / np.maximum(gaps, 1e-12)[:, None]
        moments = points[:, [1, 2, 0]] * normals[:, [2, 0, 1]] - points[:, [2, 0, 1]] * normals[:, [1, 2, 0]]
        slopes = np.column_stack([moments, normals, (points * normals).sum(axis=1)])
        # Points far off count less. The damping holds still what the shape leaves free, as in a plane.
        weighted = slopes.T / np.maximum(1, gaps / (2 * miss))
        step = np.linalg.solve(weighted @ slopes + 1e-3 * len(probes) * np.eye(7), weighted @ gaps)
        change = Rotation.from_rotvec(step[:3]).as_matrix() * (1 + min(max(step[6], -0.01), 0.01))
        pose = _Pose(change @ pose.matrix, change @ pose.shift + step[3:6])
    return best, gap


def _gap(one: UnitShape, other: UnitShape, pose: _Pose) -> float:
    there = _most(other.gaps(pose.apply(one.probes)))
    back = _most(one.gaps(pose.undo(other.probes)))
    if max(there, back) <= EXACT:
        return max(there, back)
    return max(there - other.spacing, back - one.spacing, 2 * EXACT)


def _most(gaps: Array) -> float:
    """The gap that all but a hundredth of the points stay within."""
    rank = int(_COVERED * len(gaps))
    return float(np.partition(gaps, rank)[rank])


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))
