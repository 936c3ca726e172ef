"""`shardwright.extract`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from shardwright.commands.extraction.forms import FORMS, LAYOUT, choose_form
from shardwright.commands.extraction.paths import links_out
from shardwright.commands.extraction.result import Extraction
from shardwright.commands.extraction.run import ExtractionRun
from shardwright.commands.reshaping.arguments import arrangement_of
from shardwright.commands.reshaping.copying import catalog_of
from shardwright.commands.reshaping.inputs import find_input
from shardwright.commands.reshaping.selection import Ids, Selection
from shardwright.engine.context import RunContext
from shardwright.engine.options import DEFAULT_SAMPLES_PER_SHARD, WriteOptions
from shardwright.model.findings import DataError
from shardwright.model.options import require_choice
from shardwright.model.progress import Reporter
from shardwright.reading.discovery import Paths
from shardwright.reading.refs import ShardSet
from shardwright.shards.manifest import LEASES, SCRATCH
from shardwright.sources.stored.catalog import Stored
from shardwright.sources.stored.reader import StoredReader
from shardwright.sources.stored.table import places_of
from shardwright.storage import PathLike, locate

if TYPE_CHECKING:
    from shardwright.cluster import ClusterLike


def extract(
    path: Paths,
    out: PathLike,
    *,
    to: str | None = None,
    where: str | None = None,
    ids: Ids | None = None,
    take: int | None = None,
    stratify: str | None = None,
    seed: int = 0,
    members: Sequence[str] | None = None,
    on_error: str = "fail",
    dry_run: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> Extraction:
    """Write samples of the shards at `path` as plain files in `out`.

    Each argument is the option of that name in `shardwright extract --help`. `ids` is a file, or the ids
    themselves. Raises `DataError` and `UsageError` as `convert` does.
    """
    if to is not None:
        require_choice("to", to, FORMS)
    options = WriteOptions(seed=seed, members=members, on_error=on_error, geometry=False)
    context, selection = (
        RunContext(locate(out), cluster, workers, reporter),
        Selection(where, ids, take, stratify),
    )
    found = find_input(path, context.out)
    if unsafe := links_out(context.out, [f"{SCRATCH}/", f"{LEASES}/"]):
        raise DataError(unsafe)
    with context.opened(places_of(found), dry_run=dry_run):
        table, warnings = selection.rows(found, context, seed=seed, skips=options.skips)
        catalog = catalog_of([found], [Stored(found.shards, table)], options, describes=to == "ply")
        catalog.findings += warnings
        assert isinstance(catalog.reader, StoredReader)
        form = choose_form(to, catalog, frozenset(filter(catalog.reader.wants, catalog.members)))
        catalog.findings += form.notes(entry for entries in catalog.splits.values() for entry in entries)
        convert_options = _convert_options(found) if form.name == LAYOUT else {}
        run = ExtractionRun(catalog, form, context, convert_options, options.skips, overwrite)
        return run.dry_run() if dry_run else run.perform()


def _convert_options(found: ShardSet) -> dict[str, Any]:
    """The options that arranged the dataset, less the defaults."""
    options = {name: value for name, value in arrangement_of(found).items() if value}
    if options.get("samples_per_shard") == DEFAULT_SAMPLES_PER_SHARD and "shard_size" not in options:
        del options["samples_per_shard"]
    return options
