"""The last steps that `subset`, `reshard` and `merge` share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from shardwright.conversion.options import WriteOptions, names
from shardwright.conversion.reshaping.arguments import shard_limits, source_options
from shardwright.conversion.reshaping.inputs import index_input, places_of
from shardwright.conversion.result import Conversion
from shardwright.conversion.run import write_at_open_site
from shardwright.conversion.site import Site
from shardwright.dataset.index import Detail
from shardwright.dataset.refs import ShardRef, ShardSet
from shardwright.formats.manifest import SCRATCH
from shardwright.sources.base import Catalog
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.sources.stored.reader import StoredReader
from shardwright.sources.stored.unpacking import is_compressed

_MOST_OUTPUTS_OF_A_STREAM = 3


def catalog_of(inputs: Sequence[ShardSet], parts: Sequence[Stored], options: WriteOptions) -> Catalog:
    members = None if options.members is None else names(options.members)
    places = [place for found in inputs for place in places_of(found)]
    catalog = stored_catalog(parts, places, members=members, measures=options.geometry)
    first, *others = map(source_options, inputs)
    catalog.options = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    catalog.findings += [finding for found in inputs for finding in found.findings]
    return catalog


def write_copy(catalog: Catalog, like: ShardSet, site: Site, options: WriteOptions) -> Conversion:
    """Write at an open site, in shards of the size that `like` has unless the options name one."""
    if options.samples_per_shard is None and options.shard_size is None:
        options = replace(options, **shard_limits(like, _samples_by_shard(like, site)))
    if not options.dry_run and _would_inflate_often(catalog, options):
        assert isinstance(catalog.reader, StoredReader)
        catalog.reader = replace(catalog.reader, unpack_into=site.out / SCRATCH)
    return write_at_open_site(catalog, site, options)


def _samples_by_shard(found: ShardSet, site: Site) -> Counter[str]:
    if all(shard.samples is not None for shard in found.shards):
        return Counter({shard.name: shard.samples or 0 for shard in found.shards})
    return Counter(index_input(found, Detail.OFFSETS, site).table["shard"].to_pylist())


def _would_inflate_often(catalog: Catalog, options: WriteOptions) -> bool:
    samples, sizes = Counter[ShardRef](), Counter[ShardRef]()
    for entries in catalog.splits.values():
        for address in (entry.address for entry in entries if is_compressed(entry.address.shard)):
            samples[address.shard] += 1
            sizes[address.shard] += sum(member.size for member in address.members)
    limits = [(samples, options.most_samples), (sizes, options.most_bytes)]
    return bool(samples) and (
        options.shuffle
        or any(limit and max(held.values()) > _MOST_OUTPUTS_OF_A_STREAM * limit for held, limit in limits)
    )
