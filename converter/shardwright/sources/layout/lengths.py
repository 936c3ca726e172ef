"""Which arrays have a row for each point. One sample cannot tell, since lengths may agree by chance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from shardwright.codecs.npy import MAX_HEADER_BYTES, parse_header
from shardwright.codecs.npz import Npz
from shardwright.model.findings import DataError
from shardwright.sources.census import spread
from shardwright.sources.layout.parts import positions_among
from shardwright.sources.layout.patterns import CLOUD, Found
from shardwright.sources.layout.reader import array_name
from shardwright.sources.mesh_folder.formats import extension
from shardwright.storage import Location

_LOOKS = 8

_Shapes = dict[str, tuple[int, ...]]


def per_point_arrays(samples: Sequence[Found], root: Location) -> dict[str, bool]:
    """For each array in a few samples, whether it is as long as the cloud in at least half of them."""
    votes = defaultdict[str, list[bool]](list)
    for found in spread(samples, _LOOKS):
        # Reading the sample will say what is wrong with it.
        with suppress(DataError, OSError):
            shapes = _shapes(found, root)
            if points := shapes.pop(CLOUD, None):
                for name, shape in shapes.items():
                    votes[name].append(shape[:1] == points[:1])
    return {name: 2 * sum(own) >= len(own) for name, own in sorted(votes.items())}


def _shapes(found: Found, root: Location) -> _Shapes:
    """Of the arrays whose headers give them away, named as the reader names them."""
    shapes: _Shapes = {}
    for member, path in found.files:
        name, kind = member.removesuffix(".npy"), extension(path)
        if kind not in ("npy", "npz"):
            continue
        with (root / path).open() as file:
            if kind == "npy":
                shapes[name] = parse_header(file.read_at(0, MAX_HEADER_BYTES), file.size).shape
                continue
            npz = Npz(file)
            own = {inner: npz.header(inner).shape for inner in npz.names}
        if member != CLOUD:
            shapes |= {array_name(name, inner): shape for inner, shape in own.items()}
        elif (positions := positions_among(own) or "x") in own:
            points = own.pop(positions)
            shapes |= own | {CLOUD: points}
    return shapes
