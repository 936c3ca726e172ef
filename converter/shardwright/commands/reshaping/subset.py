"""`shardwright.subset`."""

from __future__ import annotations

from typing import Unpack

from shardwright.commands.duplicates import TOLERANCE
from shardwright.commands.reshaping.arguments import WriteArguments, context_for, options_for
from shardwright.commands.reshaping.copying import catalog_of, write_copy
from shardwright.commands.reshaping.inputs import find_input
from shardwright.commands.reshaping.selection import Ids, Selection
from shardwright.engine.result import Conversion
from shardwright.reading.discovery import Paths
from shardwright.sources.stored.catalog import Stored
from shardwright.sources.stored.table import places_of
from shardwright.storage import PathLike


def subset(
    path: Paths,
    out: PathLike,
    *,
    where: str | None = None,
    ids: Ids | None = None,
    exclude: Ids | None = None,
    unique: bool = False,
    tolerance: float = TOLERANCE,
    take: int | None = None,
    stratify: str | None = None,
    **arguments: Unpack[WriteArguments],
) -> Conversion:
    """Copy some samples of the shards at `path` into a new dataset, keeping their splits and order.

    Each argument is the option of that name in `shardwright subset --help`. `ids` and `exclude` are each a
    file, the ids themselves, or a DataFrame with a column `id`.
    Raises `DataError` and `UsageError` as `convert` does.
    """
    context = context_for(out, arguments)
    selection = Selection(where, ids, take, stratify, exclude, unique, tolerance)
    found = find_input(path, context.out)
    options = options_for(arguments, found, seed_shuffles=False)
    with context.opened(places_of(found), dry_run=options.dry_run):
        table, warnings = selection.rows(found, context, seed=options.seed, skips=options.skips)
        catalog = catalog_of([found], [Stored(found.shards, table)], options)
        catalog.findings += warnings
        return write_copy(catalog, found, context, options)
