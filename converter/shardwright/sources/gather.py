"""Joins a source's files, its table of labels and its split lists into entries, opening no sample."""

from __future__ import annotations

import marshal
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import xxhash

from shardwright.codecs.freed_memory import give_back_memory
from shardwright.codecs.text import check_encoding, is_file_or_pipe
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.sources.base import LABEL_TABLE, SPLITS, Entry
from shardwright.sources.entries import MadeEntries
from shardwright.sources.labels.join import TableOptions, join
from shardwright.sources.labels.metadata import Metadata, read_metadata, sample_json
from shardwright.sources.names import Spellings, composed
from shardwright.sources.sample_files import CONFLICTING_FILES, Matches, SampleFiles, conflict
from shardwright.sources.splits.lists import ONLY_SPLIT, UNUSED_LIST, Listed, find_split_lists, read_ids
from shardwright.storage import Location

MISSING_FILE = FindingKind(
    "missing-file",
    Severity.ERROR,
    "A sample that a split list or the table names has no mesh or no point cloud.",
    "Add the file, or take the id out of its list. --join left ignores a table's spare rows, and "
    "--on-error skip converts the rest.",
    skippable=True,
)
MISSING_ROW = FindingKind(
    "missing-row",
    Severity.ERROR,
    "A sample has no row in the table of labels.",
    "Add a row for it; cells other than the id may be empty. Or add --join left to keep such samples, or "
    "--join inner to leave them out.",
    skippable=True,
)
LISTED_TWICE = FindingKind(
    "listed-twice",
    Severity.ERROR,
    "An id is in one split list twice, or in two splits, where it would leak from training into testing.",
    "Keep the id on one line of one list.",
    skippable=True,
)
UNLISTED_FILE = FindingKind(
    "unlisted-file",
    Severity.WARNING,
    "No split list names a file, so it is in no shard.",
    "Add its id to a list if it belongs to the dataset.",
)
SPLIT_COLUMN = FindingKind(
    "split-column",
    Severity.NOTE,
    "The table of labels has a column `split`, which does not choose the splits.",
    "If it should, list each split's ids in a file such as DIR/test.txt, and add --splits DIR.",
)

_TABLE_NAMES = ("metadata.csv", "metadata.tsv")
_MANGLED = "Spreadsheets rewrite ids that look like numbers: import the id column as text, and save it again."


class Address(NamedTuple):
    """An entry holds it marshalled."""

    json: bytes
    """The sample's JSON member."""
    paths: tuple[tuple[str, ...], ...]
    """For each kind of file, the relative paths named for the sample. `read_copies` reads them."""

    @classmethod
    def of(cls, entry: Entry) -> Address:
        return cls(*marshal.loads(entry.address))


class Gathered(NamedTuple):
    splits: dict[str, Sequence[Entry]]
    """They hold on to the listing and the table, so a catalog keeps copies of them."""
    findings: list[Finding]
    inputs: list[Location]
    """The table and the splits folder, where there are any."""
    table: Location | None
    rows: Mapping[str, dict[str, Any]]
    """The table's labels, by id."""
    parts: list[str]


def gather(
    root: Location,
    kinds: Sequence[SampleFiles],
    *,
    splits: Location | None = None,
    encoding: str | None = None,
    table: TableOptions | None = None,
) -> Gathered:
    """An entry for each sample that the lists name. Each needs a file of every kind, and a row if any has."""
    encoding = check_encoding(encoding)
    lists = find_split_lists(root, splits)
    table = table or TableOptions()
    source = _Source(kinds, find_table(root, table) if table.is_wanted else None, encoding, table.columns)
    give_back_memory()
    findings = [*lists.findings, *(one for kind in kinds for one in kind.findings)]
    if lists.files:
        ids, repeats = _listed_ids(lists.files, source, encoding, findings)
    else:
        ids, repeats = {ONLY_SPLIT: source.all_ids(with_files=bool(table.join))}, []
    if table.join:
        ids = source.join(ids, table.join)
    findings += source.metadata.findings
    if not lists.files and "split" in next(iter(source.metadata.rows.values()), ()):
        findings.append(SPLIT_COLUMN.finding("its column `split` is kept as a label", file=source.table))
    for sample_id, problem in repeats:
        source.metadata.rule_out(sample_id, problem)
    # In the lists' order: a set's would jump about in memory.
    source.match(dict.fromkeys(chain.from_iterable(ids.values())))
    give_back_memory()
    entries: dict[str, Sequence[Entry]] = {
        split: MadeEntries(source.entry, split_ids) for split, split_ids in ids.items()
    }
    # Lists at the top of the source must not keep the shards out of it.
    list_places = lists.files.values() if lists.folder == root or not lists.files else [lists.folder]
    # Workers never read the table, so one that was named may lie where they cannot see it.
    inputs = [*([source.table] if source.table and not table.file else []), *list_places]
    parts = [LABEL_TABLE] * bool(source.table) + [SPLITS] * bool(lists.files)
    return Gathered(
        entries, [*findings, *source.unlisted()], inputs, source.table, source.metadata.rows, parts
    )


def find_table(root: Location, options: TableOptions) -> Location | None:
    if options.file and not is_file_or_pipe(options.file):
        raise UsageError(f"--metadata {options.file} is not a file. Name a table with a column of ids.")
    found = options.file or _own_table(root)
    if found is None and (options.columns or options.join):
        raise UsageError(f"--columns and --join need a table, and {root} has none. Name one with --metadata.")
    return found


def _own_table(root: Location) -> Location | None:
    if (usual := root / _TABLE_NAMES[0]).info():
        return usual
    names = {name.lower(): name for name, info in root.children().items() if info}
    return next((root / names[name] for name in _TABLE_NAMES if name in names), None)


def _listed_ids(
    files: dict[str, Location], source: _Source, encoding: str | None, findings: list[Finding]
) -> tuple[dict[str, list[str]], list[tuple[str, Finding]]]:
    """The ids of each split, and the problems of those that are listed twice."""
    listed: dict[str, list[Listed]] = {}
    for split, file in files.items():
        listed[split], warnings = read_ids(file, source.resolve, encoding=encoding, names=source.names())
        findings += warnings
        if not listed[split]:
            findings.append(UNUSED_LIST.finding("the list is empty, so its split has no shards", file=file))
    ids = {split: [one.id for one in lines] for split, lines in listed.items() if lines}
    if len(dict.fromkeys(chain.from_iterable(ids.values()))) == sum(map(len, ids.values())):
        return ids, []
    return {split: list(dict.fromkeys(own)) for split, own in ids.items()}, list(_repeats(listed, files))


def _repeats(listed: dict[str, list[Listed]], files: dict[str, Location]) -> Iterator[tuple[str, Finding]]:
    first: dict[str, tuple[str, int]] = {}
    for split, lines in listed.items():
        for sample_id, line in lines:
            if sample_id in first:
                other, other_line = first[sample_id]
                cause = (
                    f"the id is in {split} twice, on lines {other_line:,} and {line:,}"
                    if other == split
                    else f"the id is in {other} (line {other_line:,}) and in {split} (line {line:,})"
                )
                yield sample_id, LISTED_TWICE.finding(cause, sample=sample_id, file=files[split])
            else:
                first[sample_id] = split, line


class _Source:
    def __init__(
        self,
        kinds: Sequence[SampleFiles],
        table: Location | None,
        encoding: str | None,
        columns: Sequence[str],
    ) -> None:
        self.kinds, self.table = kinds, table
        # The table and the lists get these very strings, so that each id is in memory once.
        self._own = {name: name for name in kinds[0].by_name}
        self.metadata = Metadata()
        if table:
            self.metadata = read_metadata(
                table, encoding=encoding, columns=columns, resolve=self._file_id, names=self.names()
            )
        self._rows = Spellings(self.metadata.rows.texts)
        self._matches: list[Matches] = []
        self._ids: Collection[str] = ()
        self._left_out: set[str] = set()

    def names(self) -> Iterator[str]:
        return chain.from_iterable(kind.by_name for kind in self.kinds)

    def resolve(self, text: str) -> str | None:
        """An id as the table spells it, since lists are often made from file names."""
        if (row := self._rows.find(text)) is not None:
            return self._own.get(row, row)
        found = self._file_id(text)
        return found and (self._rows.find(found) or found)

    def _file_id(self, text: str) -> str | None:
        if found := self._own.get(text):
            return found
        for kind in self.kinds:
            if (found := kind.resolve(text)) is not None:
                return found
        return None

    def all_ids(self, *, with_files: bool) -> list[str]:
        """Every sample that has a file, or else a row, sorted, so that neither's order matters."""
        ids = set(self.metadata.rows)
        if with_files:
            matches = [Matches(kind, ids) for kind in self.kinds]
            ids = {name for name in ids if any(one.paths(name) for one in matches)}
        for kind in self.kinds:
            spare = [name for name, _ in Matches(kind, ids).spare()]
            ids.update(name if composed(name) in kind.by_name else composed(name) for name in spare)
        return sorted(ids)

    def join(self, splits: dict[str, list[str]], how: str) -> dict[str, list[str]]:
        """The ids of each split that stay."""
        assert self.table is not None
        ids = dict.fromkeys(chain.from_iterable(splits.values()))
        self.metadata, self._left_out = join(self.metadata, ids, how, self.table)
        kept = {split: [name for name in ids if name not in self._left_out] for split, ids in splits.items()}
        return {split: ids for split, ids in kept.items() if ids}

    def match(self, ids: Collection[str]) -> None:
        self._own.clear()
        self._ids, self._matches = ids, [Matches(kind, ids) for kind in self.kinds]
        for matches in self._matches:
            for path, *both in matches.shared():
                self._share(matches.kind.folder / path, *both)

    def _share(self, file: Location, *ids: str) -> None:
        cause = f"the file matches two ids, {' and '.join(map(ascii, sorted(ids)))}"
        for sample_id in ids:
            self.metadata.rule_out(sample_id, CONFLICTING_FILES.finding(cause, sample=sample_id, file=file))

    def entry(self, sample_id: str) -> Entry:
        problems = self.metadata.problems.get(sample_id, ())
        if (json := self.metadata.rows.texts.get(sample_id)) is None:
            json = sample_json(sample_id, {})
            problems += (self._missing_row(sample_id),) if self.table else ()
        all_stamps, all_paths, size = "", [], 0
        for matches in self._matches:
            paths, sizes, stamps = matches.copies(sample_id)
            all_paths.append(paths)
            all_stamps += ",".join(stamps) + ";"
            if not paths:
                problems += (self._missing_file(matches.kind, sample_id),)
                continue
            size += sizes[0]
            if len(paths) > 1 and len(set(sizes)) > 1:
                problems += (conflict(matches.kind.folder, paths, sample_id),)
        stamp = xxhash.xxh3_128_hexdigest(all_stamps.encode() + json)
        return Entry(sample_id, stamp, marshal.dumps((json, tuple(all_paths))), problems, size)

    def _missing_row(self, sample_id: str) -> Finding:
        cause, remedy = "the table has no row for this id", None
        if (other := self._rows.lookalike(sample_id)) and other not in self._ids:
            cause, remedy = f"{cause}, but has one for {other!r}", _remedy_for(sample_id, other)
        return MISSING_ROW.finding(cause, sample=sample_id, file=self.table, remedy=remedy)

    def _missing_file(self, kind: SampleFiles, sample_id: str) -> Finding:
        suffix = f"{kind.suffixes[0]} " if len(kind.suffixes) == 1 else ""
        cause, remedy = f"no {suffix}file in this folder or below it is named for this id", None
        if (other := kind.spellings.lookalike(sample_id)) and other not in self._ids:
            cause, remedy = f"{cause}, but one is for {other!r}", _remedy_for(sample_id, other)
        return MISSING_FILE.finding(cause, sample=sample_id, file=kind.folder, remedy=remedy)

    def unlisted(self) -> Iterator[Finding]:
        """One warning a sample, however many files it has."""
        warned = set()
        for matches in self._matches:
            of_left_out = Matches(matches.kind, self._left_out)
            left_out = {path for name in self._left_out for path in of_left_out.paths(name)}
            for name, path in matches.spare():
                if path not in left_out and name not in warned:
                    warned.add(name)
                    place = matches.kind.folder / path
                    yield UNLISTED_FILE.finding("no split names this file", sample=name, file=place)


def _remedy_for(sample_id: str, lookalike: str) -> str:
    return _MANGLED if sample_id[:1].isdigit() and lookalike[:1].isdigit() else "Spell the id alike in both."
