"""A member of any dataset, decoded as far as it is safe and quick."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.extensions import OTHER_IMAGES, READABLE_SHAPES
from shardwright.codecs.members import IMAGE_FORMATS, PICKLES, decode_member, extension_of
from shardwright.model.findings import DataError
from shardwright.model.schema import FACES, POINTS, VERTICES, Schema
from shardwright.reading.arrays import SampleArrays

if TYPE_CHECKING:
    from PIL.Image import Image

Array = NDArray[Any]

_CLOUD_WORDS = ("pcd", "point", "cloud", "xyz", "vert", "pos", "coord", "lidar")

_LARGEST_PICTURE = (1024, 1024)
_SNIFFED_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class InspectedMember:
    suffix: str
    size: int | None
    status: str = ""
    """`missing`, `unexpected`, `damaged`, `too large`, or nothing."""
    kind: str = ""
    """What `value` is: `array`, `arrays` by name, `image` in RGB, `json`, `text`, `bytes` or nothing."""
    value: Any = field(default=None, repr=False)
    dtype: str = ""
    shape: tuple[int, ...] | None = None


def decoded(suffix: str, data: bytearray, *, strict: bool = False) -> InspectedMember:
    """Raises `DataError` if it is not what its extension says. No pickle is loaded.

    A mesh file that cannot be read may only use a feature that we lack. It is shown as bytes unless `strict`.
    """
    member, extension = InspectedMember(suffix, len(data)), extension_of(suffix)
    if extension in PICKLES:
        return replace(member, kind="bytes", value=data, dtype="pickle")
    if extension in IMAGE_FORMATS or extension in OTHER_IMAGES:
        # The decoder goes by an image's first bytes, whichever image extension it is given.
        return _picture(
            member, decode_member(suffix if extension in IMAGE_FORMATS else "png", data, images="pil")
        )
    if extension in READABLE_SHAPES:
        with nullcontext() if strict else suppress(DataError):
            return replace(member, kind="arrays", value=_mesh_arrays(data, extension), dtype=extension)
    value = decode_member(suffix, data)
    if isinstance(value, np.ndarray):
        return replace(member, kind="array", value=value, dtype=str(value.dtype), shape=value.shape)
    if isinstance(value, bytes):
        return undecoded(suffix, data)
    kind = "arrays" if extension == "npz" else "json" if extension in ("json", "mp") else "text"
    return replace(member, kind=kind, value=str(value) if kind == "text" else value)


def arrays_of(members: Iterable[InspectedMember], schema: Schema | None = None) -> SampleArrays:
    return SampleArrays({one.suffix: one.value for one in members if one.kind in ("array", "arrays")}, schema)


def undecoded(suffix: str, data: bytearray) -> InspectedMember:
    """As text if it looks like text."""
    text = data[:_SNIFFED_BYTES].decode(errors="replace")
    is_text = bool(text) and "\0" not in text and text.count("\ufffd") <= len(text) // 50
    return InspectedMember(suffix, len(data), "", *(("text", text) if is_text else ("bytes", data)))


def shapes_in(members: Sequence[InspectedMember]) -> tuple[tuple[Array, Array] | None, Array | None]:
    """The mesh and the cloud among a sample's arrays, under our names or under other people's."""
    arrays = {name: array for name, array in _arrays(members) if array.ndim == 2 and array.shape[1] >= 3}
    mesh = None
    for name, faces in arrays.items():
        vertices = arrays.get(name.replace("faces", "vertices")) if "faces" in name else None
        if vertices is not None and vertices.shape[1] == 3 and faces.dtype.kind in "iu" and len(faces):
            mesh = vertices, _triangles(faces)
            arrays = {other: array for other, array in arrays.items() if array is not vertices}
            break
    clouds = (
        array for name, array in arrays.items() if name == "npy/" or any(w in name for w in _CLOUD_WORDS)
    )
    return mesh, next(clouds, None)


def _arrays(members: Sequence[InspectedMember]) -> Iterator[tuple[str, Array]]:
    for member in sorted(members, key=lambda member: member.suffix not in (VERTICES, FACES, POINTS)):
        named = {"array": {"": member.value}, "arrays": member.value}.get(member.kind, {})
        for name, array in named.items():
            if array.dtype.kind in "iuf":
                yield f"{member.suffix}/{name}".lower(), array


def _triangles(faces: Array) -> Array:
    """Quads and larger polygons as fans."""
    fans = [faces[:, [0, corner, corner + 1]] for corner in range(1, min(faces.shape[1], 8) - 1)]
    return faces if len(fans) == 1 else np.concatenate(fans)


def _mesh_arrays(data: bytearray, extension: str) -> dict[str, Array]:
    from shardwright.codecs.meshes import ReadOptions, read_mesh

    mesh = read_mesh(bytes(data), extension)
    if len(mesh.faces):
        return {"vertices": mesh.vertices, "faces": mesh.faces}
    if mesh.left_out:  # Asked for at first, they would make a mesh's reader decode its textures.
        mesh = read_mesh(bytes(data), extension, ReadOptions(attributes="all"))
    return {"points": mesh.vertices, **mesh.attributes}


def _picture(member: InspectedMember, image: Image) -> InspectedMember:
    from PIL import Image

    member = replace(member, kind="image", dtype=image.mode, shape=image.size)
    if image.mode.startswith(("I", "F")):
        # Depth maps use a small part of their range, and would be all black or all white.
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        image = Image.fromarray(((levels - levels.min()) / (np.ptp(levels) or 1) * 255).astype(np.uint8))
    image = image.convert("RGB")
    image.thumbnail(_LARGEST_PICTURE)
    return replace(member, value=np.asarray(image))
