"""From what a user names (a folder, a shard, a list, a pattern, a URL) to shards and their records."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Protocol, runtime_checkable

from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.reading.folder import Folder, can_list, file_infos, shard_ref
from shardwright.reading.patterns import expand_braces, expand_glob, has_braces, has_wildcards
from shardwright.reading.refs import ShardRef, ShardSet, guess_split
from shardwright.shards.archive import CUT_SHARD, SHARD_CHANGED
from shardwright.shards.formats import INDEX, format_of, stem_of, stored_format
from shardwright.storage import BROKEN, FileInfo, Location, PathLike, locate
from shardwright.storage.errors import BROKEN_LINK

__all__ = ["Paths", "ShardRef", "ShardSet", "find_shards", "lone_folder", "path_list"]


@runtime_checkable
class HasShards(Protocol):
    """An open `Dataset`, which stands for its shards wherever a path to shards is taken."""

    @property
    def shards(self) -> list[ShardRef]: ...


Paths = PathLike | Iterable[PathLike] | HasShards

NO_SHARDS = FindingKind(
    "no-shards",
    Severity.ERROR,
    "A folder or pattern holds no shards.",
    "Name the folder that `shardwright convert` wrote to, or tar or MDS files.",
)
MISSING_SHARD = FindingKind(
    "missing-shard",
    Severity.ERROR,
    "A shard that a manifest, an MDS index or a brace pattern names is not there.",
    "Copy the shard again, or run the conversion again, which rebuilds only what is missing.",
)
UNLISTED_SHARD = FindingKind(
    "unlisted-shard",
    Severity.WARNING,
    "A shard lies among those of a manifest or an MDS index that does not name it. It is read with them.",
    "Move it away if it is left over from another run.",
)


def path_list(path: Paths) -> list[PathLike]:
    if isinstance(path, HasShards):
        return [shard.location for shard in path.shards]
    paths = [path] if isinstance(path, str | os.PathLike | Location) else list(path)
    if not paths:
        raise UsageError("The list of shards is empty.")
    return paths


def lone_folder(paths: list[PathLike]) -> Location | None:
    """The folder, if `paths` name exactly one folder."""
    root = locate(paths[0])
    return root if len(paths) == 1 and not format_of(root.name) else None


def find_shards(path: Paths, split: str | None = None) -> ShardSet:
    """Find shards without opening one. What is wrong with them or their records is in `findings`.

    Raises `UsageError` if nothing has that name, or if there is no such split.
    """
    search = _Search()
    found = _joined([part for one in path_list(path) for part in search.find(one)])
    if split is not None and found.shards:
        if split not in found.splits:
            raise UsageError(f"{found.root} has no split {split!r}. It has: {', '.join(found.splits)}.")
        found = replace(found, shards=[one for one in found.shards if one.split == split], selection=True)
    findings = [*found.findings, *filter(None, map(_finding, found.shards))]
    if not found.shards and not findings:
        findings.append(NO_SHARDS.finding("it holds no tar or MDS shards", file=found.root))
    return replace(found, findings=findings)


class _Search:
    """Reads each folder's records and listing once, however many of its files are named."""

    def __init__(self) -> None:
        self._folder = cache(Folder)
        self._around = cache(self._shards_around)

    def find(self, path: PathLike) -> Iterator[ShardSet]:
        location = locate(path)
        text = "" if isinstance(path, Location) else os.fspath(path)
        is_pattern = has_braces(text) or has_wildcards(text)
        if (can_list(location) or not is_pattern) and (found := self._literal(location)):
            yield found
        elif has_braces(text):
            yield from self._braces(text)
        elif has_wildcards(text):
            yield from self._glob(text)
        elif can_list(location):
            raise UsageError(f"{location} does not exist.")
        else:
            raise UsageError(
                f"{location} is no shard, and has no manifest or index.json. A web server cannot be listed:"
                " name the shards with a pattern such as train-{00000..00049}.tar."
            )

    def _braces(self, pattern: str) -> Iterator[ShardSet]:
        names = expand_braces(pattern)
        places = list(map(locate, names))
        for name, place, info in zip(names, places, file_infos(places), strict=True):
            if info is None and has_wildcards(name):
                yield from self._glob(name)
            elif format_of(place.name):
                yield self._file(place, info)
            else:
                yield self._literal(place) or self._file(place, None)

    def _glob(self, pattern: str) -> Iterator[ShardSet]:
        if not can_list(locate(pattern)):
            raise UsageError("A web server cannot be listed. Use a pattern such as train-{00000..00049}.tar.")
        matches = expand_glob(pattern)
        # `*` also matches notes and indexes. If no match looks like a shard, all are taken for shards.
        shards = [match for match in matches if format_of(match.name) or match.is_dir()] or matches
        if not shards:
            raise UsageError(f"Nothing matches {pattern}.")
        yield from (self._literal(shard) or self._file(shard, BROKEN) for shard in shards)

    def _literal(self, location: Location) -> ShardSet | None:
        if not can_list(location) and not format_of(location.name) and location.name != INDEX:
            # A web server may answer a folder's address with a page, so records are asked for first.
            found = self._tree(location)
            return found if found.shards or found.findings else None
        if info := location.info():
            return self._tree(location.parent) if location.name == INDEX else self._file(location, info)
        return self._tree(location) if can_list(location) and location.is_dir() else None

    def _tree(self, location: Location) -> ShardSet:
        folder = self._folder(location)
        owner = None if folder.has_records else self._owner(location)
        return owner.shards(location.name) if owner else folder.shards()

    def _owner(self, split_folder: Location) -> Folder | None:
        """The dataset above, if this is one of its split folders."""
        # Access may have been granted to the one folder alone.
        with suppress(PermissionError):
            above = self._folder(split_folder.parent)
            if above.covers(split_folder.name):
                return above
        return None

    def _shards_around(self, folder: Location, has_index: bool) -> tuple[ShardSet, dict[str, ShardRef]]:
        owner = self._owner(folder)
        if owner:
            found = owner.shards(folder.name)
        else:
            found = self._folder(folder).shards_here() if has_index else ShardSet(folder, [])
        return found, {shard.location.name: shard for shard in found.shards}

    def _file(self, file: Location, info: FileInfo | None) -> ShardSet:
        has_index = stored_format(format_of(file.name)).has_index
        around, known = self._around(file.parent, has_index)
        name = file.name if around.root == file.parent else f"{file.parent.name}/{file.name}"
        shard = known.get(file.name) or replace(shard_ref(around.root, name, info), location=file)
        if has_index and file.name not in known:
            # The user named the raw file and the index the compressed one, or the reverse.
            twin = next((one for one in known.values() if stem_of(one.name) == stem_of(name)), shard)
            shard = twin if info else shard
        return replace(around, shards=[shard], selection=True)


def _joined(parts: list[ShardSet]) -> ShardSet:
    if len(parts) == 1:
        return parts[0]
    findings = list(dict.fromkeys(finding for part in parts for finding in part.findings))
    shards = list({shard.location: shard for part in parts for shard in part.shards}.values())
    if all(part.root == parts[0].root for part in parts):
        return replace(parts[0], shards=shards, findings=findings, selection=True)
    # Several datasets have no one table, so their records only tell whether each is whole.
    root = _common_root({part.root for part in parts}) or parts[0].root
    findings += filter(None, (_finding(shard) for shard in shards if shard.record and not shard.missing))
    return ShardSet(root, [_moved(shard, root) for shard in shards], findings=findings, selection=True)


def _ancestors(location: Location) -> list[Location]:
    chain = [location]
    while (parent := chain[-1].parent) != chain[-1] and len(parent.address) < len(chain[-1].address):
        chain.append(parent)
    return chain


def _common_root(roots: set[Location]) -> Location | None:
    first, *others = map(_ancestors, sorted(roots, key=str))
    return next((folder for folder in first if all(folder in chain for chain in others)), None)


def _moved(shard: ShardRef, root: Location) -> ShardRef:
    chain = _ancestors(shard.location)
    below = chain[: chain.index(root)] if root in chain else chain
    name = "/".join(filter(None, (place.name for place in reversed(below))))
    split = shard.split if shard.record else guess_split(name, shard.location.parent.name)
    return replace(shard, name=name, split=split, record=None)


def _finding(shard: ShardRef) -> Finding | None:
    source = "the manifest" if shard.record else "index.json" if shard.indexed else "the pattern"
    if shard.stamp == BROKEN.stamp:
        return BROKEN_LINK.finding("it is a link to something that is not there", file=shard.location)
    if shard.missing:
        return MISSING_SHARD.finding(f"{source} names it, but it is not there", file=shard.location)
    if shard.unlisted:
        return UNLISTED_SHARD.finding("it is not one of the dataset's listed shards", file=shard.location)
    expected = shard.record or shard.indexed_file
    if expected is None or expected.size == shard.size:
        return None
    code = CUT_SHARD if shard.size < expected.size else SHARD_CHANGED
    return code.finding(
        f"it has {shard.size:,} bytes, and {source} says {expected.size:,}", file=shard.location
    )
