"""Where a stored sample lies, and what its table already knows of it."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from shardwright.model.sample import SOURCE_ID, MemberRecord
from shardwright.reading.refs import ShardRef
from shardwright.shards.manifest import RECORDS
from shardwright.shards.table import GEOMETRY_TYPES
from shardwright.storage import Location

_GEOMETRY = struct.Struct(f"{len(GEOMETRY_TYPES)}d")
_KINDS = [
    bool if kind == pa.bool_() else int if kind == pa.int64() else float for kind in GEOMETRY_TYPES.values()
]
_PLACE = struct.Struct("=qqQ?")


class Address(NamedTuple):
    """Numbers are packed, because the client holds one of these for every sample."""

    shard: ShardRef
    key: str
    suffixes: tuple[str, ...]
    packed_places: bytes
    packed_geometry: bytes | None
    table_labels: Mapping[str, Any] | None = None
    """Set where the sample was written without its JSON, so that only the table has its labels."""
    new_labels: Mapping[str, Any] | None = None
    columns: Mapping[str, Any] | None = None
    """What steps added to its row."""

    @property
    def source_id(self) -> str | None:
        return self.columns.get(SOURCE_ID) if self.columns else None

    @property
    def members(self) -> list[MemberRecord]:
        places = zip(self.suffixes, _PLACE.iter_unpack(self.packed_places), strict=True)
        return [
            MemberRecord(name, at, size, xxh3 if known else None) for name, (at, size, xxh3, known) in places
        ]

    @property
    def geometry(self) -> dict[str, Any] | None:
        if self.packed_geometry is None:
            return None
        values = zip(GEOMETRY_TYPES, _KINDS, _GEOMETRY.unpack(self.packed_geometry), strict=True)
        return {name: kind(value) for name, kind, value in values if not math.isnan(value)}

    @property
    def file(self) -> Location | None:
        """The shard to name in a finding. A temporary one of ours would mean nothing to the user."""
        return None if self.shard.name.startswith(RECORDS) else self.shard.location


def pack_places(members: Iterable[Mapping[str, Any]]) -> bytes:
    return b"".join(
        _PLACE.pack(m["offset"], m["size"], m["xxh3"] or 0, m["xxh3"] is not None) for m in members
    )


def pack_geometry(values: Iterable[float | None]) -> bytes:
    return _GEOMETRY.pack(*(math.nan if value is None else value for value in values))
