"""NumPy's files, and the pickles of plain data."""

import io
import pickle
import warnings
from contextlib import suppress

import numpy as np

from fuzz.target import Target
from shardwright.codecs.npy import decode_npy, member_buffers
from shardwright.codecs.npz import Npz
from shardwright.codecs.plain_pickle import load_plain
from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.model.findings import DataError

ARRAYS = [np.eye(3, dtype="f4"), np.eye(3, dtype=">i2").T, np.zeros((0, 3)), np.zeros(2, "u1,(2,)f2,U1")]


def saved(save, *arrays):
    file = io.BytesIO()
    save(file, *arrays)
    return file.getvalue()


def npy(data, _):
    array = decode_npy(data)
    with warnings.catch_warnings(action="ignore"):
        try:
            theirs = np.load(io.BytesIO(data), max_header_size=len(data))
        except Exception:  # Other writers' spacing is read here, and not by NumPy.
            theirs = array
    assert (array.dtype, array.shape) == (theirs.dtype, theirs.shape)
    assert array.dtype.names or array.tobytes() == theirs.tobytes()
    member_buffers(array)
    with suppress(DataError):
        assert np.isfinite(as_coordinates(array, "points")).all()
        assert np.isin(as_faces(array, 2), [0, 1]).all()


def npz(data, _):
    archive = Npz(data)
    for name in archive.names:
        assert archive.header(name).shape == archive.array(name).shape


def plain_pickles():
    value = {"Car": [{"path": "a.bin", "box": np.ones(7, "f4"), "count": np.int64(3), "hard": (None, True)}]}
    return [pickle.dumps(value, protocol) for protocol in (2, 4, 5)]


TARGETS = [
    Target("npy", npy, lambda: [saved(np.save, array) for array in ARRAYS]),
    Target("npz", npz, lambda: [saved(save, *ARRAYS[:2]) for save in (np.savez, np.savez_compressed)]),
    Target("pickle", lambda data, _: load_plain(data), plain_pickles),
]
