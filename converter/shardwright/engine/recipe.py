"""How an entry becomes bytes in a shard: the part of a run that every task shares."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import xxhash

from shardwright.engine.options import WriteOptions, names
from shardwright.model.findings import Finding
from shardwright.shards.shard_format import ShardFormat
from shardwright.sources.base import Catalog, Entry, SampleReader, choose_members

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Recipe:
    reader: SampleReader
    format: ShardFormat
    members: tuple[str, ...] | None
    """The suffixes to write, or None for all."""
    geometry: bool
    skips: bool
    settings: dict[str, Any]
    """All that changes a sample's bytes, beside its own input."""
    input_folders: tuple[str, ...]

    @classmethod
    def of(cls, catalog: Catalog, options: WriteOptions) -> Recipe:
        members = None if options.members is None else choose_members(names(options.members), catalog.members)
        shard_format = options.shard_format
        settings = {
            "format": shard_format.name,
            **shard_format.options,
            **catalog.options,
            "members": members,
        }
        folders = sorted({f"{place.parent}/" for place in catalog.inputs}, key=len, reverse=True)
        return cls(
            catalog.reader,
            shard_format,
            members,
            options.geometry,
            options.skips,
            json.loads(json.dumps(settings)),
            tuple(folder for folder in folders if folder.strip("./")),
        )

    def chosen(self, members: dict[str, _Value]) -> dict[str, _Value]:
        if self.members is None:
            return members
        return {suffix: member for suffix, member in members.items() if suffix in self.members}

    def fingerprint(self, split: str, entries: Iterable[Entry]) -> str:
        """Equal for two shards only if they are made from the same input in the same way."""
        inputs = [(entry.id, entry.stamp, [problem.code for problem in entry.problems]) for entry in entries]
        return xxhash.xxh3_128_hexdigest(json.dumps([self.settings, split, inputs], sort_keys=True).encode())

    def portable(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """The findings without the place where the source lies, as the records keep them."""
        return tuple(
            replace(
                finding,
                file=finding.file and self._relative(finding.file),
                cause=self._relative(finding.cause),
            )
            for finding in findings
        )

    def _relative(self, text: str) -> str:
        for folder in self.input_folders:
            text = text.removeprefix(folder).replace(f" {folder}", " ")
        return text
