"""`--labels`: a table's rows matched with a dataset's samples, and its columns with their labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.codecs.csv_writer import undefused
from shardwright.commands.reshaping.selection import UNKNOWN_ID, KnownIds
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.progress import Reporter
from shardwright.model.schema import FILE, LABELS
from shardwright.model.wording import counted
from shardwright.reading.rows import holds_labels
from shardwright.shards.table import LABEL_PREFIX, label_names, nested_value
from shardwright.sources.base import Catalog
from shardwright.sources.entries import change_entries
from shardwright.sources.labels.delimited import BAD_TABLE, plain_name
from shardwright.sources.labels.given import GivenTable
from shardwright.sources.labels.metadata import has_fixed_type, read_metadata
from shardwright.sources.named_samples import OTHER_DATASET
from shardwright.sources.stored.new_labels import relabelled
from shardwright.sources.stored.reader import StoredReader
from shardwright.storage import Location

UNUSED_ROW = FindingKind(
    "unused-row",
    Severity.WARNING,
    "A row of `--labels` is for an id that the dataset does not have.",
    "Mend the id if it is misspelt.",
)
LABEL_CLEARED = FindingKind(
    "label-cleared",
    Severity.WARNING,
    "An empty cell of `--labels` replaces a label's value with null.",
    "To keep the value, put it into the cell.",
)
LABEL_TYPE_CHANGED = FindingKind(
    "label-type-changed",
    Severity.WARNING,
    "`--labels` gives a label values of another type than the other samples have.",
    "Check the column. End its name with `:text` if its cells are text that looks like numbers.",
)
AMBIGUOUS_ID = FindingKind(
    "ambiguous-id",
    Severity.ERROR,
    "A row of `--labels` is for an id that samples of two splits share.",
    "Relabel each split's folder by itself, and join the results with `merge --number-keys`.",
)

_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\s_.-]+(?=\d)")
_NOT_A_WORD = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?|true|false", re.IGNORECASE)
_Rows = dict[str, dict[str, Any]]
_FITTING = {
    pa.bool_(): (bool,),
    pa.int64(): (int, float),
    pa.float64(): (float,),
    pa.string(): (str, list, dict),
}


def relabel(catalog: Catalog, table: pa.Table, file: Location | GivenTable, reporter: Reporter) -> None:
    """Give the catalog's entries the labels that `file` has for them. `table` holds their present ones."""
    assert isinstance(catalog.reader, StoredReader)
    if catalog.reader.members is not None and not any(map(holds_labels, catalog.reader.members)):
        raise UsageError("--members leaves out the member that --labels would change. Add json to it.")
    known = KnownIds(table)
    held, present = set(known.ids), label_names(table)
    texts = {name for name in present if _could_be_misread(name, table[LABEL_PREFIX + name])}

    def is_text(column: str) -> bool:
        return not texts.isdisjoint(_label_for_column({column: None}, present))

    metadata = read_metadata(file, resolve=known.resolve, names=known.ids, is_text=is_text)
    _refuse_shared_ids(table, metadata.rows, file)
    _refuse_two_datasets(metadata.rows.values(), file)
    unused = [name for name in metadata.rows if name not in held]
    if len(unused) == len(metadata.rows):
        cause = (
            f"none of its ids is in the dataset; of {unused[0]!r}, {known.missing(unused[0])}"
            if unused
            else "it has no rows"
        )
        raise UNKNOWN_ID.error(cause, file=file, remedy="Check that the table is the one for this dataset.")
    columns = _label_for_column(
        dict.fromkeys(name for row in metadata.rows.values() for name in row), present
    )
    if not columns and not metadata.problems:
        raise BAD_TABLE.error(
            "it has no column but the ids", file=file, remedy="Add a column for each label."
        )
    floats = {name for name in present if table[LABEL_PREFIX + name].type == pa.float64()}
    # `stats --output` puts a quote before text that a spreadsheet would take for a formula.
    stored = {text for name in present for text in table[LABEL_PREFIX + name].unique().to_pylist()}

    def restored(cell: Any) -> Any:
        return undefused(cell) if isinstance(cell, str) and undefused(cell) in stored else cell

    rows = {
        name: {
            label: _typed(restored(row[column]), label in floats)
            for label, column in columns.items()
            if column in row
        }
        for name, row in metadata.rows.items()
        if name in held
    }
    change_entries(
        catalog, lambda e: relabelled(e, rows[e.id], metadata.problems.get(e.id, ())) if e.id in rows else e
    )
    if LABELS not in catalog.members and columns.keys() - set(catalog.members):
        catalog.schema = catalog.schema.with_members({LABELS: FILE})
        catalog.uniform &= len(rows) == len(held)
    catalog.findings += metadata.findings
    catalog.findings += [UNUSED_ROW.finding(known.missing(name), sample=name, file=file) for name in unused]
    for label in filter(columns.__contains__, present):
        catalog.findings += _doubts(label, table[LABEL_PREFIX + label], known.ids, rows, file)
    described = [label if label in present else f"{label} (new)" for label in columns]
    reporter.note(f"Labels for {counted(len(rows), 'sample')}: {', '.join(described)}")


def _label_for_column(columns: Mapping[str, None], present: list[str]) -> dict[str, str]:
    """The column that gives each label. `Class Name` is the label `class_name` if the samples have that."""
    alike = Counter(map(_spelling, present))
    spelled = {_spelling(name): name for name in present if alike[_spelling(name)] == 1}
    labels: dict[str, str] = {}
    # In a table from `stats`, `label.genus` is the label and `genus` is the measurement.
    for column in sorted(columns, key=lambda name: name.startswith(LABEL_PREFIX) or name in present):
        name = column.removeprefix(LABEL_PREFIX) if column not in present else column
        label = name if name in present else spelled.get(_spelling(name) or name, name)
        if not labels.get(label, "").startswith(LABEL_PREFIX):
            labels[label] = column
    return labels


def _spelling(name: str) -> str:
    """As `plain_name`, but `p1.0` is not `p10`. An MDS column `label` is the member `label.cls`."""
    return "/".join(map(plain_name, _BETWEEN_DIGITS.split(name.removesuffix(".cls"))))


def _could_be_misread(name: str, column: pa.ChunkedArray) -> bool:
    """Whether a label is text that a table's reader would take for something else, such as `1.10`."""
    values = pc.unique(column).drop_null().to_pylist() if column.type == pa.string() else []
    if any(isinstance(nested_value(value), list | dict) for value in values):
        return False
    return any(has_fixed_type(name) or _NOT_A_WORD.fullmatch(value) for value in values)


def _refuse_shared_ids(table: pa.Table, listed: Container[str], file: object) -> None:
    first: dict[str, str] = {}
    for name, split in zip(table["id"].to_pylist(), table["split"].to_pylist(), strict=True):
        if name in listed and first.setdefault(name, split) != split:
            raise AMBIGUOUS_ID.error(f"both {first[name]} and {split} have it", sample=name, file=file)


def _refuse_two_datasets(rows: Iterable[Mapping[str, Any]], file: object) -> None:
    """A table of the duplicates between two datasets would label a sample by its namesake in the other."""
    datasets = sorted({str(row["dataset"]) for row in rows if {"group", "match", "dataset"} <= row.keys()})
    if len(datasets) > 1:
        cause = f"its rows are about {' and '.join(datasets[:3])}"
        raise OTHER_DATASET.error(cause, file=file, remedy="Keep only the rows of this dataset.")


def _typed(value: Any, is_float: bool) -> Any:
    """Spreadsheets save 2.0 as 2."""
    return float(value) if is_float and type(value) is int and abs(value) <= 2**53 else value


def _doubts(
    label: str, column: pa.ChunkedArray, ids: list[str], rows: _Rows, file: object
) -> Iterator[Finding]:
    old = {name: value for name, value in zip(ids, column.to_pylist(), strict=True) if value is not None}
    new = {name: row[label] for name, row in rows.items() if label in row}
    for name, value in new.items():
        if value is None and name in old:
            yield LABEL_CLEARED.finding(f"{label} was {str(old[name])[:60]}", sample=name, file=file)
    fitting = (type(None), *_FITTING.get(column.type, ()))
    odd = next((name for name, value in new.items() if type(value) not in fitting), None)
    kept = next((value for name, value in old.items() if name not in new), None)
    if odd is not None and kept is not None:
        cause = f"{label} becomes {new[odd]!r:.60}, where other samples have values such as {kept!r:.60}"
        yield LABEL_TYPE_CHANGED.finding(cause, sample=odd, file=file)
