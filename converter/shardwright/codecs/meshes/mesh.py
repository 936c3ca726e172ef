"""What every reader returns, and the steps and findings that they share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import (
    Arrays,
    Attributes,
    Wanted,
    common_name,
    sources_of,
    to_attributes,
    unnamed_attributes,
)
from shardwright.geometry.checks import INDEX_OUT_OF_RANGE, NOT_FINITE, as_coordinates
from shardwright.geometry.origin import Origin, origin_if_coarse, origin_if_far, relative
from shardwright.geometry.paint import Paint
from shardwright.geometry.polygons import triangulate
from shardwright.geometry.weld import weld
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.wording import counted

DAMAGED_MESH = FindingKind(
    "damaged-mesh",
    Severity.ERROR,
    "A mesh or cloud file is cut short, contradicts itself, or is not what its extension says.",
    "Copy or export the file again.",
    skippable=True,
)
UNSUPPORTED_MESH = FindingKind(
    "unsupported-mesh",
    Severity.ERROR,
    "A mesh or cloud file uses a feature that is not read, such as free-form surfaces.",
    "Export it again as plain polygons in OBJ, OFF, PLY, STL or GLB.",
    skippable=True,
)
NO_GEOMETRY = FindingKind(
    "no-geometry",
    Severity.ERROR,
    "A mesh or cloud file holds no vertex.",
    "Export the file again, or move it out of the source.",
    skippable=True,
)
POINTS_DROPPED = FindingKind(
    "invalid-points-dropped",
    Severity.NOTE,
    "Points with a NaN or infinite coordinate were dropped from a cloud, with their attributes.",
    "Nothing: --drop-invalid-points asks for this.",
)
SHORT_FACES = FindingKind(
    "short-faces",
    Severity.NOTE,
    "A mesh has faces of one or two corners. They are points and lines, which add no surface.",
    "Nothing, if the model is meant to have loose edges.",
)
VALUES_LEFT_OUT = FindingKind(
    "values-left-out",
    Severity.NOTE,
    "A mesh or cloud file holds values that cannot be stored: text, or more than its header states.",
    "Nothing, unless you need them. Then export the file again, with a named column of numbers for each.",
)

DROP_THEM = "Mend the values. If they mark a cloud's missing points, convert with --drop-invalid-points."
WHEN_FAR = "far"


@dataclass(frozen=True)
class ReadOptions:
    attributes: Wanted = None
    """What to keep of the values that a file has for each vertex: nothing, "all", or these names."""
    drop_invalid: bool = False
    """Drop a cloud's points that have a NaN or infinite coordinate, in place of refusing the file."""
    recentre: bool | str = False
    """Subtract an origin before the cast, where float32 would be too coarse for the shape.

    "sphere" or "cube" judges that as `coarse-coordinates` does for a shape that is normalised so.
    `WHEN_FAR` subtracts one from every shape that is far from 0, even if no detail would be lost.
    """
    open_file: Callable[[str], bytes] | None = None
    """Gives the bytes of a side file, by the relative path with which the file refers to it."""
    normals: bool = True
    """Whether `Mesh.normals` is needed. If not, the readers of tables save a pass over the columns."""

    def wants(self, attribute: str) -> bool:
        return self.attributes == "all" or self.names(attribute)

    def names(self, attribute: str) -> bool:
        return isinstance(self.attributes, tuple) and attribute in map(common_name, self.attributes)


class Mesh(NamedTuple):
    vertices: NDArray[np.float32]
    faces: NDArray[np.int32]
    """Triangles. A cloud has none."""
    normals: NDArray[Any] | None = None
    """Only of a cloud, where its file has them. They are as stored, and not checked."""
    attributes: Arrays = {}  # noqa: RUF012 (the type is read-only)
    """The arrays with a row a vertex that were asked for, by plain name."""
    left_out: tuple[str, ...] = ()
    """The attributes that the file has and that were not asked for."""
    findings: tuple[Finding, ...] = ()
    """Notes and warnings."""
    origin: Origin | None = None
    """If set, a position in the file is `vertices + origin`."""
    paint: Paint | None = None
    """The colours of faces, materials and textures, if asked for. They override `attributes["colors"]`."""
    log_lengths: tuple[str, ...] = ()
    """The attributes that are logarithms of lengths, and so change when the shape is scaled."""
    face_attributes: Arrays = {}  # noqa: RUF012
    """Those with a row a triangle."""

    def noting(self, *findings: Finding) -> Mesh:
        return self._replace(findings=(*self.findings, *findings))

    def having(self, found: Attributes) -> Mesh:
        return self._replace(attributes=found.arrays, left_out=found.left_out).noting(*found.findings)

    def relative_to(self, origin: Origin | None) -> Mesh:
        """The same shape measured from another origin, as two files of one sample must be."""
        if origin == self.origin:
            return self
        x, y, z = np.subtract(origin or (0, 0, 0), self.origin or (0, 0, 0)).tolist()
        return self._replace(vertices=relative(self.vertices, (x, y, z)), origin=origin)


def cloud(
    positions: NDArray[Any],
    options: ReadOptions,
    normals: NDArray[Any] | None = None,
    columns: Arrays | NDArray[Any] | None = None,
) -> Mesh:
    """`columns` are the file's other values for each point: by name, or a table if they have no names."""
    total = len(positions)
    if options.drop_invalid and not np.isfinite(positions).all():
        valid = np.isfinite(positions).all(axis=1)
        if not valid.any():
            raise NO_GEOMETRY.error(f"none of the file's {counted(total, 'point')} is finite")
        positions, normals = positions[valid], None if normals is None else normals[valid]
        if isinstance(columns, np.ndarray):
            columns = columns[valid]
        elif columns:
            columns = {name: column[valid] for name, column in columns.items()}
    try:
        vertices, origin = checked_vertices(positions, options)
    except DataError as error:
        if np.isfinite(positions).all():
            raise
        raise NOT_FINITE.error(error.findings[0].cause, remedy=DROP_THEM) from None
    mesh = Mesh(vertices, np.empty((0, 3), np.int32), normals, origin=origin)
    if isinstance(columns, np.ndarray):
        mesh = mesh._replace(normals=_unit_vectors_or_none(columns[:, :3]) if options.normals else None)
        mesh = mesh.having(unnamed_attributes(columns, options.attributes)) if columns.size else mesh
    elif columns:
        if normals is None and options.normals:
            mesh = mesh._replace(normals=named_normals(columns))
        mesh = mesh.having(to_attributes(columns, options.attributes))
    if dropped := total - len(vertices):
        return mesh.noting(POINTS_DROPPED.finding(f"dropped {dropped:,} of {counted(total, 'point')}"))
    return mesh


def named_normals(columns: Arrays) -> NDArray[Any] | None:
    """What `--attributes` would store as normals, in any of their spellings."""
    sources = {name: columns[name] for name in sources_of(columns, ("normals",))}
    return to_attributes(sources).arrays.get("normals")


def polygon_mesh(
    positions: NDArray[Any],
    corners: NDArray[Any],
    sizes: NDArray[Any],
    options: ReadOptions,
    columns: Arrays | None = None,
) -> Mesh:
    """Polygon i is the next `sizes[i]` items of `corners`, which count from 0."""
    if not len(sizes):
        return cloud(positions, options, columns=columns)
    vertices, origin = checked_vertices(positions, options)
    if sizes.min() < 1:
        raise DAMAGED_MESH.error(f"face {sizes.argmin() + 1:,} has no corners")
    indices = np.require(corners, np.int32, ["C", "A"])
    if not (corners.min() >= 0 and corners.max() < len(vertices) and np.array_equal(indices, corners)):
        first = ((corners < 0) | (corners >= len(vertices)) | (indices != corners)).argmax()
        raise INDEX_OUT_OF_RANGE.error(
            f"face {np.searchsorted(np.cumsum(sizes), first, side='right') + 1:,} names the vertex "
            f"{corners[first]:.15g}, but the file has {counted(len(vertices), 'vertex', 'vertices')}"
        )
    notes: tuple[Finding, ...] = ()
    if short := int(np.count_nonzero(sizes < 3)):
        notes = (SHORT_FACES.finding(f"left out {counted(short, 'face')} of fewer than three corners"),)
        if short == len(sizes):
            return cloud(positions, options, columns=columns).noting(*notes)
        indices, sizes = indices[np.repeat(sizes >= 3, sizes)], sizes[sizes >= 3]
    mesh = Mesh(vertices, triangulate(vertices, indices, sizes), findings=notes, origin=origin)
    return mesh.having(to_attributes(columns, options.attributes)) if columns else mesh


def welded_mesh(positions: NDArray[Any], faces: NDArray[np.int32], options: ReadOptions) -> Mesh:
    vertices, origin = checked_vertices(positions, options)
    return Mesh(*weld(vertices, faces), origin=origin)


def strip_triangles(strip: NDArray[Any], breaks: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    """The triangles of a strip, which starts afresh after each break, all wound like the first."""
    steps = np.arange(len(strip))
    if breaks is not None:
        steps = steps - np.maximum.accumulate(np.where(breaks, steps, -1)) - 1
    a, b, c, steps = strip[:-2], strip[1:-1], strip[2:], steps[2:]
    odd = steps % 2 == 1
    triangles = np.stack([np.where(odd, b, a), np.where(odd, a, b), c], axis=1)
    # A repeated index stitches two strips together, and draws nothing.
    drawn: NDArray[Any] = triangles[(steps >= 2) & (a != b) & (b != c) & (c != a)]
    return drawn


def _unit_vectors_or_none(columns: NDArray[Any]) -> NDArray[Any] | None:
    """Unnamed columns after x, y and z may be normals or colours. Only normals have the length 1."""
    if columns.shape[1] != 3:
        return None
    x, y, z = (column.astype(np.float64, copy=False) for column in columns.T)
    squares = x * x + y * y + z * z
    return columns if squares.min() > 0.99**2 and squares.max() < 1.01**2 else None


def runs(starts: NDArray[np.int64], sizes: NDArray[np.int64], step: int = 1) -> NDArray[np.int64]:
    """`range(start, start + size * step, step)` for each start and size, joined."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes) * step, sizes) + np.arange(
        0, sizes.sum() * step, step
    )


def quoted(line: bytes) -> str:
    text = line[:200].decode(errors="replace").strip()
    return repr(text if len(text) <= 60 else text[:60] + "...")


def narrowed(positions: NDArray[Any], options: ReadOptions) -> NDArray[Any]:
    """Positions as float32 already, unless an origin or a message will need them as they are."""
    narrow = positions.astype(np.float32)
    return positions if options.recentre or not np.isfinite(narrow).all() else narrow


def checked_vertices(
    positions: NDArray[Any], options: ReadOptions
) -> tuple[NDArray[np.float32], Origin | None]:
    if not len(positions):
        raise NO_GEOMETRY.error("the file holds no vertex")
    vertices = as_coordinates(positions, "vertices")
    origin = None
    if options.recentre == WHEN_FAR:
        origin = origin_if_far(vertices)
    # Positions that the cast leaves as they are have no detail to save.
    elif options.recentre and not np.can_cast(positions.dtype, np.float32):
        origin = origin_if_coarse(vertices, options.recentre if isinstance(options.recentre, str) else None)
    return (relative(positions, origin), origin) if origin else (vertices, None)
