"""`shardwright.reshard`."""

from __future__ import annotations

from typing import Unpack

from shardwright.conversion.reshaping.arguments import WriteArguments, options_for, site_for
from shardwright.conversion.reshaping.copying import catalog_of, write_copy
from shardwright.conversion.reshaping.inputs import find_input, index_input, places_of
from shardwright.conversion.reshaping.relabel import relabel
from shardwright.conversion.result import Conversion
from shardwright.dataset.discovery import Paths
from shardwright.dataset.index import Detail
from shardwright.findings import UsageError
from shardwright.sources.stored.catalog import Stored
from shardwright.storage import PathLike, locate


def reshard(
    path: Paths, out: PathLike, *, labels: PathLike | None = None, **arguments: Unpack[WriteArguments]
) -> Conversion:
    """Copy the shards at `path` into a new dataset of another shard size, order or format, or relabelled.

    Each argument is the option of that name in `shardwright reshard --help`. Raises `DataError` and
    `UsageError` as `convert` does.
    """
    site, file = site_for(out, arguments), None if labels is None else locate(labels)
    if file and file.info() is None:
        raise UsageError(f"--labels {file} is not a file. Name a table with a column of ids.")
    found = find_input(path, site.out)
    options = options_for(arguments, found)
    with site.opened(places_of(found), dry_run=options.dry_run):
        table = index_input(found, Detail.LABELS if file else Detail.OFFSETS, site).table
        catalog = catalog_of([found], [Stored(found.shards, table)], options)
        if file:
            relabel(catalog, table, file, site.reporter)
        return write_copy(catalog, found, site, options)
