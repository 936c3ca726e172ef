"""Arrow arrays from Python values. `pyarrow.array` would import pandas, which costs a third of a second."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

_NUMBERS = {pa.int32(): "i4", pa.int64(): "i8", pa.uint64(): "u8", pa.float64(): "f8"}


def plain_array(values: Sequence[Any], type_: pa.DataType) -> pa.Array:
    """Text, booleans or numbers, with None for null."""
    if type_ == pa.null():
        return pa.nulls(len(values))
    if type_ == pa.string():
        texts = [valid_utf8(value or "") for value in values]
        buffers = [np.array([0, *accumulate(map(len, texts))], "i4"), b"".join(texts)]
    elif type_ == pa.bool_():
        buffers = [_bits(values)]
    else:
        buffers = [np.array([0 if value is None else value for value in values], _NUMBERS[type_])]
    valid = _bits([value is not None for value in values])
    return pa.Array.from_buffers(type_, len(values), list(map(pa.py_buffer, [valid, *buffers])))


def as_numpy(column: pa.ChunkedArray) -> np.typing.NDArray[Any]:
    """A column of numbers without nulls. Its own `to_numpy` would import pandas."""
    dtype = np.dtype(_NUMBERS[column.type])
    chunks = (chunk for chunk in column.chunks if len(chunk))
    views = (np.frombuffer(c.buffers()[1], dtype, len(c), c.offset * dtype.itemsize) for c in chunks)
    return np.concatenate([np.zeros(0, dtype), *views])


def as_floats(column: pa.ChunkedArray) -> np.typing.NDArray[np.float64]:
    """The same for a column of floats, with NaN for null."""
    whole = column.combine_chunks()
    values = as_numpy(pa.chunked_array([whole]))
    if whole.null_count:
        bits = np.unpackbits(np.frombuffer(whole.buffers()[0], np.uint8), bitorder="little")
        values[bits[whole.offset :][: len(whole)] == 0] = np.nan
    return values


def valid_utf8(text: str) -> bytes:
    """Lone surrogates, which file names and JSON can hold and Arrow cannot, are spelled out."""
    return text.encode(errors="backslashreplace")


def _bits(flags: Sequence[Any]) -> bytes:
    return np.packbits(np.array(flags, bool), bitorder="little").tobytes()
