"""A member of any dataset, decoded as far as it is safe and quick."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.extensions import OTHER_IMAGES, READABLE_SHAPES
from shardwright.codecs.members import IMAGE_FORMATS, PICKLES, decode_member, extension_of
from shardwright.model.findings import DataError
from shardwright.model.schema import Schema
from shardwright.reading.arrays import SampleArrays

if TYPE_CHECKING:
    from PIL.Image import Image

Array = NDArray[Any]
OpenFile = Callable[[str], bytes] | None
"""Gives the files that a mesh file refers to."""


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


def decoded(
    suffix: str, data: bytearray, open_file: OpenFile = None, *, strict: bool = False
) -> InspectedMember:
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
            return replace(
                member, kind="arrays", value=_mesh_arrays(data, extension, open_file), dtype=extension
            )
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


def _mesh_arrays(data: bytearray, extension: str, open_file: OpenFile) -> dict[str, Array]:
    from shardwright.codecs.meshes import ReadOptions, read_mesh

    mesh = read_mesh(bytes(data), extension, ReadOptions(open_file=open_file))
    if len(mesh.faces):
        return {"vertices": mesh.vertices, "faces": mesh.faces}
    if mesh.left_out:  # Only now, since asking a mesh for its attributes would decode its textures.
        mesh = read_mesh(bytes(data), extension, ReadOptions("all", open_file=open_file))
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
