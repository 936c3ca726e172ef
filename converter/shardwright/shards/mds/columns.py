"""Which column holds each member: the most natural one that gives back the member's name and bytes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from shardwright.codecs.json_values import parse_json
from shardwright.codecs.npy import header_for, parse_header
from shardwright.model.findings import DataError
from shardwright.model.sample import Member
from shardwright.shards.mds.encodings import (
    ABSENT_COLUMN,
    DTYPE_CODES,
    KEY_COLUMN,
    extensions_of,
    shape_prefix,
    suffix_for,
)
from shardwright.shards.mds.index import Column
from shardwright.storage import Buffer

_INTEGER = re.compile(rb"0|-?[1-9]\d{0,17}")
_IMAGE_MAGIC = {"jpeg": b"\xff\xd8\xff", "png": b"\x89PNG\r\n\x1a\n"}


class Framing(NamedTuple):
    """One way to store a member: `prefix`, then the member's file from byte `skip` on."""

    prefix: bytes = b""
    skip: int = 0


def forms_of(suffix: str, member: Member) -> dict[str, Framing]:
    """The encodings that can hold this member, best first. The last is always `bytes`."""
    extension = suffix.rpartition(".")[2]
    if isinstance(member, np.ndarray):
        forms = array_forms(member.shape, member.dtype) if extension == "npy" else {}
    else:
        forms = _file_forms(extension, member)
    return forms | {"bytes": Framing()}


def array_forms(shape: tuple[int, ...], dtype: np.dtype[Any]) -> dict[str, Framing]:
    if dtype not in DTYPE_CODES:
        return {}
    skip = len(header_for(shape, dtype))
    if not shape:
        return {dtype.name: Framing(b"", skip)}
    dimensions = shape_prefix(shape)
    return {
        f"ndarray:{dtype.name}": Framing(dimensions, skip),
        "ndarray": Framing(bytes([DTYPE_CODES[dtype]]) + dimensions, skip),
    }


def placeholder(encoding: str) -> bytes | None:
    """What stands in for a member that a sample lacks, and that Mosaic's reader can still decode."""
    if encoding.startswith("ndarray"):
        return (b"\x08" if encoding == "ndarray" else b"") + shape_prefix((0,))
    if encoding in _IMAGE_MAGIC:
        return None
    return b"null" if encoding == "json" else bytes(fixed_size(encoding) or 0)


def fixed_size(encoding: str) -> int | None:
    if encoding == "int":
        return 8
    return next((dtype.itemsize for dtype in DTYPE_CODES if dtype.name == encoding), None)


def name_columns(encodings: Mapping[str, str]) -> dict[str, Column]:
    """The column of each suffix. It drops the extension where the encoding says it, and no name clashes."""
    short = {
        suffix: stem
        for suffix, encoding in encodings.items()
        if suffix_for(stem := suffix.rpartition(".")[0], encoding) == suffix and stem
    }
    uses = Counter([*short.values(), *encodings, KEY_COLUMN, ABSENT_COLUMN])
    return {
        suffix: Column(
            short[suffix] if uses[short.get(suffix, "")] == 1 else suffix, encoding, fixed_size(encoding)
        )
        for suffix, encoding in encodings.items()
    }


def common_encoding(forms: Sequence[Mapping[str, Framing]], *, in_every_sample: bool) -> str:
    """The best encoding for all the members of one suffix."""
    return next(
        encoding
        for encoding in forms[0]
        if all(encoding in others for others in forms)
        and (in_every_sample or placeholder(encoding) is not None)
    )


def _file_forms(extension: str, data: Buffer) -> dict[str, Framing]:
    with suppress(DataError, UnicodeDecodeError):
        if extension == "npy":
            shape, dtype, _, offset = parse_header(data)
            # A header with other spacing, or Fortran order, could not be rebuilt byte for byte.
            return array_forms(shape, dtype) if data[:offset] == header_for(shape, dtype) else {}
        if extension == "json":
            parse_json(str(data, "utf-8"))
            return {"json": Framing()}
        if extension in extensions_of("str"):
            str(data, "utf-8")
            return {"str": Framing()}
    if extension in extensions_of("int") and _INTEGER.fullmatch(data):
        return {"int": Framing(int(bytes(data)).to_bytes(8, "little", signed=True), len(data))}
    return {
        encoding: Framing()
        for encoding, magic in _IMAGE_MAGIC.items()
        if extension in extensions_of(encoding) and data[: len(magic)] == magic
    }
