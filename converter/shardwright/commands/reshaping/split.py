"""`shardwright.split`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from shardwright.commands.duplicates import TOLERANCE, require_tolerance
from shardwright.commands.reshaping.apportion import apportion
from shardwright.commands.reshaping.arguments import WriteArguments, context_for, options_for
from shardwright.commands.reshaping.copying import catalog_of, write_copy
from shardwright.commands.reshaping.duplicates import duplicate_groups
from shardwright.commands.reshaping.inputs import column_named, find_input, table_with, tolerated
from shardwright.commands.reshaping.take import lot
from shardwright.engine.result import Conversion
from shardwright.geometry.connectivity import linked_groups
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError, fails
from shardwright.model.options import names
from shardwright.model.sample import SOURCE_ID
from shardwright.model.wording import counted
from shardwright.reading.discovery import Paths
from shardwright.reading.refs import ShardSet
from shardwright.sources.splits.ratio import parse_split_ratio
from shardwright.sources.stored.catalog import Stored
from shardwright.sources.stored.table import places_of
from shardwright.storage import PathLike

SHARES_MISSED = FindingKind(
    "shares-missed",
    Severity.NOTE,
    "A new split is more than one sample larger or smaller than `--ratio` asks.",
    "Groups stay whole, and rare classes reach every split, even where that costs the exact share.",
)
EMPTY_SPLIT = FindingKind(
    "empty-split",
    Severity.WARNING,
    "There are too few samples or groups to give a new split any, so it is not written.",
    "Name fewer splits, or group by another label. The tiles of one scene are always one group.",
)
CLASS_MISSING = FindingKind(
    "class-missing",
    Severity.NOTE,
    "A class has too few samples or groups to reach every new split.",
    "Leave such classes out with `subset --where`, or expect no score for them.",
)
GROUP_DIVIDED = FindingKind(
    "group-divided",
    Severity.WARNING,
    "A group has samples in a split that `--from` leaves as it is, so it still spans splits.",
    "Split the whole dataset, or first remove duplicates with `subset --unique`.",
)
NO_GROUP = FindingKind(
    "no-group",
    Severity.NOTE,
    "Some samples have no value for the label of `--group`, so each of them is a group by itself.",
    "If they belong to groups, give them the label with `reshard --labels`.",
)

DUPLICATES = "duplicates"


def split(
    path: Paths,
    out: PathLike,
    *,
    ratio: str | Mapping[str, float],
    from_split: str | Sequence[str] | None = None,
    stratify: str | None = None,
    group: str | Sequence[str] | None = None,
    tolerance: float = TOLERANCE,
    **arguments: Unpack[WriteArguments],
) -> Conversion:
    """Copy the shards at `path` into a new dataset with new splits. Samples keep their bytes and measures.

    Each argument is the option of that name in `shardwright split --help`, and `from_split` is `--from`.
    Raises `DataError` and `UsageError` as `convert` does.
    """
    context, bonds = context_for(out, arguments), names(group or ())
    shares = {name: share for name, share in parse_split_ratio(ratio, "--ratio").items() if share}
    require_tolerance(tolerance)
    found = find_input(path, context.out)
    divided = _divided_splits(found, from_split, shares)
    options = options_for(arguments, found, seed_shuffles=False)
    with context.opened(places_of(found), dry_run=options.dry_run):
        labels = [name for name in bonds if name != DUPLICATES]
        table, findings = table_with(found, context, labels=[*labels, *filter(None, [stratify])])
        if fails(findings := tolerated(findings, options.skips)):
            raise DataError(findings)
        ids, splits = table["id"].to_pylist(), table["split"].to_pylist()
        classes = _values(table, stratify, "--stratify") if stratify else [None] * len(table)
        # One id in two splits is one sample to every reader, so those two stay together as well.
        columns = [ids, *(_values(table, name, "--group") for name in labels)]
        for name, values in zip(labels, columns[1:], strict=True):
            if count := values.count(None):
                findings.append(NO_GROUP.finding(f"{name} is missing in {counted(count, 'sample')}"))
        if SOURCE_ID in table.column_names:
            # Tiles overlap, and neighbours are alike.
            columns.append(
                [whole or own for whole, own in zip(table[SOURCE_ID].to_pylist(), ids, strict=True)]
            )
        if DUPLICATES in bonds:
            duplicates, left_out = duplicate_groups(found, table, context, tolerance)
            columns, findings = [*columns, duplicates], findings + left_out
        groups, rows = _joined(columns), [row for row, name in enumerate(splits) if name in divided]
        for row, name in _dealt(rows, groups, classes, [lot(name, options.seed) for name in ids], shares):
            splits[row] = name
        findings += _shortfalls([(splits[row], classes[row]) for row in rows], shares)
        findings += _divided_groups(ids, groups, splits, shares)
        catalog = catalog_of([found], [Stored(found.shards, table, splits=splits)], options)
        order = dict.fromkeys([*shares, *catalog.splits])
        catalog.splits = {name: catalog.splits[name] for name in order if name in catalog.splits}
        catalog.findings += findings
        return write_copy(catalog, found, context, options)


def _divided_splits(
    found: ShardSet, given: str | Sequence[str] | None, shares: Mapping[str, float]
) -> set[str]:
    divided = set(found.splits if given is None else names(given))
    if not divided or divided - set(found.splits):
        raise UsageError(f"--from takes one of the dataset's splits: {', '.join(found.splits)}.")
    new = {name.casefold() for name in shares}
    for name in found.splits:
        if name not in divided and name.casefold() in new:
            raise UsageError(
                f"--ratio names {name}, which exists and which --from leaves as it is. "
                f"Choose another name, or add --from {name} to deal its samples out too."
            )
    return divided


def _values(table: pa.Table, name: str, option: str) -> list[Any]:
    """With None for NaN and for empty text, which bind no samples together."""
    values = table[column_named(table, name, option)].to_pylist()
    return [None if value != value or value == "" else value for value in values]


def _joined(columns: Sequence[Sequence[Any]]) -> list[int]:
    """A number for each row, which it shares with all that have its value in any column."""
    links = []
    for values in columns:
        firsts: dict[Any, int] = {}
        links += [
            (first, row)
            for row, value in enumerate(values)
            if value is not None and (first := firsts.setdefault(value, row)) != row
        ]
    one, other = np.array(links, np.intp).reshape(-1, 2).T
    return list(linked_groups(one, other, len(columns[0])).tolist())


def _dealt(
    rows: list[int], groups: list[int], classes: list[Any], lots: list[int], shares: Mapping[str, float]
) -> Iterator[tuple[int, str]]:
    """Each row's new split. It depends on the ids and the seed, and not on how the samples are stored."""
    members, numbers, splits = defaultdict(list), dict[Any, int](), sorted(shares)
    for row in sorted(rows, key=lots.__getitem__):
        members[groups[row]].append(row)
        numbers.setdefault(classes[row], len(numbers))
    # Drawn anew for each group, since the lowest lot of its samples would put the large groups first.
    ordered = sorted(members.values(), key=lambda own: lot(str(lots[own[0]]), 0))
    mixes = [tuple(sorted(Counter(numbers[classes[row]] for row in own).items())) for own in ordered]
    for own, place in zip(ordered, apportion(mixes, [shares[name] for name in splits]), strict=True):
        yield from ((row, splits[place]) for row in own)


def _shortfalls(dealt: list[tuple[str, Any]], shares: Mapping[str, float]) -> Iterator[Finding]:
    sizes, reached = Counter(name for name, _ in dealt), set(dealt)
    classes = {value for _, value in reached} - {None}
    for name, share in shares.items():
        if not sizes[name]:
            yield EMPTY_SPLIT.finding(f"{name} gets no sample")
            continue
        if abs(sizes[name] - (wanted := share / sum(shares.values()) * len(dealt))) > 1:
            yield SHARES_MISSED.finding(f"{name} has {counted(sizes[name], 'sample')}, not {wanted:,.0f}")
        if missing := sorted(str(value) for value in classes if (name, value) not in reached):
            count = counted(len(missing), "class", "classes")
            yield CLASS_MISSING.finding(
                f"{name} lacks {count}: {', '.join(missing[:5])}{', ...' * (len(missing) > 5)}"
            )


def _divided_groups(
    ids: list[str], groups: list[int], splits: list[str], shares: Mapping[str, float]
) -> Iterator[Finding]:
    unmoved = {groups[row]: row for row, name in enumerate(splits) if name not in shares}
    for row, name in enumerate(splits):
        if (other := unmoved.get(groups[row])) is not None and splits[other] != name:
            cause = f"it is in {name}, and {ids[other]} of its group is in {splits[other]}"
            yield GROUP_DIVIDED.finding(cause, sample=ids[row])
