"""Existing shards as the source of a conversion, ours or anyone's."""

from __future__ import annotations

from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.reading.discovery import find_shards
from shardwright.reading.index import Detail, Scan, Scans
from shardwright.reading.refs import ShardRef
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.shards.formats import WEBDATASET, format_of
from shardwright.shards.manifest import MANIFEST
from shardwright.sources.base import Catalog
from shardwright.sources.source import AMBIGUOUS_SOURCE, SOURCES, Fit, Listing, Request, Source
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.sources.stored.inherited import drawn_cloud
from shardwright.sources.stored.table import places_of, source_options, stored_table

FILES_AS_SAMPLES = FindingKind(
    "files-as-samples",
    Severity.NOTE,
    "Tars without our records are read as shards, so each of their files is copied as a sample.",
    "If they are archives of a dataset's files, use --source archives.",
)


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
        is_foreign = all(
            not one.record and format_of(one.location.name) == WEBDATASET for one in found.shards
        )
        if request.recognised_as and is_foreign:
            catalog.findings += _doubts(catalog.members, part.table, request)
        catalog.options = {"input": earlier} if (earlier := source_options(found)) else {}
        catalog.schema = catalog.schema.with_members(drawn_cloud([found])).only(catalog.schema)
        return catalog


def _doubts(members: list[str], table: pa.Table, request: Request) -> list[Finding]:
    """Recognition has looked into a few of the tars. By now, all their members are known."""
    sources = [kind() for kind in SOURCES.all().values()]
    known = [name for name in members if any(source.shows_archive(f"a.{name}") for source in sources)]
    # A pattern of names is a way to say that they are shards.
    if known and request.root.exists():
        raise AMBIGUOUS_SOURCE.error(
            f"some of its tars hold .{known[0]} files, so it may be a set of shards (--source shards) or a "
            "folder of archives (--source archives)",
            file=request.root,
        )
    if pc.max(pc.list_value_length(table["members"])).as_py() == 1:
        return [FILES_AS_SAMPLES.finding("no two files in the tars share a name", file=request.root)]
    return []


SOURCE = Shards
