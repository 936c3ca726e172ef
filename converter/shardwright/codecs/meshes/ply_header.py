"""The text at the start of a PLY file, which says what follows."""

from __future__ import annotations

import re
from typing import NamedTuple

from shardwright.codecs.meshes.mesh import DAMAGED_MESH, quoted

MAX_HEADER_BYTES = 1 << 20

_START = re.compile(rb"\s*ply[ \t]*(\r\n|\r|\n)", re.IGNORECASE)
_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\r|\n|\Z)", re.IGNORECASE)
_BYTE_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: code
    for code, names in {
        "i1": "char int8",
        "u1": "uchar uint8",
        "i2": "short int16",
        "u2": "ushort uint16",
        "i4": "int int32",
        "u4": "uint uint32",
        "i8": "int64",
        "u8": "uint64",
        "f2": "half float16",
        "f4": "float float32",
        "f8": "double float64",
    }.items()
    for name in names.split()
}


class Property(NamedTuple):
    name: str
    type: str
    """A NumPy type code without a byte order."""
    size_type: str | None = None
    """Set for a list: the type of the count before its items."""


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


class Header(NamedTuple):
    byte_order: str | None
    """None for text."""
    elements: list[Element]
    size: int


def parse_header(data: bytes) -> Header:
    start = _START.match(data)
    if not start:
        raise DAMAGED_MESH.error("the file does not start with `ply`")
    end = _END.search(data, 0, MAX_HEADER_BYTES)
    if not end:
        raise DAMAGED_MESH.error(f"there is no `end_header` in the first {MAX_HEADER_BYTES:,} bytes")
    encoding = None
    elements: list[Element] = []
    for line in data[start.end() : end.start()].splitlines():
        match line.decode("ascii", "replace").lower().split():
            case ["format", name, *_] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, rows] if rows.isdigit() and len(rows) < 19:
                elements.append(Element(name, int(rows), []))
            case ["property", type_, name] if elements and type_ in _TYPES:
                elements[-1].properties.append(Property(name, _TYPES[type_]))
            case ["property", "list", size, type_, name] if elements and _is_count(size) and type_ in _TYPES:
                elements[-1].properties.append(Property(name, _TYPES[type_], _TYPES[size]))
            case ["format" | "element" | "property", *_]:
                raise DAMAGED_MESH.error(f"the header line {quoted(line)} cannot be read")
    if encoding is None:
        raise DAMAGED_MESH.error("the header has no `format` line")
    # Where lines end in CR alone, a line feed after the header is the first byte of the data.
    return Header(_BYTE_ORDERS[encoding], elements, end.end() - (start[1] == b"\r" and end[1] == b"\r\n"))


def _is_count(type_: str) -> bool:
    return _TYPES.get(type_, "f")[0] in "iu"
