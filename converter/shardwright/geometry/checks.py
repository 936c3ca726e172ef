"""Cast arrays to the types that shards hold, and refuse those that would be wrong.

Every sample passes through here, so a clean array costs one cast and one scan. The slower search for
the row to blame runs only after the scan has failed.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.schema import FACES, POINTS, SHAPE_MEMBERS, VERTICES
from shardwright.model.wording import counted

WRONG_SHAPE = FindingKind(
    "wrong-shape",
    Severity.ERROR,
    "Vertices, faces or points are not an array of three columns.",
    "Save the array with the shape (n, 3).",
    skippable=True,
)
WRONG_DTYPE = FindingKind(
    "wrong-dtype",
    Severity.ERROR,
    "Vertices or points are not real numbers, or faces are not whole numbers.",
    "Save vertices and points as floats, and faces as integers.",
    skippable=True,
)
NOT_FINITE = FindingKind(
    "not-finite",
    Severity.ERROR,
    "An array holds NaN, infinity, or a number too large for float32.",
    "Mend the values, or leave the sample out.",
    skippable=True,
)
INDEX_OUT_OF_RANGE = FindingKind(
    "index-out-of-range",
    Severity.ERROR,
    "A face names a vertex that the mesh does not have.",
    "Check that the faces belong to these vertices, and that they count from 0.",
    skippable=True,
)

FAR = 8192
"""From here on, a step of float32 is about a thousandth of a unit or more."""
_INT32_INDICES = 2**31


def as_coordinates(array: NDArray[Any], what: str) -> NDArray[np.float32]:
    """Finite, C-ordered float32 rows of x, y, z. `what` is "vertices" or "points", for messages."""
    array = _numeric_triples(array, what)
    with nullcontext() if array.dtype == np.float32 else np.errstate(all="ignore"):
        coordinates: NDArray[np.float32] = packed(array, np.float32)
    finite = np.isfinite(coordinates)
    if np.count_nonzero(finite) == finite.size:
        return coordinates
    value, where = _first(array, ~finite)
    if np.isfinite(value):
        raise NOT_FINITE.error(f"the {what} hold {value!s} {where}, which becomes infinity in float32")
    raise NOT_FINITE.error(f"the {what} hold {'NaN' if np.isnan(value) else 'infinity'} {where}")


def packed(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """The array in C order and of this type, which is a copy only if it must be."""
    flags = array.flags
    if flags.c_contiguous or array.shape[1:] != (3,):
        return array.astype(dtype, "C", copy=not flags.aligned)
    # NumPy is many times faster along three long columns than along many short rows.
    triples = np.empty(array.shape, dtype)
    for column in range(3):
        triples[:, column] = array[:, column]
    return triples


def as_faces(array: NDArray[Any], vertex_count: int) -> NDArray[np.int32]:
    """C-ordered int32 rows of three indices, each of which names one of the vertices."""
    array = _numeric_triples(array, "faces")
    if array.dtype.kind == "f":
        _require_whole(array)
    if array.size and not _all_below(array, min(vertex_count, _INT32_INDICES)):
        raise _out_of_range(array, vertex_count)
    return packed(array, np.int32)


def sound_shape(members: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """A sample's vertices, faces and points, cast and checked. Raises `DataError` with all their problems."""
    sound, findings = checked_shape(members)
    if findings:
        raise DataError(findings)
    return sound


def checked_shape(members: Mapping[str, Any]) -> tuple[dict[str, NDArray[Any]], list[Finding]]:
    """Those of a sample's vertices, faces and points that are sound, cast, and what is wrong with the rest.

    Quads and points with further columns are in neither. Three long rows count as a transposed array.
    """
    sound, findings = dict[str, NDArray[Any]](), list[Finding]()
    for suffix in SHAPE_MEMBERS:
        array = members.get(suffix)
        if not isinstance(array, np.ndarray) or (array.ndim == 2 and array.shape[1] > 3 and len(array) != 3):
            continue
        try:
            if suffix != FACES:
                sound[suffix] = as_coordinates(array, "points" if suffix == POINTS else "vertices")
            elif (count := vertex_count(members.get(VERTICES))) is not None:
                sound[suffix] = as_faces(array, count)
        except DataError as error:
            findings += error.located(member=suffix).findings
    return sound, findings


def vertex_count(vertices: Any) -> int | None:
    """Vertices may have further columns, such as colours. None where the array is not rows of vertices."""
    shape: tuple[int, ...] = getattr(vertices, "shape", ())
    return shape[0] if shape == (0,) or (len(shape) == 2 and (shape[1] == 3 or shape[0] != 3)) else None


def _numeric_triples(array: NDArray[Any], what: str) -> NDArray[Any]:
    array = np.asarray(array)
    if array.dtype.kind not in "iuf":
        wanted = "integers" if what == "faces" else "real numbers"
        raise WRONG_DTYPE.error(f"the {what} have the dtype {array.dtype}, but must be {wanted}")
    if array.shape == (0,):  # What `np.array([])` gives for no rows.
        return array.reshape(0, 3)
    if array.ndim != 2 or array.shape[1] != 3:
        cause = f"the {what} have the shape {array.shape}, not (n, 3)"
        raise WRONG_SHAPE.error(cause, remedy=_shape_remedy(array.shape, what))
    return array


def _shape_remedy(shape: tuple[int, ...], what: str) -> str | None:
    if len(shape) != 2:
        return None
    if shape[0] == 3:
        return "Save the array with the shape (n, 3): it may be transposed."
    if what == "faces" and shape[1] > 3:
        return "Split the polygons into triangles."
    return None


def _require_whole(faces: NDArray[Any]) -> None:
    finite = np.isfinite(faces)
    if not finite.all():
        raise NOT_FINITE.error(f"the faces hold NaN or infinity {_first(faces, ~finite)[1]}")
    fractional = faces != np.floor(faces)
    if fractional.any():
        value, where = _first(faces, fractional)
        raise WRONG_DTYPE.error(f"the faces hold {value!s} {where}, which is not a whole number")


def _all_below(faces: NDArray[Any], limit: int) -> bool:
    if faces.dtype.kind == "i" and faces.itemsize >= 4:
        # Read as unsigned, a negative index is at least 2**31, so one scan checks both ends.
        return int(faces.view(faces.dtype.str.replace("i", "u")).max()) < limit
    return int(faces.min()) >= 0 and int(faces.max()) < limit


def _out_of_range(faces: NDArray[Any], vertex_count: int) -> DataError:
    wide: NDArray[Any] = faces.astype(np.longdouble if faces.dtype.kind == "f" else np.float64)
    value, where = _first(faces, (wide < 0) | (wide >= min(vertex_count, _INT32_INDICES)))
    cause = f"the faces hold the index {value!s} {where}, which is out of range"
    if 0 <= int(value) < vertex_count:
        return INDEX_OUT_OF_RANGE.error(f"{cause} for int32", remedy="Split the mesh into smaller ones.")
    one_based = int(faces.min()) == 1 and int(faces.max()) == vertex_count
    return INDEX_OUT_OF_RANGE.error(
        f"{cause} for {counted(vertex_count, 'vertex', 'vertices')}",
        remedy="The faces look one-based, as in an OBJ file: subtract 1 from them." if one_based else None,
    )


def _first(array: NDArray[Any], bad: NDArray[np.bool_]) -> tuple[Any, str]:
    """The first bad value, and words for where it is."""
    rows = bad.any(axis=1)
    row, others = int(rows.argmax()), int(rows.sum()) - 1
    more = f" (and in {counted(others, 'more row')})" if others else ""
    return array[row, bad[row].argmax()], f"in row {row}{more}"
