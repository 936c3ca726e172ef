"""The schema of existing shards: what their records say, or else what a few samples show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice

from shardwright.codecs.members import member_types
from shardwright.model.findings import DataError
from shardwright.model.inference import infer_schema
from shardwright.model.schema import Schema
from shardwright.reading.refs import ShardRef
from shardwright.reading.shards import scan_shard

_SHARDS, _SAMPLES_A_SHARD = 3, 5


def recorded_schema(shards: Iterable[ShardRef]) -> Schema:
    """Empty for other people's shards, and for those from before schemas were recorded."""
    schemas = dict.fromkeys(shard.schema for shard in shards)
    return reduce(Schema.merged, filter(None, schemas), Schema())


def schema_of(shards: Sequence[ShardRef]) -> Schema:
    unknown = [shard for shard in shards if not recorded_schema([shard])]
    looks = []
    for shard in unknown[:: max(1, len(unknown) // _SHARDS)][:_SHARDS]:
        # Damage is for those to report who read the samples.
        with suppress(DataError):
            for sample in islice(
                scan_shard(shard, read=lambda suffix: suffix.endswith("npy")), _SAMPLES_A_SHARD
            ):
                looks.append(dict.fromkeys(m.suffix for m in sample.members) | member_types(sample.data))
    return Schema({**infer_schema(looks), **recorded_schema(shards)})
