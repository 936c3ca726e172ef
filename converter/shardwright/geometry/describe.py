"""The counts, topology and size of one sample. docs/geometry.md defines each value."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.geometry.tally import Measure, Tally
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.schema import SHAPE_MEMBERS

MESH_TOO_LARGE = FindingKind(
    "mesh-too-large",
    Severity.ERROR,
    "A mesh has more faces than can be measured.",
    "Split the mesh, or convert with --no-geometry.",
    skippable=True,
)
MAX_FACES = 700_000_000  # The kernel counts up to six times the faces in 32 bits.

_BOUNDS = [f"{end}_{axis}" for end in ("min", "max") for axis in "xyz"]
_POINT_BOUNDS = [f"points_{bound}" for bound in _BOUNDS]
_UNKNOWN = dict.fromkeys(
    [
        *("vertices", "faces", "points", "components", "genus", "boundary_loops"),
        *("manifold", "oriented", "watertight", "area", "volume", "edges", "euler"),
        *("degenerate_faces", "duplicate_faces", "unreferenced_vertices", *_BOUNDS, *_POINT_BOUNDS),
    ]
)

_NO_ROWS = np.empty((0, 3), np.float32)
_NO_FACES = np.empty((0, 3), np.int32)
_KEPT_WORK_ITEMS = 8_000_000
_per_thread = threading.local()


def describe(
    vertices: NDArray[Any] | None,
    faces: NDArray[Any] | None,
    points: NDArray[Any] | None,
    *,
    topology: bool = True,
) -> dict[str, Any]:
    """A sample's columns of the table, with None for what is not defined.

    The arrays are expected as `checks` returns them, and others are put through it.
    With `topology=False` only the rows are counted, and no compiled code is loaded.
    """
    arrays = {"vertices": vertices, "faces": faces, "points": points}
    counts = {name: len(array) for name, array in arrays.items() if array is not None}
    if not topology or not any(counts.values()):
        return _UNKNOWN | counts
    vertices, points = _coordinates(vertices, "vertices"), _coordinates(points, "points")
    if faces is None or "vertices" not in counts:
        faces = _NO_FACES
    tally, measures = _survey(vertices, faces, points)
    values: dict[str, Any] = _UNKNOWN | counts
    if len(vertices):
        values.update(zip(_BOUNDS, measures[Measure.VERTEX_BOUNDS : Measure.POINT_BOUNDS], strict=True))
    if len(points):
        values.update(zip(_POINT_BOUNDS, measures[Measure.POINT_BOUNDS :], strict=True))
    if len(faces):
        values["area"] = measures[Measure.AREA]
        values["degenerate_faces"] = tally[Tally.DEGENERATE_FACES]
        values["duplicate_faces"] = tally[Tally.DUPLICATE_FACES]
        values["unreferenced_vertices"] = len(vertices) - tally[Tally.REFERENCED_VERTICES]
    if tally[Tally.SURFACE_FACES]:
        values |= _topology(tally, measures[Measure.VOLUME])
    return values


def describe_shape(members: Mapping[str, Any], *, topology: bool = True) -> dict[str, Any]:
    """`describe` for a sample's members, of which those that are triples count."""
    vertices, faces, points = (
        array if isinstance(array, np.ndarray) and array.shape[1:] == (3,) else None
        for array in map(members.get, SHAPE_MEMBERS)
    )
    return describe(vertices, None if vertices is None else faces, points, topology=topology)


def _topology(tally: list[int], volume: float) -> dict[str, Any]:
    components, loops = tally[Tally.COMPONENTS], tally[Tally.BOUNDARY_LOOPS]
    euler = tally[Tally.SURFACE_VERTICES] - tally[Tally.EDGES] + tally[Tally.SURFACE_FACES]
    crowded = tally[Tally.CROWDED_EDGES]
    manifold = not crowded and not tally[Tally.PINCHED_VERTICES]
    oriented = None if crowded else not tally[Tally.FLIPPED_EDGES]
    watertight = not crowded and not tally[Tally.BOUNDARY_EDGES]
    has_genus = manifold and not tally[Tally.ONE_SIDED]
    return {
        "components": components,
        "edges": tally[Tally.EDGES],
        "euler": euler,
        "genus": (2 * components - loops - euler) // 2 if has_genus else None,
        "boundary_loops": None if tally[Tally.BOUNDARY_BRANCHES] else loops,
        "manifold": manifold,
        "oriented": oriented,
        "watertight": watertight,
        "volume": volume if watertight and oriented else None,
    }


def _survey(
    vertices: NDArray[np.float32], faces: NDArray[Any], points: NDArray[np.float32]
) -> tuple[list[int], list[float]]:
    from shardwright.geometry import native

    if len(faces) > MAX_FACES:
        raise MESH_TOO_LARGE.error(f"the mesh has {len(faces):,} faces, and the limit is {MAX_FACES:,}")
    if not _is_ready(faces, np.int32):
        faces = as_faces(faces, len(vertices))
    tally, measures = np.zeros(len(Tally), np.int64), np.zeros(Measure.END)
    work = _work_memory(5 * (len(vertices) + 1) + 6 * len(faces) if len(faces) else 1)
    if native.run("survey", vertices, faces.view(np.uint32), points, work, tally, measures):
        as_faces(faces, len(vertices))  # Raises, and names the index.
    return tally.tolist(), measures.tolist()


def _coordinates(array: NDArray[Any] | None, what: str) -> NDArray[np.float32]:
    if array is None:
        return _NO_ROWS
    return array if _is_ready(array, np.float32) else as_coordinates(array, what)


def _is_ready(array: NDArray[Any], dtype: type[np.generic]) -> bool:
    flags = array.flags
    return array.dtype == dtype and array.shape[1:] == (3,) and flags.c_contiguous and flags.aligned


def _work_memory(items: int) -> NDArray[np.uint32]:
    """A thread keeps its memory, because faulting pages in anew would take as long as the survey."""
    if items > _KEPT_WORK_ITEMS:
        return np.empty(items, np.uint32)
    if len(getattr(_per_thread, "work", ())) < items:
        _per_thread.work = np.empty(min(2 * items, _KEPT_WORK_ITEMS), np.uint32)
    work: NDArray[np.uint32] = _per_thread.work
    return work
