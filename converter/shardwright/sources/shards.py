"""Existing shards as the source of a conversion, ours or anyone's."""

from __future__ import annotations

from operator import attrgetter

from shardwright.reading.discovery import find_shards
from shardwright.reading.index import Detail, Scan, Scans
from shardwright.reading.refs import ShardRef
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.shards.formats import format_of
from shardwright.shards.manifest import MANIFEST
from shardwright.sources.base import Catalog
from shardwright.sources.source import Fit, Listing, Request, Source
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.sources.stored.inherited import drawn_cloud
from shardwright.sources.stored.table import places_of, source_options, stored_table


class Shards(Source):
    title = "a set of shards"
    shuffles = False

    def fit(self, listing: Listing) -> Fit:
        root = listing.root
        if (root / MANIFEST).info():
            return Fit.EXACT
        is_pattern = not root.exists() and any(sign in root.name for sign in "*?[{")
        is_shard = root.info() and format_of(root.name)
        return Fit.WEAK if is_pattern or is_shard or any(map(format_of, listing.files)) else Fit.NONE

    def catalog(self, request: Request) -> Catalog:
        found = find_shards(request.root)
        found.require_whole()
        jobs = ShardJobs(request.cluster, request.workers, request.reporter)

        def scan(work: Scan, shards: list[ShardRef]) -> Scans:
            return jobs.run(work, shards, shards, stage="index", findings_of=attrgetter("damage"))

        part = Stored(found.shards, stored_table(found, Detail.OFFSETS, scan).table)
        catalog = stored_catalog([part], places_of(found), measures=request.measures, describes=True)
        catalog.description = "shards"
        catalog.findings += found.findings
        catalog.options = {"input": earlier} if (earlier := source_options(found)) else {}
        catalog.schema = catalog.schema.with_members(drawn_cloud([found])).only(catalog.schema)
        return catalog


SOURCE = Shards
