"""Which samples a list or a table names, where an id alone may stand for several."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from shardwright.codecs.csv_writer import undefused
from shardwright.codecs.text import read_table_bytes, saved_text
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.sources.labels.delimited import BAD_TABLE, body, find_header, id_column
from shardwright.sources.labels.given import ids_given
from shardwright.sources.labels.typed_tables import PARQUET_START, parquet_rows
from shardwright.sources.names import Resolver
from shardwright.sources.splits.lists import ids_in
from shardwright.storage import Location

OTHER_DATASET = FindingKind(
    "other-dataset",
    Severity.ERROR,
    "A table's rows are about another dataset, whose ids may stand for other samples here.",
    "If the dataset was moved or copied, keep only its rows, and delete the column `dataset`.",
)
UNCLEAR_SPLIT = FindingKind(
    "unclear-split",
    Severity.ERROR,
    "A list names an id that several splits have, or a table puts an id in a split that lacks it.",
    "Write the sample as SPLIT/ID, or give its present split in a column `split`. "
    "If the splits were made anew, delete that column.",
)

_PLACE_COLUMNS = ("split", "dataset", "file", "match")


class Row(NamedTuple):
    id: str
    at: str = ""
    """Such as `line 3: `, to begin a cause with."""
    split: str = ""
    dataset: str = ""
    file: str = ""
    match: str = ""


class Named(NamedTuple):
    samples: set[tuple[str, str]]
    """The split and the id of each."""
    unknown: dict[str, str]
    """Each name that is no sample's, and where it stands."""
    findings: list[Finding]


def splits_by_id(samples: Iterable[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    """From pairs of a split and an id. Equal tuples are shared, since there may be millions."""
    found, shared = dict[str, tuple[str, ...]](), dict[tuple[str, ...], tuple[str, ...]]()
    for split, name in samples:
        if split not in (splits := found.get(name, ())):
            found[name] = shared.setdefault((*splits, split), (*splits, split))
    return found


@dataclass(frozen=True)
class SampleFinder:
    splits: Mapping[str, tuple[str, ...]]
    """Those that have each id."""
    resolve: Resolver
    places: Sequence[Location]
    """What a column `dataset` may call the input."""
    shards: Mapping[str, str] = field(default_factory=dict)
    """The split of each shard's name, by which a table of findings places a sample."""
    is_part: bool = False
    """Whether the input is some of a dataset's shards, so that rows may be about the others."""
    is_source: bool = False
    """Whether the input is not shards yet, so that no table can call it by name."""

    def find(self, given: Location | Iterable[str], *, strict: bool, encoding: str | None = None) -> Named:
        """Raises `DataError` for a row that may mean another sample. Without `strict` the id decides."""
        file = given if isinstance(given, Location) else None
        rows, findings = self._read(file, encoding) if file else (_rows_given(given), [])
        named, doubts = Named(set(), {}, findings), []
        for row in self._own_rows(rows, file, strict):
            name, split = self._sample_of(row)
            if not (splits := self.splits.get(name)):
                named.unknown[name] = row.at
                continue
            if split in splits:
                splits = (split,)
            elif split or len(splits) > 1:
                held = " and ".join(splits)
                cause = f"it is said to be in {split}, but is in {held}" if split else f"{held} each have it"
                doubts.append(UNCLEAR_SPLIT.finding(row.at + cause, sample=name, file=file))
            named.samples.update((one, name) for one in splits)
        if doubts and strict:
            raise DataError(doubts)
        findings += [replace(doubt, severity=Severity.WARNING) for doubt in doubts]
        return named

    def _resolve(self, text: str) -> str | None:
        """Also knows `SPLIT/ID`, which it leaves as it is."""
        split, _, rest = text.partition("/")
        return text if split in self.splits.get(rest, ()) else self.resolve(text)

    def _sample_of(self, row: Row) -> tuple[str, str]:
        """The id, and the split if the row tells it."""
        name = row.id if row.id in self.splits else self._resolve(row.id) or row.id
        split, _, rest = name.partition("/")
        if name not in self.splits and split in self.splits.get(rest, ()):
            return rest, split
        if row.file and not row.split:
            parts = row.file.split("/")
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            return name, next(filter(None, map(self.shards.get, endings)), "")
        return name, row.split

    def _own_rows(self, rows: list[Row], file: Location | None, strict: bool) -> Iterator[Row]:
        datasets = list(dict.fromkeys(row.dataset for row in rows if row.dataset))
        own = self._own_datasets(datasets, file) if datasets else set()
        if datasets and not own:
            # To someone's own table `dataset` may be a mere label, but that of duplicates has `match` too.
            is_ours = strict or all(row.match for row in rows)
            if is_ours and not (self.is_source and len(datasets) == 1):
                cause = f"its rows are about {' and '.join(datasets[:3])}, and the input is {self.places[0]}"
                raise OTHER_DATASET.error(cause, file=file)
            yield from rows
            return
        present = set(self.shards.values())
        for row in rows:
            is_elsewhere = self.is_part and row.split and row.split not in present
            if not row.dataset or (row.dataset in own and not is_elsewhere):
                yield row

    def _own_datasets(self, datasets: list[str], file: Location | None) -> set[str]:
        """A relative path was written from the working folder, or else likely from the table's."""
        urls = {str(place) for place in self.places if not place.is_local}
        paths = {place.resolved() for place in self.places if place.is_local}
        for folder in ("", file.parent.address) if file and file.is_local else ("",):
            places = {name: name if name in urls else _real_path(folder, name) for name in datasets}
            own = {name: place for name, place in places.items() if place in paths or place in urls}
            # `.` and `../b` were two datasets, so they were not written from inside b.
            if own and len(set(own.values())) == len(own):
                return set(own)
        return set()

    def _read(self, file: Location, encoding: str | None) -> tuple[list[Row], list[Finding]]:
        data = read_table_bytes(file)
        try:
            if data.startswith(PARQUET_START):
                return _parquet_rows(data), []
            text, findings = saved_text(data, encoding, file)
            listed, findings = ids_in(text, file, self._resolve, findings, self.splits)
            places = _places_by_line(text, listed[0].line) if listed else {}
        except DataError as error:
            raise error.located(file=file) from None
        return [Row(name, f"line {line:,}: ", *places.get(line, ())) for name, line in listed], findings


def _real_path(folder: str, name: str) -> str | None:
    with suppress(ValueError):
        return os.path.realpath(os.path.join(folder, name))
    return None


def _places_by_line(text: str, first_id: int) -> dict[int, list[str]]:
    header = find_header(text)
    if not header or header.line >= first_id or set(header.names).isdisjoint(_PLACE_COLUMNS):
        return {}
    rows = ((line, dict(zip(header.names, cells, strict=False))) for line, cells in body(text, header))
    return {line: [undefused(row.get(name, "").strip()) for name in _PLACE_COLUMNS] for line, row in rows}


def _parquet_rows(data: bytes) -> list[Row]:
    if not (rows := parquet_rows(data)):
        return []
    names = list(rows[0])
    if (at := id_column(names)) is None:
        raise BAD_TABLE.error("it has no id column", remedy="Call the column of sample ids `id`.")
    return [
        Row(name, f"row {number:,}: ", *(_text(row.get(column)) for column in _PLACE_COLUMNS))
        for number, row in enumerate(rows, 1)
        if (name := _text(row[names[at]]))
    ]


def _rows_given(given: Any) -> list[Row]:
    ids = ids_given(given)
    names = getattr(given, "column_names", None) or list(getattr(given, "columns", ()))
    places = (_cells(given[name]) if name in names else [""] * len(ids) for name in _PLACE_COLUMNS)
    return [Row(name, "", *place) for name, *place in zip(ids, *places, strict=True)]


def _cells(column: Any) -> list[str]:
    if hasattr(column, "notna"):
        column = column.astype(object).where(column.notna(), None)
    return list(map(_text, column.to_pylist() if hasattr(column, "to_pylist") else column))


def _text(value: Any) -> str:
    return "" if value is None else str(value)
