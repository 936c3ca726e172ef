"""`shardwright.reshard`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

from shardwright.codecs.text import is_file_or_pipe
from shardwright.commands.reshaping.arguments import WriteArguments, context_for, options_for
from shardwright.commands.reshaping.copying import catalog_of, write_copy
from shardwright.commands.reshaping.inputs import find_input, index_input
from shardwright.commands.reshaping.relabel import relabel
from shardwright.engine.result import Conversion
from shardwright.model.findings import UsageError
from shardwright.reading.discovery import Paths
from shardwright.reading.index import Detail
from shardwright.sources.labels.given import table_given
from shardwright.sources.stored.catalog import Stored
from shardwright.sources.stored.table import places_of
from shardwright.storage import Location, PathLike


def reshard(
    path: Paths,
    out: PathLike,
    *,
    labels: PathLike | Iterable[Any] | None = None,
    **arguments: Unpack[WriteArguments],
) -> Conversion:
    """Copy the shards at `path` into a new dataset of another shard size, order or format, or relabelled.

    Each argument is the option of that name in `shardwright reshard --help`. `labels` may also be a
    DataFrame or a list of dicts. Raises `DataError` and `UsageError` as `convert` does.
    """
    context, file = context_for(out, arguments), None if labels is None else table_given(labels)
    if isinstance(file, Location) and not is_file_or_pipe(file):
        raise UsageError(f"--labels {file} is not a file. Name a table with a column of ids.")
    found = find_input(path, context.out)
    options = options_for(arguments, found)
    with context.opened(places_of(found), dry_run=options.dry_run):
        table = index_input(found, Detail.LABELS if file else Detail.OFFSETS, context).table
        catalog = catalog_of([found], [Stored(found.shards, table)], options)
        if file:
            relabel(catalog, table, file, context.reporter)
        return write_copy(catalog, found, context, options)
