"""A cloud from an earlier run cannot be drawn in the same way again, so it stays while it is right."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, NORMALS, POINTS, VERTICES

_FARTHEST = 1e-5
"""How far a point on the surface may be from it after rounding, as a share of the shape's size."""
_MOST_GROWTH = 1.0001


def keep_cloud(sample: Sample, old_vertices: Any, old_faces: Any) -> bool:
    """Whether the new mesh has the surface of the old. If so, normals are turned to follow their faces."""
    from shardwright.geometry.tree import TriangleTree

    vertices, faces = (np.asarray(sample.members.get(name, ())) for name in (VERTICES, FACES))
    if not len(vertices) or not len(faces):
        return False
    tree = TriangleTree(vertices, faces)
    distances, nearest = tree.nearest(sample.array(POINTS)[:, :3])
    crosses = _crosses(vertices, faces)
    new_area, old_area = (
        np.linalg.norm(one, axis=1).sum() for one in (crosses, _crosses(old_vertices, old_faces))
    )
    if (
        distances.max(initial=0) > _FARTHEST * (tree.high - tree.low).max()
        or new_area > _MOST_GROWTH * old_area
    ):
        return False
    if NORMALS in sample.members:
        normals = sample.array(NORMALS)
        is_turned = (normals * crosses[nearest]).sum(axis=1, keepdims=True) < 0
        sample.put({NORMALS: np.where(is_turned, -normals, normals)})
    return True


def _crosses(vertices: NDArray[Any], faces: NDArray[Any]) -> NDArray[np.float64]:
    """Each face's normal, as long as twice its area."""
    a, b, c = vertices.astype(np.float64)[faces.T]
    return np.cross(b - a, c - a)
