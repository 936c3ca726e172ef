"""The last steps that `subset`, `reshard` and `merge` share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from shardwright.commands.reshaping.arguments import shard_limits
from shardwright.commands.reshaping.inputs import index_input
from shardwright.commands.writing import write
from shardwright.engine.context import RunContext
from shardwright.engine.options import WriteOptions
from shardwright.engine.result import Conversion
from shardwright.engine.run import Order
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.options import names
from shardwright.reading.index import Detail
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.shards.manifest import SCRATCH
from shardwright.sources.base import Catalog
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.sources.stored.inherited import drawn_cloud
from shardwright.sources.stored.reader import StoredReader
from shardwright.sources.stored.table import places_of, source_options

COLUMN_RETYPED = FindingKind(
    "column-retyped",
    Severity.WARNING,
    "An MDS column has an encoding that we only read. In the copy it is arrays, text or bytes.",
    "Convert the values in your training code, or use `merge --in-place`, which changes no shard.",
)

_MOST_OUTPUTS_OF_A_STREAM = 3


def catalog_of(
    inputs: Sequence[ShardSet], parts: Sequence[Stored], options: WriteOptions, *, describes: bool = False
) -> Catalog:
    members = None if options.members is None else names(options.members)
    places = [place for found in inputs for place in places_of(found)]
    catalog = stored_catalog(parts, places, members=members, measures=options.geometry, describes=describes)
    catalog.schema = catalog.schema.with_members(drawn_cloud(inputs)).only(catalog.schema)
    first, *others = map(source_options, inputs)
    catalog.options = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    catalog.findings += [finding for found in inputs for finding in found.findings]
    catalog.findings += [finding for found in inputs for finding in _retyped(found, catalog, options)]
    return catalog


def _retyped(found: ShardSet, catalog: Catalog, options: WriteOptions) -> Iterator[Finding]:
    assert isinstance(catalog.reader, StoredReader)
    alike = (shard for shard in found.shards if shard.format == options.format)
    retyped = {item for shard in alike for item in shard.stored_format.retyped_members(shard.indexed).items()}
    for suffix, cause in sorted(retyped):
        if catalog.reader.wants(suffix):
            yield COLUMN_RETYPED.finding(cause, file=found.root)


def write_copy(catalog: Catalog, like: ShardSet, context: RunContext, options: WriteOptions) -> Conversion:
    """Write in an open context, in shards of the size that `like` has unless the options name one."""
    if options.samples_per_shard is None and options.shard_size is None:
        options = replace(options, **shard_limits(like, _samples_by_shard(like, context)))
    if not options.dry_run and _would_inflate_often(catalog, options):
        assert isinstance(catalog.reader, StoredReader)
        catalog.reader = replace(catalog.reader, unpack_into=context.out / SCRATCH)
    return write(Order(catalog, options), context)


def _samples_by_shard(found: ShardSet, context: RunContext) -> Counter[str]:
    if all(shard.samples is not None for shard in found.shards):
        return Counter({shard.name: shard.samples or 0 for shard in found.shards})
    return Counter(index_input(found, Detail.OFFSETS, context).table["shard"].to_pylist())


def _would_inflate_often(catalog: Catalog, options: WriteOptions) -> bool:
    samples, sizes = Counter[ShardRef](), Counter[ShardRef]()
    for entries in catalog.splits.values():
        for address in (entry.address for entry in entries if entry.address.shard.is_compressed):
            samples[address.shard] += 1
            sizes[address.shard] += sum(member.size for member in address.members)
    limits = [(samples, options.most_samples), (sizes, options.most_bytes)]
    return bool(samples) and (
        options.shuffle
        or any(limit and max(held.values()) > _MOST_OUTPUTS_OF_A_STREAM * limit for held, limit in limits)
    )
