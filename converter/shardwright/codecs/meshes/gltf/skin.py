"""Skinned meshes, which are placed by their joints and not by their node (glTF 2.0, section 3.7.3)."""

from __future__ import annotations

from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf.document import Document
from shardwright.codecs.meshes.gltf.fields import field
from shardwright.codecs.meshes.gltf.primitive import Primitive
from shardwright.codecs.meshes.gltf.scene import Scene, moved
from shardwright.codecs.meshes.mesh import DAMAGED_MESH

_ROUNDING = 1e-5
"""How far the float32 matrices of a skeleton in its bind pose are from cancelling out."""
_BLOCK = 1 << 16


class Skin:
    def __init__(self, document: Document, scene: Scene, index: int) -> None:
        skin = document.item("skins", index)
        joints = field(skin, "joints", list)
        if not joints:
            raise DAMAGED_MESH.error(f"skin {index} has no joints")
        self._document = document
        self._matrices = np.array([scene.joint_transform(joint) for joint in joints])
        self._joint_positions = self._matrices[:, :3, 3]
        if "inverseBindMatrices" in skin:
            inverse = document.array(skin["inverseBindMatrices"], 16)[: len(joints)]
            if len(inverse) < len(joints):
                raise DAMAGED_MESH.error(f"skin {index} has fewer inverse bind matrices than joints")
            self._matrices = self._matrices @ inverse.reshape(-1, 4, 4).transpose(0, 2, 1)
        self._signs = np.sign(np.linalg.det(self._matrices[:, :3, :3]))

    def agrees_with(self, transform: NDArray[np.float64]) -> bool:
        """Whether every joint puts the mesh where this transform does, but for rounding."""
        self._document.spend(self._matrices.nbytes)
        gaps = np.abs(self._matrices - transform)[:, :3]
        scale, reach = np.abs(transform[:3, :3]).max(), np.abs(self._joint_positions - transform[:3, 3]).max()
        return bool(gaps[..., :3].max() <= _ROUNDING * scale and gaps[..., 3].max() <= _ROUNDING * reach)

    def apply(
        self, primitive: Primitive, positions: NDArray[Any], transform: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The positions in the scene, and for each a number that is negative if it was mirrored.

        A vertex that no joint holds is placed by `transform`, which is that of its node.
        """
        sums, (signs, totals) = np.zeros((len(positions), 3)), np.zeros((2, len(positions)))
        for number in count():
            if f"JOINTS_{number}" not in primitive.attributes:
                break
            joints, weights = (primitive.attribute(f"{name}_{number}", 4) for name in ("JOINTS", "WEIGHTS"))
            joints = np.where(weights == 0, 0, joints)
            if not ((joints >= 0) & (joints < len(self._matrices)) & (joints % 1 == 0)).all():
                raise DAMAGED_MESH.error(f"a vertex names a joint that is not among {len(self._matrices):,}")
            for start in range(0, len(positions), _BLOCK):
                rows = slice(start, start + _BLOCK)
                for joint, weight in zip(joints[rows].T.astype(np.intp), weights[rows].T, strict=True):
                    sums[rows] += moved(positions[rows], self._matrices[joint]) * weight[:, None]
                    signs[rows] += self._signs[joint] * weight
                    totals[rows] += weight
        # Weights that were rounded don't add up to 1, which would pull a vertex towards the origin.
        sums /= totals[:, None]
        loose = totals == 0
        sums[loose], signs[loose] = moved(positions[loose], transform), np.linalg.det(transform[:3, :3])
        return sums, signs
