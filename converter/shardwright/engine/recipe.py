"""How an entry becomes bytes in a shard: the part of a run that every task shares."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import xxhash

from shardwright.checks.base import CheckList
from shardwright.engine.options import WriteOptions
from shardwright.model.findings import Finding, is_skippable
from shardwright.model.options import names
from shardwright.model.schema import Schema, choose_members
from shardwright.shards.shard_format import ShardFormat
from shardwright.sources.base import Catalog, Entry, SampleReader
from shardwright.steps.pipeline.building import Steps
from shardwright.steps.pipeline.pipeline import Pipeline

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Recipe:
    reader: SampleReader
    source_schema: Schema
    pipeline: Pipeline
    checks: CheckList
    format: ShardFormat
    members: tuple[str, ...] | None
    """The suffixes to write, or None for all. Where only the samples show their members, names of them."""
    geometry: bool
    skips: bool
    settings: dict[str, Any]
    """All that changes a sample's bytes, beside its own input."""
    input_folders: tuple[str, ...]
    time_limit: float | None = None

    @classmethod
    def of(cls, catalog: Catalog, steps: Steps, options: WriteOptions) -> Recipe:
        schema, members = steps.pipeline.plan(catalog.schema), None
        if options.members is not None:
            members = choose_members(wanted := names(options.members), schema, strict=not schema.is_open)
            members = tuple(sorted(wanted)) if schema.is_open else members
        shard_format = options.shard_format
        settings = {
            "format": shard_format.name,
            **shard_format.options,
            **catalog.options,
            **steps.settings,
            "members": members,
        }
        folders = sorted({f"{place.parent}/" for place in catalog.inputs}, key=len, reverse=True)
        return cls(
            catalog.reader,
            catalog.schema,
            steps.pipeline,
            CheckList.for_convert(names(options.checks or ())),
            shard_format,
            members,
            options.geometry,
            options.skips,
            json.loads(json.dumps(settings)),
            tuple(folder for folder in folders if folder.strip("./")),
            None if options.time_limit is None else float(options.time_limit),
        )

    @property
    def schema(self) -> Schema:
        """The members that will be written, as far as they are known before the samples are made."""
        schema = self.pipeline.plan(self.source_schema)
        return schema.only(self.chosen(dict(schema)))

    @property
    def has_given_steps(self) -> bool:
        """Whether making a sample may take long, or be noticed, so that it is made only once."""
        # A copy inherits the settings of its input, and runs none of its steps.
        return "steps" in self.settings and bool(self.pipeline.steps)

    @property
    def prefetches(self) -> bool:
        """Whether to work on many samples at once to hide latency. That would slow each against its limit."""
        return self.reader.waits_on_network and self.time_limit is None

    def chosen(self, members: dict[str, _Value]) -> dict[str, _Value]:
        if self.members is None:
            return members
        return {suffix: members[suffix] for suffix in _chosen(self.members, tuple(members))}

    def passes(self, findings: Iterable[Finding]) -> bool:
        """Whether a run goes on without a sample that these findings rule out."""
        return all(not one.is_error or (self.skips and is_skippable(one)) for one in findings)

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


@lru_cache(maxsize=256)
def _chosen(wanted: tuple[str, ...], held: tuple[str, ...]) -> tuple[str, ...]:
    """A whole suffix means itself alone, also in a sample that lacks it."""
    short = [name for name in wanted if "." not in name.strip("*.") or "*" in name]
    matched = choose_members(short, held, strict=False) if short else ()
    return tuple(suffix for suffix in held if suffix in wanted or suffix in matched)
