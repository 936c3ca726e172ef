"""`shardwright.write_dataset`."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import pyarrow as pa

from shardwright.codecs.arrow import plain_array
from shardwright.commands.reshaping.arguments import WriteArguments, context_for, options_for
from shardwright.commands.spool import NO_KEY, SPOOL, CallersError, Spooled, spool
from shardwright.commands.writing import write
from shardwright.engine.context import RunContext
from shardwright.engine.guards import refuse_nesting
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import unless_damaged
from shardwright.engine.result import Conversion
from shardwright.engine.run import Order
from shardwright.model.findings import DataError, UsageError
from shardwright.model.options import names
from shardwright.reading.reader import Dataset, part_of, shards_of
from shardwright.reading.refs import DEFAULT_SPLIT
from shardwright.shards.formats import format_of
from shardwright.shards.manifest import read_manifest
from shardwright.sources.splits.lists import can_name_split
from shardwright.sources.stored.catalog import Stored, stored_catalog
from shardwright.sources.stored.inherited import columns_by_key
from shardwright.steps.base import Step
from shardwright.steps.options import StepOptions
from shardwright.steps.pipeline.building import StepList, Steps
from shardwright.storage import Location, PathLike, locate

Samples = Iterable[Mapping[str, Any]]


def write_dataset(
    samples: Samples | Mapping[str, Samples],
    out: PathLike,
    *,
    split: str | None = None,
    append: bool = False,
    steps: Sequence[str | Step | Callable[..., Any]] = (),
    **arguments: Unpack[WriteArguments],
) -> Conversion:
    """Write dicts as shards, in their order. Each value is encoded by its name's last extension.

    Args:
        samples: An iterable or a Dask bag of dicts, or a dict of those by split. `__key__` is a sample's
            key; without one it gets its position. Other `__names__` and values of None are left out.
        out: A folder or a URL.
        split: The split of samples that are not given by split. By default `train`, but a `Dataset`
            keeps its own splits, and in any case its schema and the columns that steps added.
        append: Add the samples as new shards, and leave the old ones as they are.
        steps: Built-in steps or functions, which run on each sample before it is written.
        arguments: As for `convert`.

    Raises `DataError` and `UsageError` as `convert` does.
    """
    context, options = context_for(out, arguments), replace(options_for(arguments), append=append)
    splits, pipeline = (
        _by_split(samples, split),
        StepList(StepOptions(steps=steps), options.seed).for_source(),
    )
    for dataset in splits.values():
        if isinstance(dataset, Dataset):
            refuse_nesting(context.out, {shard.location.parent for shard in dataset.shards})
    try:
        return _write(splits, context, options, pipeline)
    except CallersError as carrier:
        error: OSError = carrier.args[0]
    raise error


def _write(
    splits: Mapping[str, Samples], context: RunContext, options: WriteOptions, steps: Steps
) -> Conversion:
    with context.opened([], dry_run=options.dry_run), _spool_root(context.out, options) as root:
        if not (options.append or options.overwrite):
            _refuse_losing_splits(context.out, splits)
        files = [file for name in splits for file in _spooled(splits[name], name, root, context, options)]
        if not options.append:
            _refuse_own_samples(context.out, {url for file in files for url in file.origins})
        has_steps = bool(steps.pipeline.steps)
        inputs = {name: shards_of(given) for name, given in splits.items() if isinstance(given, Dataset)}
        columns = {name: columns_by_key(found) for name, found in inputs.items()}
        catalog = stored_catalog(
            [_with_columns(part, columns.get(part.shards[0].split, {})) for part in _keyed(files, options)],
            [],
            members=None if options.members is None or has_steps else names(options.members),
            measures=options.geometry and not has_steps,
            describes=has_steps,
            read_from=list(inputs.values()),
        )
        catalog.description = "input"
        return write(Order(catalog, options, steps), context)


def _refuse_losing_splits(out: Location, splits: Mapping[str, Samples]) -> None:
    """One call a split is a natural mistake. Keys that are positions would hide it from the usual guard."""
    manifest = unless_damaged(read_manifest, out)
    if lost := [shard.split for shard in (manifest.shards if manifest else ()) if shard.split not in splits]:
        raise UsageError(
            f"{out} holds the split {lost[0]!r}, which this call would remove. Give all splits at once, as a"
            " dict by split. Or pass append=True to keep it, or overwrite=True to remove it."
        )


def _refuse_own_samples(out: Location, origins: Iterable[str]) -> None:
    """A generator or a bag does not say what it reads, but its samples do."""
    for url in origins:
        try:
            is_inside = "\0" not in url and bool(format_of(url)) and out.contains(locate(url))
        except UsageError:  # Other readers have addresses of their own kinds.
            continue
        if is_inside:
            raise UsageError(f"{out} overlaps the input {url}. Choose an OUT apart from it.")


def _by_split(samples: Samples | Mapping[str, Samples], split: str | None) -> Mapping[str, Samples]:
    if isinstance(samples, Dataset) and split is None:
        samples = {name: part_of(samples, name) for name in samples.splits}
    if isinstance(samples, Mapping) and split is not None:
        raise UsageError("The samples are given by split, so leave split= out.")
    splits = samples if isinstance(samples, Mapping) else {DEFAULT_SPLIT if split is None else split: samples}
    for name, given in splits.items():
        if isinstance(given, str | bytes | Mapping) or not (
            isinstance(given, Iterable) or hasattr(given, "__getitem__")
        ):
            raise UsageError(
                f"The samples of the split {name!r} are a {type(given).__name__}. "
                "Give an iterable or a Dask bag of dicts, or a dict of those by split."
            )
        if not isinstance(name, str) or not can_name_split(name):
            raise UsageError(f"{name!r} cannot name a split, which is a folder in the output.")
    return splits


@contextmanager
def _spool_root(out: Location, options: WriteOptions) -> Iterator[Location]:
    if options.dry_run:
        with tempfile.TemporaryDirectory(prefix="shardwright-") as folder:
            yield locate(folder)
        return
    (out / SPOOL).remove_tree()  # Of a run that was killed.
    try:
        yield out
    finally:
        with suppress(OSError):
            (out / SPOOL).remove_tree()


def _spooled(
    samples: Any, split: str, root: Location, context: RunContext, options: WriteOptions
) -> list[Spooled]:
    keep = partial(spool, root=root, split=split, skips=options.skips)
    bags = sys.modules.get("dask.bag")
    if bags is None or not isinstance(samples, bags.Bag):
        return keep(samples)
    (files,) = context.session(samples.npartitions).compute(samples.map_partitions(keep))
    return list(files)


def _with_columns(part: Stored, columns: Mapping[str, Mapping[str, Any]]) -> Stored:
    table = part.table
    for name, values in columns.items():
        table = table.append_column(name, pa.array(list(map(values.get, table["key"].to_pylist()))))
    return replace(part, table=table)


def _keyed(files: Iterable[Spooled], options: WriteOptions) -> Iterator[Stored]:
    """A sample without a key is named by its position among all samples."""
    start = 0
    for shard, table, problems, _ in files:
        for column in ("id", "key"):
            given = table[column].to_pylist()
            if options.append and any(
                name == NO_KEY and row not in problems for row, name in enumerate(given)
            ):
                raise UsageError("To append, give each sample a __key__: it tells new samples from old ones.")
            filled = [f"{start + row:010d}" if name == NO_KEY else name for row, name in enumerate(given)]
            table = table.set_column(
                table.column_names.index(column), column, plain_array(filled, pa.string())
            )
        start += len(table)
        ids = table["id"].to_pylist()
        located = {row: DataError(found).located(sample=ids[row]).findings for row, found in problems.items()}
        yield Stored([shard], table, located)
