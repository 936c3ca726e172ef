"""The checks that need one sample and nothing else."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from shardwright.checks.base import CheckList
from shardwright.checks.facts import ArrayKind
from shardwright.checks.shared.finite import not_finite
from shardwright.checks.shared.labels import MEASURED_LABELS
from shardwright.codecs.extensions import MESH_FILES, OTHER_IMAGES
from shardwright.codecs.members import PICKLES, UNDECODABLE, decode_member, extension_of, gunzipped
from shardwright.geometry.checks import (
    INDEX_OUT_OF_RANGE,
    NOT_FINITE,
    WRONG_SHAPE,
    as_faces,
    checked_shape,
    vertex_count,
)
from shardwright.geometry.describe import describe_shape
from shardwright.model.findings import DataError, Finding
from shardwright.model.inference import dtype_name
from shardwright.model.sample import Sample
from shardwright.model.schema import FACES, LABELS, NORMALS, SHAPE_MEMBERS, VERTICES, Schema
from shardwright.model.wording import counted
from shardwright.reading.rows import holds_labels, id_of, labels_of
from shardwright.storage import Buffer


@dataclass(slots=True)
class SampleCheck:
    findings: list[Finding] = field(default_factory=list)
    """They name the member. The caller knows the sample and the file."""
    labels: dict[str, Any] = field(default_factory=dict)
    geometry: dict[str, Any] = field(default_factory=dict)
    forms: tuple[ArrayKind, ...] = ()
    digest: int | None = None
    json_id: str | None = None

    @contextmanager
    def noting(self, member: str) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            self.findings += error.located(member=member).findings


def check_sample(
    key: str, data: Mapping[str, Buffer], *, measure: bool = False, schema: Schema | None = None
) -> SampleCheck:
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
    for (suffix, name), array in arrays.items():
        check.findings += not_finite(array, suffix, name) if name else ()
    if (count := vertex_count(values.get(VERTICES))) is not None and FACES in values:
        with check.noting(FACES):
            _require_polygons_in_range(values[FACES], count)
    with check.noting(NORMALS):
        _require_a_normal_each(values)
    for suffix, value in values.items():
        if extension_of(suffix) == "npz" and all(
            _is_triples(value.get(name)) for name in ("vertices", "faces")
        ):
            with check.noting(suffix):
                as_faces(value["faces"], len(value["vertices"]))
    triples = {suffix: values[suffix] for suffix in SHAPE_MEMBERS if _is_triples(values.get(suffix))}
    sound = _check_shape(check, triples, count, measure) if triples else {}
    # The shared checks may rely on the shape, so they do not see unsound parts of it.
    members = {suffix: arrays.get((suffix, ""), data[suffix]) for suffix in values if suffix not in triples}
    sample = Sample(id_of(key), key, members | sound, check.labels, check.geometry, schema or Schema())
    check.findings += CheckList.for_validate().of_sample(sample)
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
    counts = {suffix: len(values[suffix]) for suffix in SHAPE_MEMBERS if np.ndim(values.get(suffix, 0)) == 2}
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


def _forms(arrays: Mapping[tuple[str, str], NDArray[Any]]) -> tuple[ArrayKind, ...]:
    counts = [arrays[suffix, ""].shape[:1] for suffix in (*SHAPE_MEMBERS, NORMALS) if (suffix, "") in arrays]
    forms = []
    for (suffix, name), array in arrays.items():
        # `np.array([])` says "none of these", and nothing of dtype or columns.
        if array.shape == (0,):
            forms.append(ArrayKind(suffix, name, None, (0,)))
        else:
            is_free = array.ndim and array.shape[:1] in counts
            shape = (None, *array.shape[1:]) if is_free else array.shape
            forms.append(ArrayKind(suffix, name, dtype_name(array.dtype), shape))
    return tuple(forms)


def _is_triples(value: Any) -> TypeGuard[NDArray[Any]]:
    """Other layouts, such as quads or coloured points, are held only to agree with the other samples."""
    return isinstance(value, np.ndarray) and (value.shape[1:] == (3,) or value.shape == (0,))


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


def _check_shape(
    check: SampleCheck, triples: Mapping[str, NDArray[Any]], count: int | None, measure: bool
) -> dict[str, NDArray[Any]]:
    """Returns those of the vertices, faces and points that are sound."""
    sound, findings = checked_shape(triples)
    check.findings += findings
    if FACES in triples and VERTICES not in triples and count is not None:
        with check.noting(FACES):
            as_faces(triples[FACES], count)
    is_labelled = any(check.labels.get(name) is not None for name in MEASURED_LABELS)
    with check.noting(FACES):
        check.geometry = describe_shape(sound, topology=measure or is_labelled)
    if VERTICES in sound and len(sound.get(FACES, ())):
        check.digest = _digest(sound[VERTICES], sound[FACES])
    elif len(sound) == len(triples) and (cloud := [array for array in sound.values() if len(array)]):
        check.digest = _digest(cloud[0])
    return sound


def _digest(*arrays: NDArray[Any]) -> int:
    digest = xxh3_128()
    for array in arrays:
        digest.update(array.data)
    return digest.intdigest()
