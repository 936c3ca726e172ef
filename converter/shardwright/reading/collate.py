"""Samples whose arrays differ in length, as one batch: padded with masks, or packed with offsets."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.model.findings import UsageError
from shardwright.model.inference import ArrayType, dtype_name, infer_member
from shardwright.model.schema import MemberSpec, Schema
from shardwright.reading.decoding import KEY

Batch = dict[str, Any]

_Arrays = list[NDArray[Any]]
_Join = Callable[[dict[str, _Arrays]], Batch]

_MAPPINGS = (dict, Mapping)  # The first is the quick test.


def collate_padded(
    samples: Sequence[Mapping[str, Any]],
    *,
    fill: float = 0,
    label_fill: int | None = None,
    schema: Schema | None = None,
) -> Batch:
    """Stack each array, padded along its first axis. `<name>.mask` is True for the rows that are real.

    `label_fill`, such as -1, pads in place of `fill` where an array has one integer a row and is no index.
    Numbers become arrays, dicts are collated field by field, and all else becomes a list.
    """
    return _collated(
        samples, _names(samples), partial(_padded, fill=fill, label_fill=label_fill, schema=schema)
    )


def collate_packed(samples: Sequence[Mapping[str, Any]], *, schema: Schema | None = None) -> Batch:
    """Join each array along its first axis. Sample `i` has the rows `<name>.offsets[i : i + 2]` spans.

    Faces, and all else that the dataset's `schema` calls an index, are renumbered to index the joined rows.
    Other values are as in `collate_padded`.
    """
    return _collated(samples, _names(samples), partial(_packed, schema=schema))


def with_schema(collate: Callable[..., Any], schema: Schema) -> Callable[..., Any]:
    """One of the two functions above with this schema, unless it has one. Any other function as it is."""
    function, given = (collate.func, collate.keywords) if isinstance(collate, partial) else (collate, {})
    is_ours = function in (collate_padded, collate_packed)
    return partial(collate, schema=schema) if is_ours and "schema" not in given else collate


def _spec(field: str, fields: dict[str, _Arrays], schema: Schema | None) -> MemberSpec:
    """What a transform has added, or nobody has described, is inferred."""
    if schema and field in schema:
        return schema[field]
    types = {str(name): ArrayType(dtype_name(one[0].dtype), one[0].shape) for name, one in fields.items()}
    return infer_member(str(field), types)


def _names(samples: Sequence[Mapping[str, Any]]) -> list[str]:
    if isinstance(samples, Mapping) or not all(isinstance(sample, Mapping) for sample in samples):
        raise UsageError("Collation takes a list of samples, each of them a dict.")
    return [str(sample.get(KEY, f"sample {number}")) for number, sample in enumerate(samples)]


def _collated(samples: Sequence[Mapping[str, Any]], names: list[str], join: _Join) -> Batch:
    batch: Batch = {}
    arrays: dict[str, _Arrays] = {}
    for field in dict.fromkeys(field for sample in samples for field in sample):
        values = [sample.get(field) for sample in samples]
        present = [value for value in values if value is not None]
        if present and all(isinstance(value, _MAPPINGS) for value in present):
            batch[field] = _collated([value or {} for value in values], names, join)
        elif present and all(getattr(value, "ndim", 0) for value in present):
            arrays[field] = _alike(field, values, names)
        else:
            batch[field] = _numbers_or_list(values)
    joined = join(arrays)
    if clashes := joined.keys() & batch.keys():
        raise _clash(min(clashes))
    return batch | joined


def _numbers_or_list(values: list[Any]) -> Any:
    if {*map(type, values)} in ({bool}, {float}):
        return np.array(values)
    if all(isinstance(value, int | float) or getattr(value, "ndim", None) == 0 for value in values):
        array = np.array(values)
        # NumPy would round an integer that is too large to a float.
        if array.dtype.kind in "biufc" and (array == np.array(values, object))[array == array].all():
            return array
    return values


def _alike(field: str, values: list[Any], names: list[str]) -> _Arrays:
    """The arrays, with an empty one for a sample that has none. They may differ in length alone."""
    arrays = {number: np.asarray(value) for number, value in enumerate(values) if value is not None}
    model = max(arrays, key=lambda number: len(arrays[number]) > 0)
    for number, array in arrays.items():
        if len(array) and array.shape[1:] != arrays[model].shape[1:]:
            raise UsageError(
                f"{field} has the shape {arrays[model].shape} in {names[model]} and {array.shape} in"
                f" {names[number]}. Only the first axis may differ: resize them in a transform."
            )
    empty = arrays[model][:0]
    return [array if len(array := arrays.get(number, empty)) else empty for number in range(len(values))]


def _common_dtype(arrays: _Arrays) -> np.dtype[Any]:
    dtypes = {array.dtype for array in arrays}
    common = np.result_type(*dtypes)
    # NumPy joins uint64 and a signed type as floats, which are no use as indices.
    is_widened = common.kind == "f" and all(dtype.kind in "iu" for dtype in dtypes)
    if is_widened and all(int(array.max(initial=0)) < 2**63 for array in arrays):
        return np.dtype(np.int64)
    return common


def _padded(fields: dict[str, _Arrays], fill: float, label_fill: int | None, schema: Schema | None) -> Batch:
    batch: Batch = {}
    for field, arrays in fields.items():
        lengths = np.array([len(array) for array in arrays])
        dtype, longest = _common_dtype(arrays), lengths.max()
        # A fill such as NaN is meant for coordinates, and would turn into nonsense as an index.
        filler: Any = fill if _holds(dtype, fill) else np.zeros((), dtype)
        if label_fill is not None and _holds_labels(field, fields, schema):
            filler = np.array(
                label_fill, dtype if _holds(dtype, label_fill) else np.min_scalar_type(label_fill)
            )
            dtype = _common_dtype([*arrays, filler])
        shape = (len(arrays), longest, *arrays[0].shape[1:])
        mask = np.ones(shape[:2], bool)
        if lengths.min() == longest:
            batch[field] = np.concatenate(arrays, dtype=dtype, casting="unsafe").reshape(shape)
        else:
            batch[field] = np.empty(shape, dtype)
            for row, flags, array in zip(batch[field], mask, arrays, strict=True):
                row[: len(array)], row[len(array) :], flags[len(array) :] = array, filler, False
        batch[_beside(field, "mask", fields)] = mask
    return batch


def _holds_labels(field: str, fields: dict[str, _Arrays], schema: Schema | None) -> bool:
    first = fields[field][0]
    return (
        first.dtype.kind in "iu"
        and first.shape[1:] in ((), (1,))
        and not _spec(field, fields, schema).indexes
    )


def _holds(dtype: np.dtype[Any], value: float) -> bool:
    if dtype.kind in "iu":
        return float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return dtype.kind in "fc"


def _packed(fields: dict[str, _Arrays], schema: Schema | None) -> Batch:
    offsets = {field: np.cumsum([0, *map(len, arrays)], dtype=np.int64) for field, arrays in fields.items()}
    batch: Batch = {}
    for field, arrays in fields.items():
        batch[field] = np.concatenate(arrays, dtype=_common_dtype(arrays))
        if batch[field].dtype.kind in "iu" and (indexed := _spec(field, fields, schema).indexes) in fields:
            batch[field] = _renumbered(batch[field], offsets[field], offsets[indexed])
        batch[_beside(field, "offsets", fields)] = offsets[field]
    return batch


def _renumbered(faces: NDArray[Any], starts: NDArray[np.int64], shifts: NDArray[np.int64]) -> NDArray[Any]:
    narrow = np.can_cast(faces.dtype, np.int32) and shifts[-1] <= np.iinfo(np.int32).max
    faces = faces.astype(np.int32 if narrow else np.int64, copy=False)
    # Polygons of differing sizes are padded with -1.
    padding = faces < 0 if faces.min(initial=0) < 0 else None
    for start, end, shift in zip(starts.tolist(), starts[1:].tolist(), shifts.tolist(), strict=False):
        part = faces[start:end]
        np.add(part, shift, out=part, where=True if padding is None else ~padding[start:end])
    return faces


def _beside(field: str, role: str, fields: Mapping[str, object]) -> str:
    if (name := f"{field}.{role}") in fields:
        raise _clash(name)
    return name


def _clash(name: str) -> UsageError:
    return UsageError(f"The samples have a {name!r}, a name that collation needs. Rename it in a transform.")
