"""Which samples a loader takes, and their classes, from the sample table alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.model.findings import UsageError
from shardwright.model.wording import counted
from shardwright.reading.classes import class_ids
from shardwright.reading.expressions import parse_filter
from shardwright.reading.loader.order import Integers
from shardwright.reading.reader import Dataset, index_of
from shardwright.reading.sizes import MEASURED
from shardwright.shards.table import LABEL_PREFIX, label_names


class ChosenSamples(NamedTuple):
    positions: Integers
    classes: Integers | None


def select(dataset: Dataset, where: str | None, balance: str | None) -> ChosenSamples:
    for name, value in {"where": where, "balance": balance}.items():
        if not isinstance(value, str | None):
            raise UsageError(f"{name}= takes text, not {value!r}.")
    condition = None if where is None else parse_filter(where)
    if not len(dataset):
        raise UsageError("The dataset has no samples.")
    if condition is None and balance is None:
        return ChosenSamples(np.arange(len(dataset)), None)

    index = index_of(dataset)
    table, unreadable = index.table(geometry=False)
    names = {balance, *(condition.names if condition else ())}
    if (names & MEASURED) - set(label_names(table)):
        table, unreadable = index.table(geometry=True)
    positions = np.flatnonzero(condition.mask(table)) if condition else np.arange(len(table))
    if unreadable:
        # A bad sample fails every filter, and would vanish unseen. Those that pass are met when read.
        passed = set(table["key"].take(positions).to_pylist())
        for finding in unreadable:
            if finding.sample not in passed:
                index.reading.leave_out(finding)
    if not len(positions):
        raise UsageError(f"None of the {counted(len(table), 'sample')} meets where={where!r}.")
    return ChosenSamples(positions, None if balance is None else _classes(table, balance, positions))


def class_of_each(dataset: Dataset, label: str) -> Integers:
    table, _ = index_of(dataset).table(geometry=False)
    return np.array(class_ids(table, label, dataset.classes_of(label)), np.int64)


def _classes(table: pa.Table, name: str, positions: Integers) -> Integers:
    known = [column for column in (name, LABEL_PREFIX + name) if column in table.column_names]
    if not known or name == "members":
        labels = ", ".join(label_names(table)) or "none"
        raise UsageError(f"balance={name!r} is no label or column. The labels are: {labels}.")
    # As in filters, a measured column goes before the label of that name.
    column = next((column for column in known if table[column].null_count < len(table)), known[-1])
    values = table[column].take(positions).combine_chunks()
    missing = np.flatnonzero(np.asarray(pc.is_null(values, nan_is_null=True)))
    if len(missing):
        raise UsageError(
            f"balance={name!r} has no value for {counted(len(missing), 'sample')}, such as"
            f" {table['key'][int(positions[missing[0]])].as_py()!r}. Leave them out with where=."
        )
    return np.asarray(pc.index_in(values, pc.unique(values)), np.int64)
