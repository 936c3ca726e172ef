"""The folder that each archive of a source stands for. Ids, classes and splits follow from it."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.shards.formats import stem_of
from shardwright.sources.archives.location import Archive, Mount, Tree, Unpacked
from shardwright.sources.archives.members import is_zip
from shardwright.sources.census import Text, is_data_file, kind_of_text, start_of
from shardwright.sources.layout.catalog import usual_split
from shardwright.sources.mesh_folder.layouts import SPLIT_NAMES
from shardwright.sources.splits.words import SPLIT_WORD
from shardwright.sources.unused import is_document
from shardwright.storage import FileInfo, Location

ARCHIVES_OVERLAP = FindingKind(
    "archives-overlap",
    Severity.ERROR,
    "Two archives, or an archive and the folder around it, hold different files under one path.",
    "Move one of them out of the source, or into a folder of its own.",
)
ARCHIVES_KEPT_APART = FindingKind(
    "archives-kept-apart",
    Severity.WARNING,
    "Archives that look like parts of one tree hold different files under one path. So each stands for a "
    "folder of its own name, which goes into the ids and may become the category.",
    "If those names are no classes, rename or remove one of the two files.",
)
ALREADY_UNPACKED = FindingKind(
    "already-unpacked",
    Severity.NOTE,
    "Files of an archive also lie unpacked beside it. Each is read once.",
    "Nothing, unless the unpacked files are out of date.",
)

_MEANINGFUL_FOLDER = re.compile(rf"\d{{8}}|Area_\d|obj|pcd|{'|'.join(SPLIT_NAMES)}", re.IGNORECASE)
_PART = re.compile(r"(?<![a-z])(?:part|chunk|shard|batch|vol|volume)[ _.-]?\d", re.IGNORECASE)
_PIECE = 4 << 20


@dataclass
class _Placed:
    path: str
    archive: Archive
    name: str
    """Its own, without its extension and its split."""
    split: str = ""
    wrapper: str = ""
    """A folder in it that is left out of the paths, with its slash."""
    is_apart: bool = False
    """Whether its name becomes a folder."""
    _documents: dict[tuple[str, int], bool] = field(default_factory=dict)

    @cached_property
    def content(self) -> list[str]:
        """Its files, but for documents."""
        return [name for name in self.archive.members if not self.is_document(name)]

    @cached_property
    def data(self) -> list[str]:
        return list(filter(is_data_file, self.content))

    @property
    def tops(self) -> set[str]:
        return _tops(name.removeprefix(self.wrapper) for name in self.content)

    @property
    def is_one_folder(self) -> bool:
        return len(tops := self.tops) == 1 and "" not in tops

    @property
    def added(self) -> str:
        """The folders that its file's name gives."""
        is_needed = self.is_apart and self.tops != {self.name}
        return "".join(f"{name}/" for name in (self.split, self.name * is_needed) if name)

    def paths(self) -> dict[str, str]:
        """Its files' names, by their paths in the source."""
        folder, start = _folder_of(self.path) + self.added, len(self.wrapper)
        return {folder + name[start:]: name for name in self.archive.members if name.startswith(self.wrapper)}

    def file(self, name: str) -> Location:
        return Unpacked(Tree(self.archive.file, {"": [Mount(self.archive, "")]}), name)

    def is_document(self, name: str) -> bool:
        if not is_document(name) or not name.lower().endswith(".txt"):
            return is_document(name)
        if (key := (posixpath.basename(name), self.archive.members[name].size)) not in self._documents:
            self._documents[key] = kind_of_text(start_of(self.file(name))) is not Text.CLOUD
        return self._documents[key]


def archive_stem(path: str) -> str:
    name = posixpath.basename(path)
    return name[:-4] if is_zip(name) else stem_of(name)


def mounted(
    root: Location, archives: Mapping[str, Archive], loose: Mapping[str, FileInfo]
) -> tuple[Tree, list[Finding]]:
    """`archives` are by path, which is empty where the source is itself an archive."""
    if archive := archives.get(""):
        top = _common_folder(archive.members).partition("/")[0]
        wrapper = f"{top}/" if top and not _MEANINGFUL_FOLDER.fullmatch(top) else ""
        return Tree(root, {"": [Mount(archive, wrapper)]}, loose, {root.name: _place("", wrapper)}), []
    by_folder, findings = defaultdict[str, list[_Placed]](list), list[Finding]()
    for path, archive in archives.items():
        by_folder[_folder_of(path)].append(_Placed(path, archive, archive_stem(path)))
    loose_tops = _loose_tops(loose, by_folder)
    for folder, siblings in by_folder.items():
        _take_splits(siblings, folder)
        findings += _keep_apart(siblings, loose_tops[folder])
    placed = [one for siblings in by_folder.values() for one in siblings]
    mounts, loose = _mounts(root, placed, dict(loose), findings)
    places = {one.path: _place(one.added, one.wrapper) for one in _with_samples(placed)}
    return Tree(root, mounts, loose, places), findings


def _place(added: str, wrapper: str) -> str:
    """In words, for the manifest and for messages."""
    return (f"in {added}" if added else "in place") + " without its top folder" * bool(wrapper)


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _tops(names: Iterable[str]) -> set[str]:
    """The first folder of each, or an empty name for a file that is in none."""
    return {name[: max(0, name.find("/"))] for name in names}


def _common_folder(names: Iterable[str]) -> str:
    """The deepest folder that holds them all, with its slash."""
    common = posixpath.commonpath(set(map(posixpath.dirname, names)) or [""])
    return common and f"{common}/"


def _loose_tops(loose: Iterable[str], folders: Collection[str]) -> dict[str, set[str]]:
    """For each of `folders`, the folders in it that hold unpacked data."""
    tops: dict[str, set[str]] = {folder: set() for folder in folders}
    for names in (one.split("/") for one in {_folder_of(path) for path in loose if is_data_file(path)}):
        for depth, name in enumerate(names):
            tops.get("".join(f"{above}/" for above in names[:depth]), set()).add(name)
    return tops


def _splits_in(folder: str) -> set[str]:
    return {usual_split(name) for name in folder.split("/") if name.lower() in SPLIT_NAMES}


def _with_samples(placed: Sequence[_Placed]) -> Sequence[_Placed]:
    """Archives of pictures or captions have no say in the ids."""
    return [one for one in placed if one.data] or [one for one in placed if one.content]


def _take_splits(siblings: Sequence[_Placed], folder: str) -> None:
    """`test.zip` is a split. `ds_test.zip` is one only beside another, and `train.zip` may be a class."""
    named = [(one, words[0]) for one in siblings if len(words := SPLIT_WORD.findall(one.name)) == 1]
    splits = {usual_split(word) for _, word in named}
    if _splits_in(folder) or (splits == {"train"} and len(siblings) > len(named) + 1):
        return
    named = [(one, word) for one, word in named if len(splits) > 1 or SPLIT_WORD.fullmatch(one.name)]
    for one, _ in named:
        before, _, after = (words.strip(" _.-") for words in SPLIT_WORD.split(one.name))
        one.name = "_".join(filter(None, [before, after]))
    main = _with_samples([one for one, _ in named])
    # A top folder that differs between the splits, or that one alone has, may be a class.
    is_shared = len(splits) > 1 and _are_parts(main) and len({top for one in main for top in one.tops}) == 1
    shared = main[0].tops if is_shared else set()
    for one, word in named:
        inside = [_splits_in(folder) for folder in set(map(_folder_of, one.data or one.content))]
        if all(inside) and any(usual_split(word) in own for own in inside):
            continue
        one.split = word.lower()
        if one.is_one_folder and not _MEANINGFUL_FOLDER.fullmatch(top := min(one.tops)):
            one.wrapper = f"{top}/" if top in shared or SPLIT_WORD.search(top) else ""


def _differ_only_in_numbers(placed: Sequence[_Placed]) -> bool:
    names = {re.sub(r"[\d _.-]+", "", one.name) for one in placed}
    return len(names) == 1 and not any(_MEANINGFUL_FOLDER.fullmatch(one.name) for one in placed)


def _are_parts(placed: Sequence[_Placed]) -> bool:
    """Whether their names say that they are cut from one whole, as `part2` and `test_0` do."""
    is_cut = all(_PART.search(one.name) or one.name != archive_stem(one.path) for one in placed)
    return is_cut and _differ_only_in_numbers(placed)


def _are_one_tree(placed: Sequence[_Placed], loose_tops: set[str]) -> bool:
    if _are_parts(placed) or all(one.is_one_folder for one in placed):
        return True
    if any("" in _tops(name.removeprefix(one.wrapper) for name in one.data or one.content) for one in placed):
        return False
    if _differ_only_in_numbers(placed) and (len(placed) > 1 or not loose_tops):
        return True
    # `chair.zip` may hold a folder for each model. A folder that also stands alone is no model.
    alone = loose_tops.union(*(one.tops for one in placed if one.is_one_folder)) - {"", *SPLIT_NAMES}
    return all(one.is_one_folder or one.tops & alone for one in placed)


def _keep_apart(siblings: Sequence[_Placed], loose_tops: set[str]) -> list[Finding]:
    """The archives with samples in one folder either all keep their names, or none does."""
    main, findings = _with_samples(siblings), []
    is_apart = not _are_one_tree(main, loose_tops)
    if not is_apart and (clashes := _clashes(main)):
        is_apart, (file, (path, other)) = True, next(iter(clashes.items()))
        cause = f"its file {path} differs from the one in {other}"
        if _are_parts(main) and any(one.tops - {""} for one in main):
            raise ARCHIVES_OVERLAP.error(cause, file=file)
        # With an archive for each object, all have the same paths.
        is_usual = len(clashes) == len(main) and all(
            len(set(map(_folder_of, one.data))) <= 1 and is_data_file(clashes[str(one.archive.file)][0])
            for one in main
        )
        findings += [] if is_usual else [ARCHIVES_KEPT_APART.finding(cause, file=file)]
    paths = {one.path for one in main}
    others = [one for one in siblings if one.path not in paths]
    for one in main:
        one.is_apart = is_apart
    for one in others:
        one.is_apart = is_apart or not (one.is_one_folder or _are_parts([one, *main[:1]]))
    clashing = _clashes(siblings) if others else {}
    for one in others:
        one.is_apart |= str(one.archive.file) in clashing
    return findings


def _clashes(placed: Sequence[_Placed]) -> dict[str, tuple[str, Location]]:
    """For each archive that has one, a path under which another archive has other data, and that archive."""
    owners, found = dict[str, tuple[_Placed, str]](), dict[str, tuple[str, Location]]()
    for one in placed:
        # Samples first, since a clash of those says the most.
        for path, name in sorted(one.paths().items(), key=lambda item: not is_data_file(item[0])):
            other, other_name = owners.setdefault(path, (one, name))
            if other is not one and not _agree(one, name, other, other_name):
                found.setdefault(str(one.archive.file), (path, other.archive.file))
                found.setdefault(str(other.archive.file), (path, one.archive.file))
                break
    return found


def _agree(one: _Placed, name: str, other: _Placed, other_name: str) -> bool:
    """Whether one of two files under a path can stand for both."""
    if one.is_document(name) and other.is_document(other_name):
        return True
    first, second = one.archive.members[name], other.archive.members[other_name]
    if first.size != second.size or (first.crc is not None and second.crc is not None):
        return (first.size, first.crc) == (second.size, second.crc)
    return _same_bytes(one.file(name), other.file(other_name))


def _same_bytes(one: Location, other: Location) -> bool:
    with one.open() as first, other.open() as second:
        starts = range(0, first.size, _PIECE)
        return first.size == second.size and all(
            first.read_at(start, _PIECE) == second.read_at(start, _PIECE) for start in starts
        )


def _mounts(
    root: Location, placed: Sequence[_Placed], loose: dict[str, FileInfo], findings: list[Finding]
) -> tuple[dict[str, list[Mount]], dict[str, FileInfo]]:
    """With the loose files that are still needed. No path is given twice."""
    mounts, owners = defaultdict[str, list[Mount]](list), dict[str, tuple[_Placed, str]]()
    for one in placed:
        paths, members = one.paths(), one.archive.members
        copies = _copies(root, one, loose) if loose else {}
        if copies:
            cause = f"{counted(len(copies), 'file')} of it also lie unpacked, such as {min(copies)}"
            findings.append(ALREADY_UNPACKED.finding(cause, file=one.archive.file))
        for path in copies.keys() - paths.keys():
            del loose[path]
        if copies.keys() >= paths.keys():
            continue
        hidden = members.keys() - paths.values()
        for path, name in paths.items():
            if path in loose and path not in copies:
                if not one.is_document(name):
                    cause = f"its file {name} differs from {path}, which lies beside it"
                    raise ARCHIVES_OVERLAP.error(cause, file=one.archive.file)
                hidden.add(name)
            elif (owner := owners.setdefault(path, (one, name)))[0] is not one:
                if not _agree(one, name, *owner):
                    cause = f"its file {path} differs from the one in {owner[0].archive.file}"
                    raise ARCHIVES_OVERLAP.error(cause, file=one.archive.file)
                hidden.add(name)
        if shown := members.keys() - hidden:
            # The deeper it is mounted, the fewer archives a search for a path has to ask.
            inner = _common_folder(shown)
            folder = _folder_of(one.path) + one.added + inner[len(one.wrapper) :]
            mounts[folder].append(Mount(one.archive, inner, frozenset(hidden)))
    return dict(mounts), loose


def _copies(root: Location, one: _Placed, loose: Mapping[str, FileInfo]) -> dict[str, str]:
    """The loose files that were unpacked from it, by path, with their names in it."""
    members, beside, copies = one.archive.members, _folder_of(one.path), dict[str, str]()
    unpackings = [
        {f + name: name for name in members} for f in (beside, f"{beside}{archive_stem(one.path)}/")
    ]
    for paths in (one.paths(), *unpackings):
        there = {path: name for path, name in paths.items() if path in loose and not one.is_document(name)}
        alike = [path for path, name in there.items() if loose[path].size == members[name].size]
        # Arrays of one shape have one size, so the bytes of a file must bear it out.
        probe = max(alike, key=is_data_file, default=None)
        if probe is None or not _same_bytes(root / probe, one.file(there[probe])):
            continue
        if len(alike) < len(there):
            path = min(there.keys() - alike)
            cause = f"its file {there[path]} lies unpacked as {path}, with another size"
            raise ARCHIVES_OVERLAP.error(cause, file=one.archive.file)
        copies |= there
    return copies
