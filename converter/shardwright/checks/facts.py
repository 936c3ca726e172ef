"""What checking a shard leaves behind for the checks that compare samples. It holds no array."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from shardwright.model.findings import Finding, FindingKind
from shardwright.reading.refs import ShardRef


class ArrayKind(NamedTuple):
    """The dtype and shape of one array."""

    member: str
    name: str
    """Its name inside an .npz member, or else empty."""
    dtype: str | None
    """None for `np.array([])`, which agrees with any dtype and shape."""
    shape: tuple[int | None, ...]
    """None stands for the number of the sample's vertices, faces or points, which may be any."""


class SampleFacts(NamedTuple):
    id: str
    suffixes: tuple[str, ...]
    forms: tuple[ArrayKind, ...] = ()
    digest: int | None = None
    """Of its mesh, or of its cloud if it has no mesh."""
    json_id: str | None = None
    """The `id` field of its JSON."""


@dataclass(slots=True)
class ShardCheck:
    shard: ShardRef
    samples: list[SampleFacts] = field(default_factory=list)
    """Those that came before any damage."""
    findings: list[Finding] = field(default_factory=list)
    recorded: bool = False
    """Whether its samples were compared with the manifest's."""
    table: pa.Table | None = None
    """Its rows, for the checks of the whole table. They leave out the members, and name the shard's file."""

    def finding(
        self, code: FindingKind, cause: str, sample: SampleFacts, member: str | None = None
    ) -> Finding:
        return code.finding(cause, sample=sample.id, file=self.shard.location, member=member)
