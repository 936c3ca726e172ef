"""Members as Python values and back, by the last extension of their suffix."""

from __future__ import annotations

import io
import json
import operator
import pickle
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.gunzip import gunzip
from shardwright.codecs.json_values import parse_json
from shardwright.codecs.npy import check_array_size, decode_npy, member_buffers, npy_header, parse_header
from shardwright.codecs.npz import Npz, encode_npz
from shardwright.model.findings import DataError, FindingKind, Severity, ShardwrightError, missing_extra
from shardwright.model.inference import ArrayType, dtype_name, types_of
from shardwright.model.sample import Member
from shardwright.storage import Buffer

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_IMAGE_PIXELS = 80_000_000
MAX_GUNZIPPED_BYTES = 2_000_000_000

IMAGE_FORMATS = {
    **dict.fromkeys(["jpg", "jpeg"], "JPEG"),
    "png": "PNG",
    **dict.fromkeys(["ppm", "pgm", "pbm", "pnm"], "PPM"),
}
TEXTS = frozenset({"txt", "text"})
INTEGERS = frozenset({"cls", "cls2"})
PICKLES = frozenset({"pt", "pth", "pkl", "pickle"})

UNDECODABLE = FindingKind(
    "undecodable-member",
    Severity.ERROR,
    "A member is not what its extension says.",
    "Mend the file and write the shard again. To get its bytes, read with `decode=False`.",
    skippable=True,
)
UNENCODABLE = FindingKind(
    "unencodable-member",
    Severity.ERROR,
    "A value cannot be stored under its suffix's extension.",
    "Give it a suffix that suits it, such as `x.npy` or `x.json`, or pass bytes.",
    skippable=True,
)
PICKLE_REFUSED = FindingKind(
    "pickle-refused",
    Severity.ERROR,
    "A member is a pickle. Loading it could run any code, so it is loaded only on request.",
    "If you trust its author, pass `allow_pickle=True`. Otherwise leave it out with `members=`.",
    skippable=True,
)
IMAGE_TOO_LARGE = FindingKind(
    "image-too-large",
    Severity.ERROR,
    f"An image has more than {MAX_IMAGE_PIXELS:,} pixels.",
    "Cut it into tiles, or read with a decoder of your own.",
    skippable=True,
)

_GZIP_START = b"\x1f\x8b"

# Scraped images often have the wrong extension. Formats for which Pillow runs a program are left out.
_FORMATS_TRIED = ("JPEG", "PNG", "PPM", "WEBP", "GIF", "BMP")

# Most .npy headers are version 1.0 and 128 bytes long. Parsing one is slow, so the results are cached.
_USUAL_NPY_HEADER, _USUAL_NPY_MARK = 128, b"\1\0\x76\0"
_parse_usual_header = lru_cache(maxsize=64)(parse_header)


@lru_cache(maxsize=256)
def extension_of(suffix: str) -> str:
    return suffix.rpartition(".")[2].lower()


def is_member_name(suffix: object) -> bool:
    """Whether this can be a member's suffix."""
    return isinstance(suffix, str) and suffix.isprintable() and bool(suffix) and not {"/", "\\"} & set(suffix)


def member_types(members: Mapping[str, Member]) -> dict[str, ArrayType | None]:
    """The dtype and shape of each array, whether it is decoded or still the bytes of its file."""
    types = types_of(members)
    for suffix, member in members.items():
        if not isinstance(member, np.ndarray) and suffix.endswith("npy"):
            with suppress(DataError):
                header = parse_header(member)
                types[suffix] = ArrayType(dtype_name(header.dtype), header.shape)
    return types


def decode_member(
    suffix: str, data: Buffer, *, images: Literal["array", "pil"] = "array", allow_pickle: bool = False
) -> Any:
    """The member's value, or its bytes where the extension has no decoder. Raises `DataError`.

    Arrays are writable. One from an .npy file is a view of `data` if that is writable.
    """
    extension = extension_of(suffix)
    try:
        if decode := _DECODERS.get(extension):
            return decode(data)
        if extension in IMAGE_FORMATS:
            return np.array(_image(data)) if images == "array" else _image(data)
        if extension not in PICKLES:
            return bytes(data)
        if not allow_pickle:
            raise PICKLE_REFUSED.error("it is a pickle, which is not loaded unless you ask")
        if extension in ("pt", "pth"):
            return _torch().load(io.BytesIO(data), weights_only=False)
        return pickle.loads(data)
    except DataError as error:
        raise error.located(member=suffix) from None
    except (ShardwrightError, MemoryError):
        raise
    except Exception as error:  # The decoding libraries share no error class.
        cause = f"it cannot be decoded as {extension}: {str(error)[:200] or type(error).__name__}"
        raise UNDECODABLE.error(cause, member=suffix) from error


def gunzipped(suffix: str, data: Buffer) -> tuple[str, Buffer]:
    """A `.gz` member's suffix without that ending, and the file inside it. Any other member as it is."""
    if extension_of(suffix) != "gz":
        return suffix, data
    try:
        return suffix[:-3], gunzip(data, MAX_GUNZIPPED_BYTES)
    except ValueError as error:
        raise UNDECODABLE.error(str(error), member=suffix) from None


def encode_member(suffix: str, value: Any) -> Member:
    """The inverse of `decode_member`. Bytes are taken as they are, and gzipped for `.gz` if need be.

    Raises `DataError`.
    """
    extension = extension_of(suffix)
    is_bytes = isinstance(value, bytes | bytearray | memoryview)
    if extension == "gz" and not (is_bytes and bytes(value[:2]) == _GZIP_START):
        return _gzipped(member_buffers(encode_member(suffix[:-3], value)))
    if is_bytes:
        return bytes(value)
    try:
        if extension in IMAGE_FORMATS:
            return _encode_image(value, extension)
        return _ENCODERS.get(extension, _encode_text)(value)
    except DataError as error:
        raise error.located(member=suffix) from None
    except (ShardwrightError, MemoryError):
        raise
    except Exception as error:
        cause = f"a value of type {type(value).__name__} cannot be stored as {extension}: {str(error)[:200]}"
        raise UNENCODABLE.error(cause, member=suffix) from error


def _gzipped(buffers: list[Buffer]) -> bytes:
    """With zlib's header, which unlike that of `gzip.compress` holds no time."""
    return zlib.compress(b"".join(buffers), wbits=31)


def _usable(array: NDArray[Any]) -> NDArray[Any]:
    flags = array.flags
    return array if flags.writeable and flags.aligned else array.copy("K")


def _array(data: Buffer) -> NDArray[Any]:
    start = bytes(data[:_USUAL_NPY_HEADER])
    if start[6:10] != _USUAL_NPY_MARK:
        return _usable(decode_npy(data))
    shape, dtype, fortran_order, offset = _parse_usual_header(start, len(data))
    return _usable(np.ndarray(shape, dtype, data, offset, None, "F" if fortran_order else "C"))


def _arrays(data: Buffer) -> dict[str, NDArray[Any]]:
    archive = Npz(data)
    check_array_size(sum(archive.header(name).nbytes for name in archive.names))
    return {name: _usable(archive.array(name)) for name in archive.names}


def _unpack(data: Buffer) -> Any:
    import msgpack

    return msgpack.unpackb(data, strict_map_key=False)


def _image(data: Buffer) -> Image:
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS_TRIED)
    except Image.DecompressionBombError:
        raise IMAGE_TOO_LARGE.error(f"the image has more than {MAX_IMAGE_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise ValueError(f"no image begins with {bytes(data[:16])!r}") from None
    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise IMAGE_TOO_LARGE.error(f"the image is {image.width:,} by {image.height:,} pixels")
    image.load()
    return image


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        raise missing_extra("A .pt or .pth member", "torch") from None
    return torch


def _encode_text(value: Any) -> bytes:
    if not isinstance(value, str):
        raise TypeError("it is neither text nor bytes")
    return value.encode()


def _encode_array(value: Any) -> NDArray[Any]:
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise TypeError("its mask would be lost: store `.filled()` and `.mask` as two members")
    array = np.asarray(value, order="C")
    npy_header(array)  # Raises for arrays that would need a pickle.
    check_array_size(array.nbytes)
    return array


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def _pack(value: Any) -> bytes:
    import msgpack

    return bytes(msgpack.packb(value, default=_plain))


def _encode_image(value: Any, extension: str) -> bytes:
    from PIL import Image

    if not isinstance(value, Image.Image):
        pixels = np.asarray(value)
        if pixels.dtype not in (np.bool_, np.uint8, np.uint16):
            raise TypeError(f"pixels are bool, uint8 or uint16, not {pixels.dtype}")
        value = Image.fromarray(pixels)
    output = io.BytesIO()
    value.save(output, IMAGE_FORMATS[extension], quality=95)
    return output.getvalue()


def _encode_torch(value: Any) -> bytes:
    output = io.BytesIO()
    _torch().save(value, output)
    return output.getvalue()


_DECODERS: dict[str, Callable[[Buffer], Any]] = {
    **dict.fromkeys(TEXTS, lambda data: str(data, "utf-8")),
    **dict.fromkeys(INTEGERS, lambda data: int(str(data, "utf-8"))),
    "json": parse_json,
    "npy": _array,
    "npz": _arrays,
    "mp": _unpack,
}
_ENCODERS: dict[str, Callable[[Any], Member]] = {
    **dict.fromkeys(INTEGERS, lambda value: b"%d" % operator.index(value)),
    "json": lambda value: json.dumps(value, default=_plain).encode(),
    "npy": _encode_array,
    "npz": lambda value: encode_npz({name: _encode_array(array) for name, array in value.items()}),
    "mp": _pack,
    **dict.fromkeys(["pt", "pth"], _encode_torch),
    **dict.fromkeys(["pkl", "pickle"], lambda value: pickle.dumps(value, protocol=5)),
}
