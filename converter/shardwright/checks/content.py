"""The checks that need one sample and nothing else."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from shardwright.checks.facts import Form
from shardwright.checks.on_mesh import off_mesh
from shardwright.checks.table_checks import LABEL_DISAGREES, MEASURED_LABELS, label_disagreement
from shardwright.codecs.extensions import MESH_FILES, OTHER_IMAGES
from shardwright.codecs.members import PICKLES, UNDECODABLE, decode_member, extension_of, gunzipped
from shardwright.geometry.checks import INDEX_OUT_OF_RANGE, NOT_FINITE, WRONG_SHAPE, as_coordinates, as_faces
from shardwright.geometry.describe import describe
from shardwright.model.findings import DataError, Finding
from shardwright.model.sample import FACES, LABELS, NORMALS, POINTS, VERTICES
from shardwright.model.wording import counted
from shardwright.reading.rows import holds_labels, labels_of
from shardwright.storage import Buffer

_GEOMETRY = (VERTICES, FACES, POINTS)


@dataclass(slots=True)
class SampleCheck:
    findings: list[Finding] = field(default_factory=list)
    """They name the member. The caller knows the sample and the file."""
    labels: dict[str, Any] = field(default_factory=dict)
    geometry: dict[str, Any] = field(default_factory=dict)
    forms: tuple[Form, ...] = ()
    digest: int | None = None
    json_id: str | None = None

    @contextmanager
    def noting(self, member: str) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            self.findings += error.located(member=member).findings


def check_sample(key: str, data: Mapping[str, Buffer], *, measure: bool = False) -> SampleCheck:
    """Decode each member and check what it holds. No pickle is loaded.

    Topology is measured where a label speaks of it, and always with `measure`.
    """
    check, values = SampleCheck(), {}
    for suffix, file in data.items():
        with check.noting(suffix):
            values[suffix] = _decoded(suffix, file)
    check.labels = labels_of(key, {suffix: data[suffix] for suffix in values if holds_labels(suffix)})
    if isinstance(fields := values.get(LABELS), dict) and isinstance(fields.get("id"), str | int):
        check.json_id = str(fields["id"])
    arrays = dict(_arrays(values))
    check.forms = _forms(arrays)
    triples = {suffix: values[suffix] for suffix in _GEOMETRY if _is_triples(values.get(suffix))}
    for (suffix, name), array in arrays.items():
        if suffix not in triples:
            with check.noting(suffix):
                _require_finite(array, name)
    vertex_count = _vertex_count(values.get(VERTICES))
    if vertex_count is not None and FACES in values and FACES not in triples:
        with check.noting(FACES):
            _require_polygons_in_range(values[FACES], vertex_count)
    with check.noting(NORMALS):
        _require_a_normal_each(values)
    for suffix, value in values.items():
        if (
            extension_of(suffix) == "npz"
            and _is_triples(value.get("vertices"))
            and _is_triples(value.get("faces"))
        ):
            with check.noting(suffix):
                as_faces(value["faces"], len(value["vertices"]))
    if triples:
        _check_geometry(check, triples, vertex_count, measure)
    return check


def _decoded(suffix: str, file: Buffer) -> Any:
    extension = extension_of(suffix)
    if extension == "gz":
        inner, file = gunzipped(suffix, file)
        try:
            return None if extension_of(inner) == "gz" else _decoded(inner, file)
        except DataError as error:
            raise DataError(replace(finding, member=suffix) for finding in error.findings) from None
    if extension in OTHER_IMAGES:
        return _other_image(extension, file)
    if extension in MESH_FILES:
        return _mesh_file(extension, file)
    if extension not in PICKLES:
        return decode_member(suffix, file, images="pil")
    # A pickle ends with a full stop, and PyTorch's zip files with their directory.
    is_cut_zip = file[:2] == b"PK" and not zipfile.is_zipfile(io.BytesIO(file))
    is_cut_pickle = extension in ("pkl", "pickle") and file[:1] == b"\x80" and file[-1:] != b"."
    if not file or is_cut_zip or is_cut_pickle:
        raise UNDECODABLE.error("the pickle is cut short")
    return None


def _other_image(extension: str, file: Buffer) -> Any:
    try:
        return decode_member("png", file, images="pil")
    except DataError as error:
        causes = ((f, f.cause.replace("as png", f"as {extension}", 1)) for f in error.findings)
        raise DataError(replace(f, cause=cause, member=None) for f, cause in causes) from None


def _mesh_file(extension: str, file: Buffer) -> None:
    """A feature that we do not read, such as Draco, is no fault of the file."""
    from shardwright.codecs.meshes import read_mesh
    from shardwright.codecs.meshes.mesh import DAMAGED_MESH, NO_GEOMETRY

    try:
        read_mesh(bytes(file), extension)
    except DataError as error:
        if error.findings[0].code in (
            c.name for c in (DAMAGED_MESH, NO_GEOMETRY, INDEX_OUT_OF_RANGE, NOT_FINITE)
        ):
            raise


def _require_a_normal_each(values: Mapping[str, Any]) -> None:
    counts = {suffix: len(values[suffix]) for suffix in _GEOMETRY if np.ndim(values.get(suffix, 0)) == 2}
    normals = values.get(NORMALS)
    if counts and _is_triples(normals) and len(normals) not in (0, *counts.values()):
        held = ", ".join(f"{suffix} has {count:,}" for suffix, count in counts.items())
        remedy = "Store one normal for each point, vertex or face."
        raise WRONG_SHAPE.error(f"it has {counted(len(normals), 'row')}, and {held}", remedy=remedy)


def _arrays(values: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], NDArray[Any]]]:
    for suffix, value in values.items():
        if isinstance(value, np.ndarray):
            yield (suffix, ""), value
        elif extension_of(suffix) == "npz":
            yield from (((suffix, name), array) for name, array in value.items())


def _forms(arrays: Mapping[tuple[str, str], NDArray[Any]]) -> tuple[Form, ...]:
    counts = [arrays[suffix, ""].shape[:1] for suffix in (*_GEOMETRY, NORMALS) if (suffix, "") in arrays]
    forms = []
    for (suffix, name), array in arrays.items():
        # `np.array([])` says "none of these", and nothing of dtype or columns.
        if array.shape == (0,):
            forms.append(Form(suffix, name, None, (0,)))
        else:
            is_free = array.ndim and array.shape[:1] in counts
            shape = (None, *array.shape[1:]) if is_free else array.shape
            forms.append(Form(suffix, name, _dtype_name(array.dtype), shape))
    return tuple(forms)


@lru_cache(maxsize=256)
def _dtype_name(dtype: np.dtype[Any]) -> str:
    """The width of a text dtype follows the longest value, so it is left out."""
    return {"U": "str", "S": "bytes"}.get(dtype.kind) or str(dtype)


def _is_triples(value: Any) -> TypeGuard[NDArray[Any]]:
    """Other layouts, such as quads or coloured points, are held only to agree with the other samples."""
    return isinstance(value, np.ndarray) and (value.shape[1:] == (3,) or value.shape == (0,))


def _require_finite(array: NDArray[Any], name: str) -> None:
    if array.dtype.kind not in "fc" or (finite := np.isfinite(array)).all():
        return
    first = [int(index) for index in np.unravel_index(finite.argmin(), array.shape)]
    values = counted(finite.size - int(finite.sum()), "value")
    where = f", the first at {first}" if first else ""
    raise NOT_FINITE.error(f"{name or 'it'} has NaN or infinity in {values}{where}")


def _vertex_count(vertices: NDArray[Any] | None) -> int | None:
    """Vertices may have further columns, such as colours. Three long rows are transposed ones."""
    if vertices is None or _is_triples(vertices):
        return None if vertices is None else len(vertices)
    return len(vertices) if vertices.ndim == 2 and len(vertices) != 3 else None


def _require_polygons_in_range(faces: NDArray[Any], vertex_count: int) -> None:
    """Rows of more than three corners, which may be padded with -1."""
    is_polygons = faces.dtype.kind in "iu" and faces.size and faces.ndim == 2 and faces.shape[1] > 3
    if not is_polygons:
        return
    for index in (int(faces.min()), int(faces.max())):
        if not -1 <= index < vertex_count:
            count = counted(vertex_count, "vertex", "vertices")
            raise INDEX_OUT_OF_RANGE.error(
                f"the faces hold the index {index}, which is out of range for {count}"
            )


def _check_geometry(
    check: SampleCheck, triples: Mapping[str, NDArray[Any]], vertex_count: int | None, measure: bool
) -> None:
    sound: dict[str, NDArray[Any]] = {}
    for suffix, array in triples.items():
        with check.noting(suffix):
            if suffix != FACES:
                sound[suffix] = as_coordinates(array, "points" if suffix == POINTS else "vertices")
            elif vertex_count is not None:
                sound[suffix] = as_faces(array, vertex_count)
    vertices, points = sound.get(VERTICES), sound.get(POINTS)
    faces = None if vertices is None else sound.get(FACES)
    is_labelled = any(check.labels.get(name) is not None for name in MEASURED_LABELS)
    with check.noting(FACES):
        check.geometry = describe(vertices, faces, points, topology=measure or is_labelled)
    for name in MEASURED_LABELS:
        if cause := label_disagreement(name, check.labels.get(name), check.geometry.get(name)):
            check.findings.append(LABEL_DISAGREES.finding(cause, member=LABELS))
    if vertices is not None and faces is not None and len(faces):
        check.digest = _digest(vertices, faces)
        if points is not None and len(points) and (off := off_mesh(vertices, faces, points, check.geometry)):
            check.findings.append(off)
    elif len(sound) == len(triples) and (cloud := [array for array in sound.values() if len(array)]):
        check.digest = _digest(cloud[0])


def _digest(*arrays: NDArray[Any]) -> int:
    digest = xxh3_128()
    for array in arrays:
        digest.update(array.data)
    return digest.intdigest()
