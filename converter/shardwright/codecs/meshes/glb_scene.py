"""Where a GLB file's default scene puts each of its meshes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.glb_document import Document, Fields, field, objects
from shardwright.codecs.meshes.mesh import DAMAGED_MESH

_AT_REST = {"TRANSLATION": (0, 0, 0), "ROTATION": (0, 0, 0, 1), "SCALE": (1, 1, 1)}


class Placement(NamedTuple):
    mesh: int
    transform: NDArray[np.float64]
    instances: Fields
    """The accessors of `EXT_mesh_gpu_instancing`, which draws the mesh once for each of their rows."""

    def copies(self, document: Document) -> int:
        return max((document.count(accessor) for accessor in self.instances.values()), default=1)

    def transforms(self, document: Document) -> NDArray[np.float64]:
        """A 4 x 4 matrix for each copy."""
        if not self.instances:
            return self.transform[None]
        copies = self.copies(document)
        parts = [
            document.array(self.instances[name], len(rest))
            if name in self.instances
            else np.tile(rest, (copies, 1))
            for name, rest in _AT_REST.items()
        ]
        if any(len(part) != copies for part in parts):
            raise DAMAGED_MESH.error("the instances of a node differ in their counts of transforms")
        return self.transform @ _compose(*parts)


def placements(document: Document) -> Iterator[Placement]:
    """Depth first, in the file's order. A file without nodes is a library: each mesh stands once."""
    if not objects(document.root, "nodes"):
        for mesh in range(len(objects(document.root, "meshes"))):
            yield Placement(mesh, np.eye(4), {})
        return
    seen: set[int] = set()
    waiting = [(root, np.eye(4)) for root in reversed(_roots(document))]
    while waiting:
        index, parent = waiting.pop()
        node = document.item("nodes", index)
        if index in seen:
            raise DAMAGED_MESH.error(f"node {index} has two parents, or is its own ancestor")
        seen.add(index)
        transform = parent @ _local_transform(node)
        if "mesh" in node:
            instancing = field(field(node, "extensions", dict, {}), "EXT_mesh_gpu_instancing", dict, {})
            attributes = field(instancing, "attributes", dict, {})
            instances = {name: attributes[name] for name in _AT_REST if name in attributes}
            yield Placement(field(node, "mesh", int), transform, instances)
        waiting += [(child, transform) for child in reversed(field(node, "children", list, []))]


def _roots(document: Document) -> list[Any]:
    if objects(document.root, "scenes"):
        return field(document.item("scenes", document.root.get("scene", 0)), "nodes", list, [])
    nodes = objects(document.root, "nodes")
    children = {
        field({"children": child}, "children", int)
        for node in nodes
        for child in field(node, "children", list, [])
    }
    return [index for index in range(len(nodes)) if index not in children]


def _local_transform(node: Fields) -> NDArray[np.float64]:
    if "matrix" in node:
        return _numbers(node, "matrix", (0,) * 16).reshape(4, 4).T
    parts = (_numbers(node, name.lower(), rest)[None] for name, rest in _AT_REST.items())
    transform: NDArray[np.float64] = _compose(*parts)[0]
    return transform


def _numbers(node: Fields, name: str, default: tuple[int, ...]) -> NDArray[np.float64]:
    values = field(node, name, list, list(default))
    if len(values) != len(default) or not all(type(v) in (int, float) and abs(v) < 1e300 for v in values):
        raise DAMAGED_MESH.error(f"a node's `{name}` is not {len(default)} finite numbers")
    return np.array(values, np.float64)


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
