"""Where a glTF file's default scene puts each of its meshes."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf.document import Document
from shardwright.codecs.meshes.gltf.fields import Fields, checked, extension, field, numbers, objects
from shardwright.codecs.meshes.gltf.limits import MAX_NODES, SCENE_TOO_LARGE
from shardwright.codecs.meshes.mesh import DAMAGED_MESH

_AT_REST = {"TRANSLATION": (0, 0, 0), "ROTATION": (0, 0, 0, 1), "SCALE": (1, 1, 1)}


class Placement(NamedTuple):
    mesh: int
    node: Fields
    transform: NDArray[np.float64]
    instances: Fields
    """The accessors of `EXT_mesh_gpu_instancing`, which draws the mesh once for each of their rows."""
    copies: int


class Scene:
    def __init__(self, document: Document) -> None:
        self._document = document
        if (count := len(field(document.root, "nodes", list, []))) > MAX_NODES:
            raise SCENE_TOO_LARGE.error(f"the file has {count:,} nodes")
        self._nodes = objects(document.root, "nodes")
        self._transforms = self._walk(self._roots()) if count else {}

    def placements(self) -> list[Placement]:
        """Depth first, in the file's order. A file without nodes is a library: each mesh stands once."""
        if not self._nodes:
            meshes = objects(self._document.root, "meshes")
            return [Placement(mesh, {}, np.eye(4), {}, 1) for mesh in range(len(meshes))]
        placed = []
        for index, transform in self._transforms.items():
            if "mesh" in (node := self._nodes[index]):
                instances, copies = {}, 1
                if instancing := extension(node, "EXT_mesh_gpu_instancing"):
                    attributes = field(instancing, "attributes", dict, {})
                    instances = {name: attributes[name] for name in _AT_REST if name in attributes}
                    copies = max(map(self._document.count, instances.values()), default=1)
                placed.append(Placement(field(node, "mesh", int), node, transform, instances, copies))
        return placed

    def transforms(self, placement: Placement) -> NDArray[np.float64]:
        """A 4 x 4 matrix for each copy."""
        if not placement.instances:
            return placement.transform[None]
        parts = [
            self._document.array(placement.instances[name], len(rest))
            if name in placement.instances
            else np.tile(rest, (placement.copies, 1))
            for name, rest in _AT_REST.items()
        ]
        if any(len(part) != placement.copies for part in parts):
            raise DAMAGED_MESH.error("the instances of a node differ in their counts of transforms")
        return placement.transform @ _compose(*parts)

    def joint_transform(self, index: object) -> NDArray[np.float64]:
        """Some exporters leave the skeleton out of the scene, where it still has its place."""
        node = checked(index, "joints", int)
        transforms = self._transforms if node in self._transforms else self._all_transforms
        if node not in transforms:
            raise DAMAGED_MESH.error(f"the joint {node} is not a node of any tree")
        return transforms[node]

    @cached_property
    def _all_transforms(self) -> dict[int, NDArray[np.float64]]:
        return self._walk(self._without_parent())

    def _roots(self) -> list[Any]:
        root = self._document.root
        if objects(root, "scenes"):
            return field(self._document.item("scenes", root.get("scene", 0)), "nodes", list, [])
        return self._without_parent()

    def _without_parent(self) -> list[int]:
        lists = (field(node, "children", list, []) for node in self._nodes)
        children = {checked(child, "children", int) for own in lists for child in own}
        return [index for index in range(len(self._nodes)) if index not in children]

    def _walk(self, roots: list[Any]) -> dict[int, NDArray[np.float64]]:
        """The world transform of each node of these trees, depth first."""
        parents: dict[int, int] = {}
        waiting = [(root, -1) for root in reversed(roots)]
        while waiting:
            value, parent = waiting.pop()
            index = checked(value, "index into nodes", int)
            if index >= len(self._nodes):
                raise DAMAGED_MESH.error(f"the file refers to nodes[{index}], which does not exist")
            if index in parents:
                raise DAMAGED_MESH.error(f"node {index} has two parents, or is its own ancestor")
            parents[index] = parent
            if "children" in self._nodes[index]:
                waiting += [(child, index) for child in reversed(field(self._nodes[index], "children", list))]
        transforms = {-1: np.eye(4)}
        local = _local_transforms([self._nodes[index] for index in parents])
        for (index, parent), own in zip(parents.items(), local, strict=True):
            transforms[index] = transforms[parent] @ own
        del transforms[-1]
        return transforms


def _local_transforms(nodes: list[Fields]) -> NDArray[np.float64]:
    has_matrix = np.array(["matrix" in node for node in nodes], np.bool_)
    matrices = numbers([node for node in nodes if "matrix" in node], "matrix", (0,) * 16)
    others = [node for node in nodes if "matrix" not in node]
    transforms = np.empty((len(nodes), 4, 4))
    transforms[has_matrix] = matrices.reshape(-1, 4, 4).transpose(0, 2, 1)
    transforms[~has_matrix] = _compose(
        *(numbers(others, name.lower(), rest) for name, rest in _AT_REST.items())
    )
    return transforms


def moved(positions: NDArray[Any], transforms: NDArray[np.float64]) -> NDArray[np.float64]:
    """Positions of shape (..., 3) under matrices of shape (..., 4, 4), which are broadcast together."""
    # Not a matrix product: BLAS may round equal rows differently, and then they would not weld.
    x, y, z = (positions[..., axis].astype(np.float64) for axis in range(3))
    rows = (transforms[..., axis, :] for axis in range(3))
    return np.stack(
        [row[..., 3] + x * row[..., 0] + y * row[..., 1] + z * row[..., 2] for row in rows], axis=-1
    )


def _compose(
    translations: NDArray[Any], rotations: NDArray[Any], scales: NDArray[Any]
) -> NDArray[np.float64]:
    """Matrices that scale, then turn by a quaternion, then move."""
    x, y, z, w = rotations.astype(np.float64).T
    squared = x * x + y * y + z * z + w * w
    # Dividing by the length keeps a quaternion that was rounded from scaling the mesh.
    twice = 2 / np.where(squared > 0, squared, 1)
    turns = np.eye(3)[..., None] + twice * np.array(
        [
            [-y * y - z * z, x * y - z * w, x * z + y * w],
            [x * y + z * w, -x * x - z * z, y * z - x * w],
            [x * z - y * w, y * z + x * w, -x * x - y * y],
        ]
    )
    matrices = np.tile(np.eye(4), (len(x), 1, 1))
    matrices[:, :3, :3] = turns.transpose(2, 0, 1) * scales[:, None]
    matrices[:, :3, 3] = translations
    return matrices
