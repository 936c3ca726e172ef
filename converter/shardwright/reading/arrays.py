"""A sample's arrays with their schema, including those inside `.npz` and mesh files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.inference import infer_member, types_of
from shardwright.model.schema import FACES, POINTS, UNDESCRIBED, VERTICES, MemberSpec, Role, Schema

Array = NDArray[Any]
Decoded = Mapping[str, Array | Mapping[str, Array]]
"""By suffix: an array, or the arrays inside a member by name."""

_MOST_CORNERS = 8


class SampleArrays:
    """An array inside a member is named `suffix/name`. What `recorded` does not describe is inferred."""

    def __init__(self, members: Decoded, recorded: Schema | None = None) -> None:
        self.values = {suffix: one for suffix, one in members.items() if isinstance(one, np.ndarray)}
        # An array with no name of its own is described as the sample's cloud would be.
        specs = _inferred(self.values, {name: POINTS if name == "npy" else name for name in self.values})
        specs |= {
            name: spec
            for name, spec in (recorded or {}).items()
            if name in specs and spec != UNDESCRIBED and spec.roles != (Role.UNKNOWN,)
        }
        for suffix, member in members.items():
            if isinstance(member, Mapping):
                inner = {f"{suffix}/{name}": array for name, array in member.items()}
                self.values |= inner
                specs |= _inferred(inner, {name: f"{name.partition('/')[2]}.npy" for name in inner})
        self.schema = Schema(specs)

    @property
    def mesh(self) -> tuple[Array, Array] | None:
        if (name := self.faces_name) is None:
            return None
        return self.values[str(self.schema[name].indexes)][:, :3], _triangles(self.values[name])

    @property
    def faces_name(self) -> str | None:
        for name in sorted(self.schema.with_role(Role.INDEX), key=lambda name: name != FACES):
            faces, vertices = self.values[name], self.values.get(self.schema[name].indexes or "")
            if _has_triples(faces) and faces.dtype.kind in "iu" and len(faces) and _has_triples(vertices):
                return name
        return None

    @property
    def clouds(self) -> dict[str, Array]:
        """x, y and z of each array of positions but the mesh's vertices. The sample's own cloud is first."""
        vertices, clouds = self.faces_name and self.schema[self.faces_name].indexes, {}
        for name in sorted(self.schema, key=lambda name: (name != POINTS, self.schema[name].of_mesh)):
            array = self.values[name]
            if name != vertices and _has_triples(array):
                columns = self.schema[name].columns(Role.POSITION, array.shape[1])[:3]
                if columns and columns[-1] < array.shape[1]:
                    clouds[name] = array[:, :3] if columns == [0, 1, 2] else array[:, columns]
        if POINTS in clouds and np.array_equal(clouds.get(VERTICES, ()), clouds[POINTS]):
            del clouds[VERTICES]  # Without faces, the vertices often repeat the cloud.
        return clouds

    @property
    def points(self) -> Array | None:
        return next(iter(self.clouds.values()), None)


def _inferred(arrays: Mapping[str, Array], spellings: Mapping[str, str]) -> dict[str, MemberSpec]:
    """`spellings` has the name that each array would have as one of our members."""
    names = {spelling: name for name, spelling in spellings.items()}
    types = types_of({spellings[name]: array for name, array in arrays.items()})
    specs = {name: infer_member(spellings[name], types) for name in arrays}
    owners = {arrays[name].shape[:1]: name for name in reversed(specs) if specs[name].has(Role.POSITION)}
    return {
        name: replace(
            spec,
            # A picture may take a bolder guess than a step: equal lengths are enough to colour a cloud.
            rows=names.get(spec.rows or "")
            or (None if spec.has(Role.POSITION) else owners.get(arrays[name].shape[:1])),
            indexes=names.get(spec.indexes or ""),
        )
        for name, spec in specs.items()
    }


def _has_triples(array: Array | None) -> bool:
    return array is not None and array.ndim == 2 and array.shape[1] >= 3 and array.dtype.kind in "iuf"


def _triangles(faces: Array) -> Array:
    """Quads and larger polygons as fans."""
    fans = [faces[:, [0, corner, corner + 1]] for corner in range(1, min(faces.shape[1], _MOST_CORNERS) - 1)]
    return faces if len(fans) == 1 else np.concatenate(fans)
