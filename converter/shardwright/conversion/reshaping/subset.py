"""`shardwright.subset`."""

from __future__ import annotations

from typing import Unpack

from shardwright.conversion.reshaping.arguments import WriteArguments, options_for, site_for
from shardwright.conversion.reshaping.copying import catalog_of, write_copy
from shardwright.conversion.reshaping.inputs import find_input, places_of
from shardwright.conversion.reshaping.selection import Ids, Selection
from shardwright.conversion.result import Conversion
from shardwright.dataset.discovery import Paths
from shardwright.sources.stored.catalog import Stored
from shardwright.storage import PathLike


def subset(
    path: Paths,
    out: PathLike,
    *,
    where: str | None = None,
    ids: Ids | None = None,
    take: int | None = None,
    stratify: str | None = None,
    **arguments: Unpack[WriteArguments],
) -> Conversion:
    """Copy some samples of the shards at `path` into a new dataset, keeping their splits and order.

    Each argument is the option of that name in `shardwright subset --help`. `ids` is a file, or the ids
    themselves. Raises `DataError` and `UsageError` as `convert` does.
    """
    site, selection = site_for(out, arguments), Selection(where, ids, take, stratify)
    found = find_input(path, site.out)
    options = options_for(arguments, found, seed_shuffles=False)
    with site.opened(places_of(found), dry_run=options.dry_run):
        table, warnings = selection.rows(found, site, seed=options.seed, skips=options.skips)
        catalog = catalog_of([found], [Stored(found.shards, table)], options)
        catalog.findings += warnings
        return write_copy(catalog, found, site, options)
