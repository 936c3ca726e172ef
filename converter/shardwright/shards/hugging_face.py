"""The features of a WebDataset, written down for Hugging Face's `load_dataset`.

Left to itself it takes them from five samples, and fails later if those have a null label or no faces.
"""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.codecs.members import extension_of
from shardwright.model.schema import LABELS, MemberSpec, Schema
from shardwright.shards.table import LABEL_PREFIX, RARE_LABELS, label_names, nested_value

FEATURES = ".huggingface.yaml"
FEATURES_MARK = b"# Written by shardwright. Remove this line to keep your own changes.\n"

_BY_EXTENSION = {"txt": "string", "cls": "int64", "png": "image", "jpg": "image", "jpeg": "image"}
_NAMES = {"double": "float64"}
_TEXTS_LOOKED_AT = 2000

_Feature = dict[str, Any]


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
        return _labels(table, [name for name in label_names(table) if name not in schema])
    if dtype := _BY_EXTENSION.get(extension_of(suffix)):
        return {"dtype": dtype}
    if not spec.shape or not (spec.dtype or "").startswith(("bool", "int", "uint", "float")):
        raise _Unknown
    feature: _Feature = {"dtype": spec.dtype}
    for _ in spec.shape:
        feature = _list_of(feature)
    return feature


def _labels(table: pa.Table, names: list[str]) -> _Feature:
    if RARE_LABELS in table.column_names or not (names or _holds_only_the_id(table)):
        raise _Unknown
    fields = {"id": pa.string()} | {name: _label_type(table[LABEL_PREFIX + name]) for name in names}
    return _feature(pa.struct(fields))


def _holds_only_the_id(table: pa.Table) -> bool:
    """JSON that gives no labels may also be a list."""
    sizes = {member["suffix"]: member["size"] for member in table["members"][0].as_py()}
    return sizes.get(LABELS) == len(json.dumps({"id": table["id"][0].as_py()}))


def _label_type(column: pa.ChunkedArray) -> pa.DataType:
    """The table holds lists and objects as JSON text."""
    if column.type != pa.string() or not pc.any(pc.match_substring_regex(column, r"^[\[{]")).as_py():
        return column.type
    texts = pc.unique(column)
    values = map(nested_value, texts[:: -(-len(texts) // _TEXTS_LOOKED_AT)].to_pylist())
    try:
        return pa.array(list(values)).type
    except (pa.ArrowException, OverflowError, UnicodeError):
        raise _Unknown from None


def _feature(kind: pa.DataType) -> _Feature:
    if pa.types.is_struct(kind):
        return {"struct": [{"name": field.name} | _feature(field.type) for field in kind]}
    if pa.types.is_list(kind):
        return _list_of(_feature(kind.value_type))
    return {"dtype": _NAMES.get(str(kind), str(kind))}


def _list_of(item: _Feature) -> _Feature:
    return {"list": item.get("dtype") or item.get("struct") or item}
