"""From the samples that a layout has found to a catalog, with the user's table and split lists joined in."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import xxhash

from shardwright.codecs.attributes import common_name
from shardwright.codecs.meshes.mesh import ReadOptions
from shardwright.codecs.text import check_encoding
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.wording import counted
from shardwright.sources.attributes import attribute_settings
from shardwright.sources.base import SPLITS, Catalog, Entry, Naming, file_parts
from shardwright.sources.gather import MISSING_FILE, Address, Gathered, gather
from shardwright.sources.labels.join import TableOptions
from shardwright.sources.labels.metadata import labels_in, sample_json
from shardwright.sources.layout.lengths import per_point_arrays
from shardwright.sources.layout.parts import is_attribute
from shardwright.sources.layout.patterns import CLOUD, MESH, Found
from shardwright.sources.layout.reader import ARRAY_FILES, PICTURES, LayoutAddress, LayoutReader
from shardwright.sources.mesh_folder.formats import extension
from shardwright.sources.mesh_folder.layouts import recognise
from shardwright.sources.mesh_folder.listing import CATEGORY, OUTSIDE_SPLITS
from shardwright.sources.mesh_folder.reader import MeshReader
from shardwright.sources.names import Spellings
from shardwright.sources.options import TABLE_OPTIONS
from shardwright.sources.sample_files import CONFLICTING_FILES, SampleFiles, only_path, stem
from shardwright.sources.side_files import ListedStamps
from shardwright.sources.source import Listing, Request, Source
from shardwright.sources.splits.lists import BAD_SPLIT_NAME, ONLY_SPLIT, UNUSED_LIST, can_name_split
from shardwright.sources.unused import refuse_mostly_unused, unused_files
from shardwright.storage import Location, lost_folders

_SPLIT_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


@dataclass
class Layout:
    """What a source has found."""

    samples: list[Found]
    said: list[str] = field(default_factory=list)
    """For the user, such as "splits from lists"."""
    also_read: Collection[str] = ()
    """The lists and tables among the source's files."""
    passed_over: Collection[str] = ()
    """Files that are known, and are left out on purpose."""
    findings: list[Finding] = field(default_factory=list)
    naming: Naming | None = None
    has_lists: bool = False
    """Whether the dataset's own lists gave the splits."""
    has_read_table: bool = False
    """Whether the labels of the user's table are in the samples already."""


class LayoutSource(Source):
    """A subclass says in `find` which files make up each sample."""

    takes = frozenset({"splits", "encoding", "normals", "attributes", "drop_invalid_points"}) | TABLE_OPTIONS
    reader: ClassVar[type[LayoutReader]] = LayoutReader
    columns: ClassVar[str | None] = None
    """See `LayoutReader.columns`."""
    keeps_all: ClassVar[bool] = True
    """Whether attributes are kept without `--attributes`."""

    @abstractmethod
    def find(self, request: Request) -> Layout: ...

    def catalog(self, request: Request) -> Catalog:
        listing, layout = request.listing, self.find(request)
        used = {*layout.also_read, *(path for found in layout.samples for _, path in found.files)}
        if request.recognised_as:
            refuse_mostly_unused(listing, used | {*layout.passed_over}, self.title, request.recognised_as)
        options = read_options(request, keeps_all=self.keeps_all)
        samples = _checked(layout.samples, listing.root, options)
        gathered, samples = _gathered(request, layout, samples)
        has_meshes = any(member == MESH for found in samples.values() for member, _ in found.files)
        per_point = per_point_arrays(layout.samples, listing.root) if options.attributes else {}
        reader = self.reader(
            request.root,
            options,
            request.options.normals,
            check_encoding(request.options.encoding),
            self.columns,
            per_point,
            MeshReader(request.root, request.options.normals, options) if has_meshes else None,
        )
        own_lists = {str(request.root / path) for path in layout.also_read}
        findings = [
            *layout.findings,
            *lost_folders(listing.root, listing.files.items()),
            *(one for one in gathered.findings if one.code != UNUSED_LIST.name or one.file not in own_lists),
            *unused_files(listing, used, gathered.inputs),
        ]
        said = [counted(len(samples), "sample"), *layout.said]
        said += [f"labels from {gathered.table.name}"] if gathered.table else []
        entry = partial(_entry, listing, per_point, samples)
        if "splits" in gathered.parts:
            splits = {split: list(map(entry, entries)) for split, entries in gathered.splits.items()}
            said = [*(one for one in said if not one.startswith("splits")), "splits from your lists"]
        else:
            splits = _own_splits(list(map(entry, gathered.splits[ONLY_SPLIT])), samples, findings)
        return Catalog(
            description=f"{self.title.removeprefix('a ')} ({'; '.join(said)})",
            splits=splits,
            reader=reader,
            inputs=[request.root, *gathered.inputs],
            schema=reader.schema,
            uniform=False,
            options={"layout": type(self).__name__, **attribute_settings(options), **_encoding(reader)},
            findings=findings,
            parts=list(dict.fromkeys([*gathered.parts, *self.parts(layout)])),
            naming=layout.naming,
            side_stamp=ListedStamps(listing),
            draws=has_meshes,
        )

    def parts(self, layout: Layout) -> list[str]:
        """What a rerun must not lose by accident."""
        members = (member for found in layout.samples for member, _ in found.files)
        return [SPLITS] * layout.has_lists + file_parts(one for one in members if one not in (CLOUD, MESH))


def read_options(request: Request, *, keeps_all: bool) -> ReadOptions:
    wanted = request.options.wanted_attributes
    if wanted is None and keeps_all:
        wanted = "all"
    if request.options.normals and wanted != "all":
        wanted = tuple(sorted({*(wanted or ()), "normals"}))
    return replace(request.read_options, attributes=wanted)


def usual_split(name: str) -> str:
    return _SPLIT_SPELLINGS.get(name.lower(), name.lower())


def place_by_folders(samples: list[Found]) -> list[str]:
    """Give samples whose ids are paths the category and split that a folder of meshes would. Says which."""
    places = recognise([f"{found.id}.sample" for found in samples]).places
    for found in samples:
        _, category, found.split = places[f"{found.id}.sample"]
        found.labels |= {} if category is None else {CATEGORY: category}
    categories = {found.labels.get(CATEGORY) for found in samples} - {None}
    for found in samples if categories else ():
        found.labels.setdefault(CATEGORY, None)
    said = [f"labels from {counted(len(categories), 'class folder')}"] if categories else []
    return said + ["splits from folders"] * any(found.split for found in samples)


def _encoding(reader: LayoutReader) -> dict[str, Any]:
    return {"text_encoding": reader.encoding} if reader.encoding else {}


def _checked(found: Iterable[Found], root: Location, options: ReadOptions) -> dict[str, Found]:
    """By id, each with its problems."""
    samples: dict[str, Found] = {}
    for one in found:
        if (first := samples.setdefault(one.id, one)) is not one:
            cause = f"another file has the same id: {one.files[0][1] if one.files else one.id}"
            file = root / first.files[0][1] if first.files else None
            first.problems += (CONFLICTING_FILES.finding(cause, sample=one.id, file=file),)
    splits = defaultdict[str | None, list[Found]](list)
    for one in samples.values():
        splits[one.split].append(one)
    for own in splits.values():
        usual = usual_arrays([one.files for one in own], options)
        for one in own:
            one.problems = one.problems or tuple(file_problems(one, usual, root))
    return samples


def usual_arrays(files: Collection[Iterable[tuple[str, str]]], options: ReadOptions) -> list[str]:
    """The wanted arrays that at least half of a split's samples have a file for.

    A test split often has no labels. One sample that lacks what its neighbours have is another matter.
    """
    held = Counter(
        member
        for own in files
        for member, path in own
        if extension(path) in ARRAY_FILES or (is_attribute(member) and extension(path) not in PICTURES)
    )
    wanted = (member for member in held if member not in (CLOUD, MESH) and options.wants(common_name(member)))
    return [member for member in wanted if 2 * held[member] >= len(files)]


def file_problems(found: Found, usual: list[str], root: Location) -> Iterator[Finding]:
    """A missing shape, a missing array, or two files for one member."""
    paths: dict[str, str] = {}
    for member, path in found.files:
        if paths.setdefault(member, path) != path and not member.endswith("[]"):
            cause = f"another file is for its member {member} too: {path}"
            yield CONFLICTING_FILES.finding(cause, sample=found.id, file=root / paths[member])
    file = found.files[0][1] if found.files else ""
    if not paths.keys() & {CLOUD, MESH, f"{CLOUD}[]"}:
        cause = "the sample has this file, but none with its shape"
        remedy = "Add that file. --on-error skip converts the rest."
        yield MISSING_FILE.finding(cause, sample=found.id, file=root / file, remedy=remedy)
    elif lacking := [member for member in usual if member not in paths]:
        cause = f"it has no file for {' or '.join(lacking)}, as other samples of its split have"
        remedy = "Add the file, or name the attributes to keep with --attributes. Or use --on-error skip."
        yield MISSING_FILE.finding(cause, sample=found.id, file=root / file, remedy=remedy)


class _Ids(SampleFiles):
    """The samples as `gather` sees them. A table or a list may name one by the last part of its id."""

    def __init__(self, root: Location, samples: Mapping[str, Found]) -> None:
        self.folder, self.suffixes, self.findings, self._samples = root, (), [], samples
        self.by_name = {name: only_path(_path_for(found)) for name, found in samples.items()}
        self.spellings = Spellings(self.by_name)

    def resolve(self, text: str) -> str | None:
        return self.spellings.find(text) or self._aliases.get(text.replace("\\", "/").removeprefix("./"))

    @cached_property
    def _aliases(self) -> dict[str, str | None]:
        aliases: dict[str, str | None] = {}
        for name, found in self._samples.items():
            path = found.files[0][1] if found.files else name
            for alias in (name.rpartition("/")[2], path, path.rpartition("/")[2], stem(path)):
                aliases[alias] = name if aliases.get(alias, name) == name else None
        return aliases


def _path_for(found: Found) -> str:
    """One that no other sample has."""
    return found.files[0][1] if found.files and found.row is None else f"{found.id}.row"


def _gathered(
    request: Request, layout: Layout, samples: dict[str, Found]
) -> tuple[Gathered, dict[str, Found]]:
    """With the samples under their final ids, which may be in another Unicode form than their paths."""
    ids, options = _Ids(request.root, samples), request.options
    table = TableOptions(is_wanted=False) if layout.has_read_table else request.table
    gathered = gather(request.root, [ids], splits=request.splits, encoding=options.encoding, table=table)
    owners = {_path_for(found): name for name, found in samples.items()}
    respelled = {
        owners[paths[0]]: entry.id
        for entries in gathered.splits.values()
        for entry in entries
        if entry.id not in samples and (paths := Address.of(entry).paths[0])
    }
    return gathered, {respelled.get(name, name): found for name, found in samples.items()}


def _entry(
    listing: Listing, per_point: Mapping[str, bool], samples: Mapping[str, Found], gathered: Entry
) -> Entry:
    text, _ = Address.of(gathered)
    if (found := samples.get(gathered.id)) is None:
        missing = MISSING_FILE.finding("the source has no sample of this id", sample=gathered.id)
        return gathered._replace(address=LayoutAddress(text, ()), problems=gathered.problems or (missing,))
    row = labels_in(text)
    labels = found.labels | {n: v for n, v in row.items() if v not in (None, "") or n not in found.labels}
    text = sample_json(gathered.id, labels)
    stamps = [(member, path, _stamp(listing, path)) for member, path in found.files]
    stamp = xxhash.xxh3_128_hexdigest(json.dumps([stamps, found.row, per_point]).encode() + text)
    address = LayoutAddress(text, tuple(found.files), found.row)
    return Entry(gathered.id, stamp, address, (*found.problems, *gathered.problems))


def _stamp(listing: Listing, path: str) -> str:
    """A table may name a file that lies in an archive, which no listing shows."""
    return (listing.files.get(path) or (listing.root / path).info() or ("", ""))[1]


def _own_splits(
    entries: list[Entry], samples: Mapping[str, Found], findings: list[Finding]
) -> dict[str, list[Entry]]:
    order = {name: place for place, name in enumerate(samples)}
    splits, outside = defaultdict[str, list[Entry]](list), []
    for entry in sorted(entries, key=lambda entry: order.get(entry.id, len(order))):
        found = samples.get(entry.id)
        splits[(found and found.split) or ONLY_SPLIT].append(entry)
        outside += [entry.id] * bool(found and not found.split and not entry.problems)
    if outside and any(found.split for found in samples.values()):
        cause = f"{ONLY_SPLIT} takes {counted(len(outside), 'sample')} of no split, such as {outside[0]}"
        findings.append(OUTSIDE_SPLITS.finding(cause))
    folded = Counter(name.casefold() for name in splits)
    if bad := [name for name in splits if not can_name_split(name) or folded[name.casefold()] > 1]:
        remedy = "Rename the split, or choose the splits with --splits."
        raise DataError([BAD_SPLIT_NAME.finding(f"{bad[0]!r} cannot name a folder of shards", remedy=remedy)])
    return dict(sorted(splits.items(), key=lambda item: (item[0] != ONLY_SPLIT, item[0])))


def one_variant(request: Request, choices: Collection[str], default: str | None = None) -> str | None:
    """The variant that `--variant` names among a dataset's own."""
    if (wanted := request.options.variant) is None:
        return default
    if wanted not in choices:
        raise UsageError(
            f"--variant {wanted} is not in {request.root}, which has: {', '.join(choices) or 'none'}."
        )
    return wanted
