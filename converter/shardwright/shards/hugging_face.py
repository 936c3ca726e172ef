"""The features of a WebDataset, written down for Hugging Face's `load_dataset`.

Left to itself it takes them from five samples, and fails later if those have a null label or no faces.
"""

from __future__ import annotations

import json
from contextlib import suppress
from functools import reduce
from typing import Any

import pyarrow as pa

from shardwright.codecs.members import INTEGERS, extension_of
from shardwright.model.schema import LABELS, MemberSpec, Schema
from shardwright.shards.table import LABEL_PREFIX, RARE_LABELS, label_names, nested_value

FEATURES = ".huggingface.yaml"
FEATURES_MARK = b"# Written by shardwright. Remove this line to keep your own changes.\n"

_BY_EXTENSION = {"txt": "string", "cls": "int64", "png": "image", "jpg": "image", "jpeg": "image"}
_SCALARS = {bool: "bool", int: "int64", float: "float64", str: "string", type(None): "null"}
_CUT_OFF_WIDTHS = (255, 256)
"""Tables of the first release hold only a JSON's first 256 fields, so they may not describe all of it."""
_ROWS_AT_ONCE = 65_536
_TEXTS_PARSED_OF_THOSE = 500

_Feature = dict[str, Any]
_Type = Any
"""The name of a scalar type, a list of the one type of its items, or a dict of types."""


class _Unknown(Exception):
    """A wrong description would stop a load that works without one."""


def encode_features(schema: Schema, table: pa.Table) -> bytes | None:
    """None if the records do not tell the type of every member."""
    with suppress(_Unknown):
        features = [
            {"name": suffix} | _member(suffix, spec, schema, table) for suffix, spec in schema.items()
        ]
        features += [{"name": name, "dtype": "string"} for name in ("__key__", "__url__")]
        # JSON is YAML, but for escaped surrogates and characters that do not print.
        text = json.dumps({"dataset_info": {"features": features}}, indent=1, ensure_ascii=False)
        if schema and text.replace("\n", "").isprintable():
            return FEATURES_MARK + text.encode() + b"\n"
    return None


def _member(suffix: str, spec: MemberSpec, schema: Schema, table: pa.Table) -> _Feature:
    if suffix == LABELS:
        own_members = {name for name in schema if extension_of(name) in INTEGERS}
        return _labels(table, [name for name in label_names(table) if name not in own_members])
    if dtype := _BY_EXTENSION.get(extension_of(suffix)):
        return {"dtype": dtype}
    if not spec.shape or not (spec.dtype or "").startswith(("bool", "int", "uint", "float")):
        raise _Unknown
    feature: _Feature = {"dtype": spec.dtype}
    for _ in spec.shape:
        feature = _list_of(feature)
    return feature


def _labels(table: pa.Table, names: list[str]) -> _Feature:
    if RARE_LABELS in table.column_names or len(names) in _CUT_OFF_WIDTHS:
        raise _Unknown
    if not (names or _holds_only_the_id(table)):
        raise _Unknown
    fields = {"id": "string"} | {name: _label_type(table[LABEL_PREFIX + name]) for name in names}
    return _feature(fields)


def _holds_only_the_id(table: pa.Table) -> bool:
    """JSON that gives no labels may also be a list."""
    sizes = {member["suffix"]: member["size"] for member in table["members"][0].as_py()}
    return sizes.get(LABELS) == len(json.dumps({"id": table["id"][0].as_py()}))


def _label_type(column: pa.ChunkedArray) -> _Type:
    """The table holds lists and objects as JSON text."""
    if column.type != pa.string():
        return {"double": "float64"}.get(str(column.type), str(column.type))
    examples: list[str] = []
    for start in range(0, len(column), _ROWS_AT_ONCE):
        part = column.slice(start, _ROWS_AT_ONCE)
        texts = [text for text in dict.fromkeys(part.to_pylist()) if text is not None]
        nested = [text for text in texts if text[:1] in ("[", "{")]
        examples += nested[:: 1 + len(nested) // _TEXTS_PARSED_OF_THOSE]
        if len(nested) < len(texts):
            examples.append("plain text")
    return reduce(_common, (_type_of(nested_value(text)) for text in examples), "null")


def _type_of(value: Any) -> _Type:
    if isinstance(value, dict):
        return {name: _type_of(one) for name, one in value.items()}
    if isinstance(value, list):
        return [reduce(_common, map(_type_of, value), "null")]
    return _SCALARS[type(value)]


def _common(one: _Type, other: _Type) -> _Type:
    if one == other or "null" in (one, other):
        return other if one == "null" else one
    if isinstance(one, dict) and isinstance(other, dict):
        return {name: _common(one.get(name, "null"), other.get(name, "null")) for name in one | other}
    if isinstance(one, list) and isinstance(other, list):
        return [_common(one[0], other[0])]
    if (one, other) in (("int64", "float64"), ("float64", "int64")):
        return "float64"
    raise _Unknown


def _feature(kind: _Type) -> _Feature:
    if isinstance(kind, dict):
        return {"struct": [{"name": name} | _feature(one) for name, one in kind.items()]}
    return _list_of(_feature(kind[0])) if isinstance(kind, list) else {"dtype": kind}


def _list_of(item: _Feature) -> _Feature:
    return {"list": item.get("dtype") or item.get("struct") or item}
