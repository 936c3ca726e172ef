"""`shardwright.merge`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Unpack

import pyarrow as pa

from shardwright.codecs.arrow import plain_array
from shardwright.commands.reshaping.agreement import Input, disagreements
from shardwright.commands.reshaping.arguments import WriteArguments, context_for, options_for
from shardwright.commands.reshaping.copying import catalog_of, write_copy
from shardwright.commands.reshaping.inputs import find_input, index_input
from shardwright.engine.result import Conversion
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError, fails
from shardwright.reading.discovery import Paths
from shardwright.reading.index import Detail, made_up_keys
from shardwright.sources.stored.catalog import Stored
from shardwright.sources.stored.reader import StoredReader
from shardwright.sources.stored.table import places_of
from shardwright.storage import Location, PathLike

KEY_COLLISION = FindingKind(
    "key-collision",
    Severity.ERROR,
    "Two of the datasets to merge have a sample with the same key, in any split.",
    "If they are different samples, add --number-keys. If not, --on-error skip keeps the earlier one.",
    skippable=True,
)


def merge(
    paths: Iterable[Paths], out: PathLike, *, number_keys: bool = False, **arguments: Unpack[WriteArguments]
) -> Conversion:
    """Join datasets into a new one, split by split, in the order given.

    Each argument is the option of that name in `shardwright merge --help`. Raises `DataError` if keys
    collide, or if the datasets' members or labels disagree.
    """
    context = context_for(out, arguments)
    named = [paths] if isinstance(paths, str | os.PathLike | Location) else paths
    founds = [find_input(path, context.out) for path in named]
    if not founds:
        raise UsageError("Name the datasets to merge.")
    options = options_for(arguments, founds[0])
    with context.opened([place for found in founds for place in places_of(found)], dry_run=options.dry_run):
        inputs = [Input(found, index_input(found, Detail.LABELS, context).table) for found in founds]
        inputs = _named_apart(inputs, number_keys)
        collisions = _collisions(inputs)
        parts = [
            Stored(found.shards, table, problems)
            for (found, table), problems in zip(inputs, collisions, strict=True)
        ]
        catalog = catalog_of(founds, parts, options)
        assert isinstance(catalog.reader, StoredReader)
        catalog.findings += disagreements(inputs, catalog.reader.wants)
        fatal = [] if options.skips else [one for found in collisions for (one,) in found.values()]
        # Fail now, before the engine has read every other sample.
        if fails(findings := [*catalog.findings, *fatal]):
            raise DataError(findings)
        return write_copy(catalog, founds[0], context, options)


def _collisions(inputs: Sequence[Input]) -> list[dict[int, tuple[Finding]]]:
    """For each input, its rows whose id an earlier input has."""
    holders: dict[str, int] = {}
    collisions: list[dict[int, tuple[Finding]]] = []
    for number, (found, table) in enumerate(inputs):
        collisions.append({})
        for row, name in enumerate(table["id"].to_pylist()):
            if (first := holders.setdefault(name, number)) != number:
                cause = f"{inputs[first].name} has this key too"
                file = found.root / table["shard"][row].as_py()
                collisions[-1][row] = (KEY_COLLISION.finding(cause, sample=name, file=file),)
    return collisions


def _named_apart(inputs: list[Input], number_keys: bool) -> list[Input]:
    """MDS samples without keys are named by position. Such names would collide, so they get a number too."""
    chosen = [[True] * len(one.table) if number_keys else made_up_keys(*one) for one in inputs]
    if not number_keys and sum(map(any, chosen)) < 2:
        return inputs
    renamed = []
    for number, ((found, table), flags) in enumerate(zip(inputs, chosen, strict=True)):
        for column in ("id", "key"):
            names = zip(table[column].to_pylist(), flags, strict=True)
            new = [f"{number}-{name.removeprefix('./')}" if flag else name for name, flag in names]
            table = table.set_column(table.column_names.index(column), column, plain_array(new, pa.string()))
        renamed.append(Input(found, table))
    return renamed
