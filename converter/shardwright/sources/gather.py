"""Joins a source's files, its table of labels and its split lists into entries, opening no sample."""

from __future__ import annotations

import marshal
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import xxhash

from shardwright.codecs.text import check_encoding, is_file_or_pipe
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.sources.base import LABEL_TABLE, SPLITS, Entry
from shardwright.sources.labels.join import TableOptions, join
from shardwright.sources.labels.metadata import Metadata, read_metadata, sample_json
from shardwright.sources.names import Spellings, composed
from shardwright.sources.sample_files import CONFLICTING_FILES, File, SampleFiles, conflict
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

_TABLE_NAMES = ("metadata.csv", "metadata.tsv")
_MANGLED = "Spreadsheets rewrite ids that look like numbers: import the id column as text, and save it again."


class Address(NamedTuple):
    json: bytes
    """The sample's JSON member."""
    paths: tuple[tuple[str, ...], ...]
    """For each kind of file, the relative paths named for the sample. `read_copies` reads them."""

    def packed(self) -> bytes:
        """As an entry holds it: smaller, and with no string that keeps the listings' pages in use."""
        return marshal.dumps(tuple(self))

    @classmethod
    def of(cls, entry: Entry) -> Address:
        return cls(*marshal.loads(entry.address))


class Gathered(NamedTuple):
    splits: dict[str, list[Entry]]
    findings: list[Finding]
    inputs: list[Location]
    """The table and the splits folder, where there are any."""
    table: Location | None
    rows: dict[str, dict[str, Any]]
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
    findings = [*lists.findings, *(one for kind in kinds for one in kind.findings)]
    listed: dict[str, list[Listed]] = {}
    for split, file in lists.files.items():
        listed[split], warnings = read_ids(file, source.resolve, encoding=encoding, names=source.names())
        findings += warnings
        if not listed[split]:
            findings.append(UNUSED_LIST.finding("the list is empty, so its split has no shards", file=file))
    if lists.files:
        ids = {split: list(dict.fromkeys(i for i, _ in lines)) for split, lines in listed.items() if lines}
    else:
        ids = {ONLY_SPLIT: source.all_ids(with_files=bool(table.join))}
    if table.join:
        ids = source.join(ids, table.join)
    findings += source.metadata.findings
    for sample_id, problem in _repeats(listed, lists.files):
        source.metadata.rule_out(sample_id, problem)
    # In the lists' order: a set's would jump about in memory.
    source.match(dict.fromkeys(chain.from_iterable(ids.values())))
    entries = {split: list(map(source.entry, split_ids)) for split, split_ids in ids.items()}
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
        self.metadata = Metadata()
        if table:
            self.metadata = read_metadata(
                table, encoding=encoding, columns=columns, resolve=self._file_id, names=self.names()
            )
        self._rows = Spellings(self.metadata.rows)
        self._matched: list[dict[str, list[File]]] = []
        self._owners: list[dict[str, str]] = []
        self._ids: Collection[str] = ()
        self._left_out: set[str] = set()

    def names(self) -> Iterator[str]:
        return chain.from_iterable(kind.by_name for kind in self.kinds)

    def resolve(self, text: str) -> str | None:
        """An id as the table spells it, since lists are often made from file names."""
        if (row := self._rows.find(text)) is not None:
            return row
        found = self._file_id(text)
        return found and (self._rows.find(found) or found)

    def _file_id(self, text: str) -> str | None:
        for kind in self.kinds:
            if (found := kind.resolve(text)) is not None:
                return found
        return None

    def all_ids(self, *, with_files: bool) -> list[str]:
        """Every sample that has a file, or else a row, sorted, so that neither's order matters."""
        ids = set(self.metadata.rows)
        if with_files:
            ids = {name for kind in self.kinds for name, files in kind.match(ids).items() if files}
        for kind in self.kinds:
            taken = {file.path for files in kind.match(ids).values() for file in files}
            for name, files in kind.by_name.items():
                if any(file.path not in taken for file in files):
                    ids.add(name if composed(name) in kind.by_name else composed(name))
        return sorted(ids)

    def join(self, splits: dict[str, list[str]], how: str) -> dict[str, list[str]]:
        """The ids of each split that stay."""
        assert self.table is not None
        ids = dict.fromkeys(chain.from_iterable(splits.values()))
        self.metadata, self._left_out = join(self.metadata, ids, how, self.table)
        kept = {split: [name for name in ids if name not in self._left_out] for split, ids in splits.items()}
        return {split: ids for split, ids in kept.items() if ids}

    def match(self, ids: Collection[str]) -> None:
        self._ids = ids
        for kind in self.kinds:
            matched, owners = kind.match(ids), dict[str, str]()
            for sample_id, files in matched.items():
                for file in files:
                    if (other := owners.setdefault(file.path, sample_id)) != sample_id:
                        self._share(kind.folder / file.path, sample_id, other)
            self._matched.append(matched)
            self._owners.append(owners)

    def _share(self, file: Location, *ids: str) -> None:
        cause = f"the file matches two ids, {' and '.join(map(ascii, sorted(ids)))}"
        for sample_id in ids:
            self.metadata.rule_out(sample_id, CONFLICTING_FILES.finding(cause, sample=sample_id, file=file))

    def entry(self, sample_id: str) -> Entry:
        problems = self.metadata.problems.get(sample_id, ())
        labels = self.metadata.rows.get(sample_id)
        if labels is None and self.table:
            problems += (self._missing_row(sample_id),)
        json = sample_json(sample_id, labels or {})
        stamps, paths, size = "", [], 0
        for kind, matched in zip(self.kinds, self._matched, strict=True):
            files = matched[sample_id]
            paths.append(tuple([file.path for file in files]))
            stamps += ",".join([file.stamp for file in files]) + ";"
            size += files[0].size if files else 0
            if not files:
                problems += (self._missing_file(kind, sample_id),)
            elif len(files) > 1 and len({file.size for file in files}) > 1:
                problems += (conflict(kind.folder, paths[-1], sample_id),)
        stamp = xxhash.xxh3_128_hexdigest(stamps.encode() + json)
        return Entry(sample_id, stamp, Address(json, tuple(paths)).packed(), problems, size)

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
        for kind, owners in zip(self.kinds, self._owners, strict=True):
            left_out = {file.path for files in kind.match(self._left_out).values() for file in files}
            for name, files in kind.by_name.items():
                for file in files:
                    if file.path not in owners and file.path not in left_out and name not in warned:
                        warned.add(name)
                        place = kind.folder / file.path
                        yield UNLISTED_FILE.finding("no split names this file", sample=name, file=place)


def _remedy_for(sample_id: str, lookalike: str) -> str:
    return _MANGLED if sample_id[:1].isdigit() and lookalike[:1].isdigit() else "Spell the id alike in both."
