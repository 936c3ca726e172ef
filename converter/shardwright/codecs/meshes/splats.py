"""Gaussian splats: PLY clouds whose points also have a size, a rotation, an opacity and harmonics."""

from __future__ import annotations

from itertools import count, takewhile

import numpy as np

from shardwright.codecs.attributes import Arrays

SCALE = "scale"
_VECTORS = ("f_dc", "f_rest", SCALE, "rot")
_MARKS = {"opacity", "scale_0", "scale_1", "rot_0", "rot_1", "rot_2", "rot_3"}


def are_splats(columns: Arrays) -> bool:
    return columns.keys() >= _MARKS


def with_vectors(columns: Arrays) -> Arrays:
    """`scale_0`, `scale_1` and `scale_2` as one array `scale`, and the other numbered columns likewise."""
    joined = dict(columns)
    for name in _VECTORS:
        parts = list(takewhile(columns.__contains__, (f"{name}_{number}" for number in count())))
        if parts and name not in columns:
            joined[name] = np.stack([joined.pop(part) for part in parts], axis=1)
    return joined
