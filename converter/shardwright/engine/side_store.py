"""A store that a run keeps level with the shards, as the engine sees it. The point store is one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import pyarrow as pa

from shardwright.engine.plan import Plan
from shardwright.engine.recipe import Recipe
from shardwright.engine.samples import Samples
from shardwright.model.findings import Finding
from shardwright.shards.manifest import ShardRecord
from shardwright.storage import Location


class SideWriter(Protocol):
    def gather(self, plan: Plan, samples: Samples) -> Mapping[str, Recipe]:
        """Before the shards are built. Returns, by path, recipes that read from the store."""

    def expect(self, table: pa.Table, shards: Sequence[ShardRecord]) -> list[Finding]:
        """Before the shards are published. Returns notes, or raises if the store cannot hold the samples."""

    def finish(self, table: pa.Table) -> None:
        """After the shards are published."""


class SideStore(Protocol):
    @property
    def root(self) -> Location: ...

    @property
    def link(self) -> str:
        """How the manifest names it."""

    @property
    def warnings(self) -> Sequence[Finding]: ...

    def claimed(self) -> AbstractContextManager[SideWriter]: ...


ChooseSideStore = Callable[[str | None, Recipe], SideStore | None]
"""Gets the link in the old manifest, if any."""
