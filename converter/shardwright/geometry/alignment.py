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
from shardwright.geometry.tree import Fit, TriangleTree

Array = NDArray[Any]

FEWEST_POINTS = 512
"""A sparser cloud says too little about its surface, so it matches only point for point."""
EXACT = 1e-4
"""A gap that rounding to float32 can explain."""

_PROBES, _FITTING_PROBES = 1024, 192
_COVERED = 0.99
_MOST_MISSED = 0.04
"""A fit sees few probes, so by chance more than a hundredth of them may miss."""
_FILLS_A_VOLUME = 1.68
_FLIPS = np.array([np.diag(signs) for signs in product((1.0, -1.0), repeat=3)])


class Spacing(NamedTuple):
    """How far the surface's points may lie from a cloud that was drawn from it. It is 0 for a mesh."""

    most: float = 0.0
    mean_square: float = 0.0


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
    def spacing(self) -> Spacing:
        if not self.noise:
            return Spacing()
        # Padded clouds repeat points, which would make their spacing look like zero.
        rows = np.unique(self.vertices.view("V12")).view(np.float32).reshape(-1, 3)
        first, eighth, far = KDTree(rows, balanced_tree=False).query(self.probes, [2, 9, 33])[0].T
        # On a surface, four times the neighbours take twice the distance. In a volume they take 1.6 times.
        if len(rows) < FEWEST_POINTS or np.median(far / eighth) < _FILLS_A_VOLUME:
            return Spacing()
        square, by_density = float(np.mean(first**2)), float(np.mean(eighth**2)) / 8
        # Evenly spread points, such as the farthest ones, keep apart and yet leave smaller gaps.
        is_even = square > 1.5 * by_density
        return Spacing(1.05 * _most(first), 0.75 * by_density if is_even else 1.1 * square)

    @cached_property
    def tree(self) -> TriangleTree:
        """A cloud's points are triangles without size."""
        faces = self.faces if len(self.faces) else np.arange(len(self.vertices)).repeat(3).reshape(-1, 3)
        return TriangleTree(self.vertices, faces)

    @cached_property
    def corner_frame(self) -> Array:
        """Axes through two outermost points. A cube has these, though it has no principal axes."""
        points = self.vertices
        if len(self.faces):
            points = points[np.bincount(self.faces.ravel(), minlength=len(points)) > 0]
        first = _unit(points[_lengths(points).argmax()])
        along = points @ first
        across = points - np.outer(along, first)
        second = _unit(across[(_lengths(across) + 0.1 * along).argmax()])
        return np.column_stack([first, second, np.cross(first, second)])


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
        for fit in other.tree.fit(one.probes[:_FITTING_PROBES], turns, tolerance + other.spacing.most):
            gap = _gap(one, other, fit, tolerance) if fit.missed <= _MOST_MISSED else np.inf
            if noise and tolerance < gap < tolerance + noise:
                gap = _gap(one, other, _refined(one, other, fit), tolerance)
            if gap <= tolerance:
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
    yield other.corner_frame @ _FLIPS[:2] @ one.corner_frame.T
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


def _refined(one: UnitShape, other: UnitShape, fit: Fit) -> Fit:
    """Fitted again with all probes, since a few of them find a cloud's pose only roughly."""
    posed = (one.probes @ fit.matrix.T + fit.shift).astype(np.float32)
    step = other.tree.fit(posed, np.eye(3)[None], 1.0)[0]
    return Fit(step.matrix @ fit.matrix, step.matrix @ fit.shift + step.shift, 0.0)


def _gap(one: UnitShape, other: UnitShape, fit: Fit, tolerance: float) -> float:
    there = _beyond_spacing(other, one.probes @ fit.matrix.T + fit.shift)
    if there > tolerance:
        return there
    return max(there, _beyond_spacing(one, (other.probes - fit.shift) @ np.linalg.inv(fit.matrix).T))


def _beyond_spacing(target: UnitShape, points: Array) -> float:
    gaps = target.tree.nearest(points).distances
    if (most := _most(gaps)) <= EXACT or not target.spacing.most:
        return most
    # A slight offset everywhere hides within the spacing, but shows in the mean of many points.
    offset = max(float(np.mean(gaps**2)) - target.spacing.mean_square, 0) ** 0.5
    return max(most - target.spacing.most, 2 * offset, 2 * EXACT)


def _most(gaps: Array) -> float:
    """The gap that all but a hundredth of the points stay within."""
    rank = int(_COVERED * len(gaps))
    return float(np.partition(gaps, rank)[rank])


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))
