"""One primitive of a glTF mesh: its vertex arrays under morph weights, and its triangles."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf.compression import DRACO
from shardwright.codecs.meshes.gltf.document import Document, normalised
from shardwright.codecs.meshes.gltf.fields import Fields, extension, field, objects
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, strip_triangles
from shardwright.model.findings import DataError

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class Primitive:
    def __init__(self, document: Document, fields: Fields) -> None:
        self._document, self.fields = document, fields
        self.attributes: Fields = field(fields, "attributes", dict)
        self._positions = field(self.attributes, "POSITION", int)
        self._mode = field(fields, "mode", int, _TRIANGLES)
        # A plain copy beside the Draco data is as exact, or more so.
        is_plain = "bufferView" in document.item("accessors", self._positions)
        self._draco = {} if is_plain else extension(fields, DRACO)
        self._draco_view = field(self._draco, "bufferView", int) if self._draco else None

    def vertex_source(self, *, posed: bool) -> Hashable:
        """Equal for primitives that have the same vertices."""
        if not posed:
            return self._positions, self._draco_view
        skin = [item for item in self.attributes.items() if item[0].startswith(("JOINTS_", "WEIGHTS_"))]
        targets = [target.get("POSITION") for target in objects(self.fields, "targets")]
        return self._positions, self._draco_view, repr((sorted(skin), targets))

    def stated_size(self) -> tuple[int, int]:
        """How many vertices and triangles, at most."""
        corners = self._document.count(self.fields.get("indices", self._positions))
        triangles = corners // 3 if self._mode == _TRIANGLES else corners if self._mode > _TRIANGLES else 0
        return self._document.count(self._positions), triangles

    @property
    def vertex_count(self) -> int:
        """Draco may give another count than the accessor states, since it merges and splits vertices."""
        if self._draco:
            return len(self._from_draco("POSITION", 3))
        return self._document.count(self._positions)

    def width(self, name: str) -> int:
        """The number of components of an attribute that may have three or four."""
        return 4 if self._document.item("accessors", self.attributes[name]).get("type") == "VEC4" else 3

    def stated_width(self, name: str) -> int | None:
        """None for a matrix, and for a broken reference, which must not stop the positions being read."""
        try:
            return _WIDTHS.get(str(self._document.item("accessors", self.attributes[name]).get("type")))
        except DataError:
            return None

    def attribute(self, name: str, width: int, weights: Sequence[float] = ()) -> NDArray[Any]:
        """A row for each vertex, moved towards each morph target by its weight."""
        if self._draco and name in field(self._draco, "attributes", dict):
            rows = self._from_draco(name, width)
            self._document.spend(rows.nbytes)
            rows = normalised(rows, self._document.item("accessors", self.attributes.get(name)))
        else:
            rows = self._rows(self.attributes, name, width, zeros=name != "POSITION")
        for weight, target in zip(weights, objects(self.fields, "targets") if weights else (), strict=False):
            if weight and name in target:
                rows = rows + self._rows(target, name, width, zeros=True).astype(np.float64) * weight
        return rows

    def triangles(self) -> NDArray[np.int32]:
        if self._mode < _TRIANGLES:
            return np.empty((0, 3), np.int32)
        count, mode = self.vertex_count, self._mode
        if (
            self._draco_view is not None
            and (faces := self._document.draco(self._draco_view).faces) is not None
        ):
            self._document.spend(faces.nbytes)
            indices, mode = faces.reshape(-1), _TRIANGLES
        elif "indices" in self.fields:
            indices = self._document.array(self.fields["indices"], 1)[:, 0]
        else:
            indices = np.arange(count)
        if indices.dtype.kind == "f" or ((indices < 0) | (indices >= count)).any():
            raise DAMAGED_MESH.error(f"a primitive names a vertex that is not among its {count:,}")
        corners = indices.astype(np.int32)
        if mode == _STRIP:
            return strip_triangles(corners)
        if mode == _FAN:
            return np.stack([corners[:1].repeat(len(corners[2:])), corners[1:-1], corners[2:]], axis=1)
        if mode != _TRIANGLES or len(corners) % 3:
            raise DAMAGED_MESH.error(f"{len(corners):,} corners in mode {mode} are not triangles")
        return corners.reshape(-1, 3)

    def _rows(self, accessors: Fields, name: str, width: int, *, zeros: bool) -> NDArray[Any]:
        accessor = field(accessors, name, int)
        if (count := self._document.count(accessor)) != self.vertex_count:
            raise DAMAGED_MESH.error(f"{name} has {count:,} rows for {self.vertex_count:,} vertices")
        return self._document.array(accessor, width, zeros=zeros)

    def _from_draco(self, name: str, width: int) -> NDArray[Any]:
        mesh = self._document.draco(field(self._draco, "bufferView", int))
        rows = mesh.attributes.get(field(field(self._draco, "attributes", dict), name, int))
        if rows is None or rows.shape[1:] != (width,):
            raise DAMAGED_MESH.error(f"the Draco data holds no {name} of {width} components")
        return rows


def primitives(document: Document, mesh: int) -> list[Primitive]:
    return [
        Primitive(document, fields)
        for fields in objects(document.item("meshes", mesh), "primitives")
        if "POSITION" in field(fields, "attributes", dict)
    ]
