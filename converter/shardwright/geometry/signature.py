"""A few numbers for a shape that stay the same when it is moved, scaled, turned, mirrored or meshed anew.

They are built from its moments, which are integrals over the surface and so carry no sampling noise.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry import native

SIGNATURE_SIZE = 20

_POWERS = [powers for powers in product(range(5), repeat=3) if sum(powers) <= 4]
_TERMS = ["", "x", "y", "z", "xx", "xy", "xz", "yy", "yz", "zz"]
_PRODUCTS = np.array([[_POWERS.index(tuple(map((a + b).count, "xyz"))) for b in _TERMS] for a in _TERMS])
_ORDERS = np.array([len(term) for term in _TERMS])
_PAIRS = np.array([[4, 5, 6], [5, 7, 8], [6, 8, 9]])
"""Where the product of two coordinates stands among the terms."""
_SQUARES = [4, 7, 9]
_PAIR_WEIGHTS = np.sqrt([1, 2, 2, 1, 2, 1])
"""A mixed product stands for two entries of a symmetric matrix."""


class Shape(NamedTuple):
    """A mesh, or a cloud if it has no faces. The arrays are as `geometry.checks` returns them."""

    vertices: NDArray[np.float32]
    faces: NDArray[np.int32]


class Moments(NamedTuple):
    centre: NDArray[np.float64]
    radius: float
    """The root mean square of the distances from the centre."""
    products: NDArray[np.float64]
    """10 by 10: the mean products of 1, x, y, z, xx, xy, xz, yy, yz and zz, about the centre."""

    @property
    def covariance(self) -> NDArray[np.float64]:
        """Of the shape at radius 1."""
        return self.products[1:4, 1:4] / self.radius**2

    def lean(self, direction: NDArray[np.float64]) -> float:
        """The third and the fourth moment along a direction, added up, of the shape at radius 1."""
        linear = direction / self.radius
        square = np.outer(linear, linear)[np.triu_indices(3)] * _PAIR_WEIGHTS**2
        return float(np.append(linear, square) @ self.products[1:, 4:] @ square)


def moments_of(shape: Shape) -> Moments | None:
    """None for a mesh without area, and for a cloud whose points all lie in one place."""
    centre, means = np.empty(3), np.empty(len(_POWERS))
    if native.run("moments", shape.vertices, shape.faces.view(np.uint32), centre, means):
        return None
    products = means[_PRODUCTS]
    radius = float(products[1, 1] + products[2, 2] + products[3, 3]) ** 0.5
    return Moments(centre, radius, products) if radius > 1e-9 * abs(centre).max() else None


def signatures(moments: list[Moments]) -> NDArray[np.float32]:
    """A row for each shape. Moving a surface by a share of its radius changes a number by about as much."""
    radii = np.array([one.radius for one in moments]).reshape(-1, 1, 1)
    products = np.array([one.products for one in moments]).reshape(-1, 10, 10)
    products /= radii ** (_ORDERS[:, None] + _ORDERS)
    second, third = products[:, 1:4, 1:4], products[:, 1:4, _PAIRS]
    fourth = products[:, 4:, 4:] * np.outer(_PAIR_WEIGHTS, _PAIR_WEIGHTS)
    by_radius = products[:, _SQUARES].sum(axis=1)
    skew = by_radius[:, 1:4]
    vectors = [
        skew,
        np.einsum("nij,nj->ni", second, skew),
        np.einsum("nijk,njk->ni", third, second),
        np.einsum("nijk,nj->nik", third, skew).reshape(-1, 9),
        np.einsum("nijk,nkl->nijl", third, second).reshape(-1, 27),
    ]
    spreads = [second, by_radius[:, _PAIRS], fourth, np.einsum("nijk,nljk->nil", third, third)]
    columns = np.column_stack(
        [
            *(np.sqrt(np.linalg.eigvalsh(matrix).clip(0)) for matrix in spreads),
            *(np.linalg.norm(vector, axis=1) for vector in vectors),
        ]
    )
    # A far, small part makes high moments large and unsteady, so large values count by their ratio.
    return np.asarray(np.arcsinh(columns), np.float32)
