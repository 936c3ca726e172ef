"""The number that stands for a missing value in an array, as xarray and the CF conventions record it."""

from __future__ import annotations

import base64
import math
import struct
from contextlib import suppress
from typing import Any

import zarr

_FILL = "_FillValue"


def missing_marker(array: zarr.Array[Any]) -> float | None:
    """The value that marks missing data. None if there is none, or if it is NaN."""
    marker: Any = array.attrs.get(_FILL, array.attrs.get("missing_value", _marker_of_v2(array)))
    if isinstance(marker, str):
        with suppress(ValueError, struct.error):
            (marker,) = struct.unpack("<d", base64.b64decode(marker))
    return marker if isinstance(marker, int | float) and not math.isnan(marker) else None


def attributes_in_v3(array: zarr.Array[Any]) -> dict[str, Any]:
    """In Zarr 3 the marker is an attribute, and a float is given as its encoded bytes."""
    attributes, marker = dict(array.attrs), _marker_of_v2(array)
    if marker is not None and not math.isnan(marker):
        is_float = array.dtype.kind == "f"
        attributes[_FILL] = base64.b64encode(struct.pack("<d", marker)).decode() if is_float else marker
    return attributes


def _marker_of_v2(array: zarr.Array[Any]) -> float | None:
    """In Zarr 2 xarray uses the fill value. Zero is Zarr's own default, and marks nothing."""
    is_xarrays = array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in array.attrs
    if not is_xarrays or array.dtype.kind not in "fiu" or not array.fill_value:
        return None
    return float(array.fill_value) if array.dtype.kind == "f" else int(array.fill_value)
