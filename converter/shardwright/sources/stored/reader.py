"""Reads stored samples for a copy: every member as it is, held to its checksum."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from typing import Any

from shardwright.model.findings import DataError
from shardwright.model.sample import ORIGIN, Member, MemberSize, Sample
from shardwright.reading.rows import geometry_of, holds_labels, labels_of
from shardwright.shards.table import nested_value
from shardwright.sources.base import Entry, SampleReader
from shardwright.sources.stored.address import Address
from shardwright.sources.stored.new_labels import label_members
from shardwright.sources.stored.unpacking import open_shard
from shardwright.steps.pipeline.origin import origin_in
from shardwright.storage import Buffer, Location

_OPEN_SHARDS = 32


@dataclass
class StoredReader(SampleReader):
    members: tuple[str, ...] | None
    """The suffixes that are wanted. Labels are read in any case, for the table."""
    waits_on_network: bool
    unpack_into: Location | None = None
    """Where compressed shards are unpacked, if each would otherwise be inflated many times."""
    knows_sizes: bool = True

    def __post_init__(self) -> None:
        self._open = lru_cache(_OPEN_SHARDS)(partial(open_shard, self.unpack_into))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def read(self, entry: Entry) -> Sample:
        address: Address = entry.address
        try:
            data = self.files(entry, lambda suffix: self.wants(suffix) or holds_labels(suffix))
            labels = {**(address.table_labels or {}), **labels_of(address.key, data)}
            geometry = address.geometry
            members: dict[str, Member] = dict(data)
            geometry = _measured(data) if geometry is None else geometry
            sample = Sample(
                entry.id, address.key, members, labels, geometry, columns=dict(address.columns or {})
            )
            label = labels.get(ORIGIN)
            if origin := origin_in(nested_value(label) if address.table_labels else label):
                sample.origin, labels[ORIGIN] = origin, list(origin)
            return sample
        except DataError as error:
            raise error.located(file=address.file) from None

    def sizes(self, entry: Entry) -> dict[str, MemberSize]:
        sizes = {member.suffix: MemberSize(member.size) for member in entry.address.members}
        if entry.address.new_labels is not None:
            sizes |= {name: MemberSize(len(data)) for name, data in self.files(entry, holds_labels).items()}
        return sizes

    def key(self, entry: Entry) -> str:
        return str(entry.address.key)

    def wants(self, suffix: str) -> bool:
        return self.members is None or suffix in self.members

    def files(self, entry: Entry, wanted: Callable[[str], bool]) -> dict[str, Buffer]:
        """Some of the sample's members, by suffix, with any new labels in them."""
        address: Address = entry.address
        members = [member for member in address.members if wanted(member.suffix)]
        try:
            data: dict[str, Buffer] = dict(self._open(address.shard).read(address.key, members))
        except DataError as error:
            # The file that was read may be an unpacked copy.
            file = str(address.shard.location)
            raise DataError(replace(one, sample=entry.id, file=file) for one in error.findings) from None
        if address.new_labels is not None:
            data |= label_members(entry.id, data, address.new_labels, address.table_labels or {})
        return data


def _measured(data: Mapping[str, Buffer]) -> dict[str, Any]:
    try:
        return geometry_of(data)
    except DataError as error:
        way_out = "To copy it as it is, add --no-geometry."
        raise DataError(replace(one, remedy=f"{one.remedy} {way_out}") for one in error.findings) from None
