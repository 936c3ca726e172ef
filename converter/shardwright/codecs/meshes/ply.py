"""Stanford PLY: text or binary in either byte order, with polygons, triangle strips or points alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import Arrays, distinct_names, sources_of, to_attributes
from shardwright.codecs.meshes import splats
from shardwright.codecs.meshes.lines import Rows, as_declared, block_end, blocks, plain_text
from shardwright.codecs.meshes.long_integers import rounding_warnings
from shardwright.codecs.meshes.mesh import (
    DAMAGED_MESH,
    UNSUPPORTED_MESH,
    VALUES_LEFT_OUT,
    Mesh,
    ReadOptions,
    cloud,
    narrowed,
    polygon_mesh,
    strip_triangles,
)
from shardwright.codecs.meshes.ply_body import Body, Column
from shardwright.codecs.meshes.ply_colors import FACE_PROPERTIES, with_face_colors
from shardwright.codecs.meshes.ply_header import Element, Header, parse_header
from shardwright.codecs.text import without_mark
from shardwright.model.findings import DataError, Finding

_Found = dict[str, dict[str, Column]]
"""The columns of the vertices, faces and strips."""

_AXES = ("x", "y", "z")
_NORMAL_AXES = (("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
_INDEX_LISTS = ("vertex_indices", "vertex_index")
_NOT_ATTRIBUTES = FACE_PROPERTIES | {"alpha"}
_ELEMENTS = {
    **dict.fromkeys(["vertex", "vertices"], "vertex"),
    **dict.fromkeys(["face", "faces", "triangle", "triangles", "polygon", "polygons"], "face"),
    "tristrips": "strip",
}


def read(data: bytes, options: ReadOptions) -> Mesh:
    data = without_mark(data)
    if parse_header(data).byte_order is None:
        data = plain_text(data)
    header = parse_header(data)
    kinds = [_ELEMENTS.get(element.name) for element in header.elements if element.rows]
    for kind in dict.fromkeys(_ELEMENTS.values()):
        if kinds.count(kind) > 1:
            raise UNSUPPORTED_MESH.error(f"the header states the element {kind!r} twice")
    is_large_text = header.byte_order is None and block_end(data, header.size) < len(data)
    read = _read_in_blocks(data, header, options) if is_large_text else None
    found, findings = read or _read_elements(Body(data, header), header, options)
    return _mesh(found, data[: header.size], options).noting(*findings, *_rounded(found, header, options))


def _rounded(found: _Found, header: Header, options: ReadOptions) -> Iterator[Finding]:
    """Integers that stayed floats, since some value in the text does not fit their type."""
    for element in header.elements if options.attributes else ():
        columns = found.get(_ELEMENTS.get(element.name, ""), {})
        names = [p.name for p in element.properties if p.type[0] != "f" and not p.size_type]
        integers = {name: columns[name].values for name in names if name in columns and name not in _AXES}
        stored = sources_of(integers, options.attributes)
        yield from rounding_warnings({n: integers[n] for n in stored if integers[n].dtype.kind == "f"})


def _read_elements(body: Body, header: Header, options: ReadOptions) -> tuple[_Found, list[Finding]]:
    found = {}
    for element in header.elements:
        kind = _ELEMENTS.get(element.name) if element.rows else None
        if kind == "vertex":
            found[kind] = _vertex_columns(body, element, options)
        elif kind:
            found[kind] = _face_columns(body, element, options)
        else:
            body.read(element, ())
    body.finish()
    return found, body.findings


def _read_in_blocks(data: bytes, header: Header, options: ReadOptions) -> tuple[_Found, list[Finding]] | None:
    """Large text, in less memory. None unless each line is a sound row: findings need the whole file."""
    grown: dict[str, dict[str, tuple[Rows, Rows]]] = {}
    unread = [element for element in header.elements if element.properties]
    for lines in blocks(data, header.size):
        elements, room = [], len(lines)
        for number, element in enumerate(unread):
            elements.append(element._replace(rows=(rows := min(element.rows, room))))
            unread[number], room = element._replace(rows=element.rows - rows), room - rows
        own = header._replace(elements=elements)
        try:
            found, findings = _read_elements(Body(lines, own), own, options)
        except DataError:
            return None
        if findings or room:
            return None
        for kind, columns in found.items():
            for name, (values, sizes) in columns.items():
                if name in _INDEX_LISTS:
                    values = as_declared(values, np.int32)
                all_values, all_sizes = grown.setdefault(kind, {}).setdefault(name, (Rows(), Rows()))
                all_values.add(narrowed(values, options) if name in _AXES else values)
                if sizes is not None:
                    all_sizes.add(sizes.astype(np.int32))
    if any(element.rows for element in unread):
        return None
    return {kind: {name: _column(*rows) for name, rows in own.items()} for kind, own in grown.items()}, []


def _column(values: Rows, sizes: Rows) -> Column:
    return Column(values.array(), sizes.array() if sizes else None)


def _vertex_columns(body: Body, element: Element, options: ReadOptions) -> dict[str, Column]:
    # Of two properties with one name, the later one keeps it.
    names = distinct_names(p.name for p in reversed(element.properties))[::-1]
    properties = [p._replace(name=name) for p, name in zip(element.properties, names, strict=True)]
    types = {p.name: p.type for p in properties if not p.size_type}
    columns = body.read(
        element._replace(properties=properties), types, types if options.attributes else _AXES
    )
    if options.attributes:
        lists = [name for name in names if name not in types]
        body.findings += [VALUES_LEFT_OUT.finding(f"the vertices' {name!r} is a list") for name in lists]
        for name in types.keys() - _AXES:
            columns[name] = body.as_declared(name, types[name], columns[name])
    return columns


def _face_columns(body: Body, element: Element, options: ReadOptions) -> dict[str, Column]:
    """Values that are not asked for get an empty column, so that they can be named."""
    types = {p.name: p.type for p in element.properties if not p.size_type and p.name not in _NOT_ATTRIBUTES}
    read = types if options.attributes else {}
    columns = body.read(element, {*_INDEX_LISTS, *FACE_PROPERTIES, *read}, read)
    for name in read:
        columns[name] = body.as_declared(name, types[name], columns[name])
    return {name: Column(np.empty(0)) for name in types} | columns


def _with_face_values(
    mesh: Mesh, faces: dict[str, Column], sizes: NDArray[np.int64], options: ReadOptions
) -> Mesh:
    """Each triangle gets the values of its polygon."""
    scalars = {
        name: one.values for name, one in faces.items() if one.sizes is None and name not in _NOT_ATTRIBUTES
    }
    if not scalars or not len(mesh.faces):
        return mesh
    found = to_attributes(scalars, options.attributes)
    arrays = {name: array.repeat(np.maximum(sizes - 2, 0), axis=0) for name, array in found.arrays.items()}
    left_out = (*mesh.left_out, *(f"the faces' {name}" for name in found.left_out))
    return mesh._replace(face_attributes=arrays, left_out=left_out).noting(*found.findings)


def _mesh(found: _Found, header: bytes, options: ReadOptions) -> Mesh:
    if "vertex" not in found:
        return cloud(np.empty((0, 3)), options)
    positions = _triples(found["vertex"], _AXES)
    if positions is None:
        raise UNSUPPORTED_MESH.error("the vertices do not have the properties x, y and z")
    others: Arrays = {name: column.values for name, column in found["vertex"].items() if name not in _AXES}
    polygons = [_indices(found["face"])] if "face" in found else []
    if "strip" in found:
        polygons.append(_strips(*_indices(found["strip"])))
    if len(polygons) == 1:
        mesh = polygon_mesh(positions, *polygons[0], options, others)
        mesh = _with_face_values(mesh, found.get("face", {}), polygons[0][1], options)
        return with_face_colors(mesh, header, others, found.get("face", {}), polygons[0], options)
    if polygons:
        corners, sizes = map(np.concatenate, zip(*polygons, strict=True))
        return polygon_mesh(positions, corners, sizes, options, others)
    normals = [_triples(found["vertex"], axes) for axes in _NORMAL_AXES]
    is_splats = splats.are_splats(others)
    others = splats.with_vectors(others) if is_splats else others
    mesh = cloud(positions, options, normals[0] if normals[1] is None else normals[1], others)
    return mesh._replace(log_lengths=(splats.SCALE,)) if is_splats else mesh


def _triples(columns: dict[str, Column], axes: tuple[str, ...]) -> NDArray[Any] | None:
    if not all(axis in columns and columns[axis].sizes is None for axis in axes):
        return None
    return np.stack([columns[axis].values for axis in axes], axis=1)


def _indices(columns: dict[str, Column]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    for name in _INDEX_LISTS:
        if name in columns and (sizes := columns[name].sizes) is not None:
            return columns[name].values, sizes
    raise DAMAGED_MESH.error("the faces have no list called `vertex_indices`")


def _strips(indices: NDArray[Any], sizes: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Each row is a strip, and so is what follows each -1."""
    indices = np.insert(indices.astype(np.float64), np.cumsum(sizes), -1)
    triangles = strip_triangles(indices, breaks=indices == -1)
    return triangles.reshape(-1), np.full(len(triangles), 3)
