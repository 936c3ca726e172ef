"""Whether the data of a source lies in its archives, and the tree that they would unpack to."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple

from shardwright.cluster.task import prefetch_map
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.shards.content import Inflated, StoredFile
from shardwright.shards.formats import stem_of
from shardwright.shards.manifest import MANIFEST
from shardwright.shards.tar.reader import tar_content
from shardwright.sources.archives.location import Archive, Mount, Tree, Unpacked
from shardwright.sources.archives.members import (
    blaming,
    inflates_too_far,
    is_archive,
    is_zip,
    most_inflated,
    stored_members,
)
from shardwright.sources.archives.scratch import Scratch
from shardwright.sources.census import is_data_file, spread
from shardwright.sources.mesh_folder.layouts import SPLIT_NAMES
from shardwright.sources.source import Listing
from shardwright.storage import FileInfo, Location, is_litter

ARCHIVES_OVERLAP = FindingKind(
    "archives-overlap",
    Severity.ERROR,
    "Two archives, or an archive and the folder around it, hold different files under one path.",
    "Move one of them out of the source, or into a folder of its own.",
)
ALREADY_UNPACKED = FindingKind(
    "already-unpacked",
    Severity.NOTE,
    "All the files of an archive also lie unpacked beside it. Those are read, and the archive is not.",
    "Nothing, unless the unpacked files are out of date.",
)

_ARCHIVES_SEEN = 6
_TAR_MEMBERS_SEEN = 200
_TAR_BYTES_SEEN = 32 << 20
_PIECE = 4 << 20
_MEANINGFUL_FOLDER = re.compile(rf"\d{{8}}|Area_\d|obj|pcd|{'|'.join(SPLIT_NAMES)}", re.IGNORECASE)


class Glimpse(NamedTuple):
    samples: float
    """About how many data files are in the archives, and not beside them too."""
    has_zips: bool
    has_texts: bool
    """Whether a zip holds .txt files."""
    has_shards: bool


def archives_in(listing: Listing) -> dict[str, FileInfo]:
    """By path. Where the source is itself an archive, its path is empty."""
    if is_archive(listing.root.name) and (info := listing.root.info()):
        return {"": info}
    return {
        path: info
        for path, info in listing.files.items()
        if is_archive(path) and not path.rpartition("/")[2].startswith(".")
    }


def glimpse(listing: Listing, is_no_shard: Callable[[str], bool]) -> Glimpse:
    """A look into a few archives. A tar counts only if it holds a file that `is_no_shard`."""
    paths = list(archives_in(listing))
    seen, count, has_texts, has_shards = spread(paths, _ARCHIVES_SEEN), 0, False, False
    loose = {(path.rpartition("/")[2], info.size) for path, info in listing.files.items()} if paths else set()
    for file in (listing.root / path if path else listing.root for path in seen):
        members = list(_first_members(file))
        has_texts |= is_zip(file.name) and any(name.lower().endswith(".txt") for name, _ in members)
        if is_zip(file.name) or (any(is_no_shard(name) for name, _ in members) and not _has_records(file)):
            count += sum(
                (is_data_file(name) or is_no_shard(name)) and (name.rpartition("/")[2], size) not in loose
                for name, size in members
            )
        else:
            has_shards = True
    has_zips = any(is_zip(path or listing.root.name) for path in paths)
    return Glimpse(count * len(paths) / (len(seen) or 1), has_zips, has_texts, has_shards)


def unpacked(listing: Listing, scratch: Scratch) -> tuple[Listing, list[Finding]]:
    """The source as it would be with each archive unpacked where it lies."""
    root, infos = listing.root, archives_in(listing)

    def opened(path: str) -> Archive:
        file = root / path if path else root
        archive = Archive(file, infos[path].stamp, _inflated(file, infos[path], scratch))
        archive.members  # noqa: B018 (reads the index, while other threads read others)
        return archive

    archives = dict(zip(infos, prefetch_map(opened, infos, waits_on_network=not root.is_local), strict=True))
    findings = [finding for archive in archives.values() for finding in archive.findings]
    loose = {path: info for path, info in listing.files.items() if path not in archives}
    if "" in archives:
        top = _common_folder(archives[""]).partition("/")[0]
        wraps = top and not _MEANINGFUL_FOLDER.fullmatch(top)
        mounts = {"": [Mount(archives[""], f"{top}/" if wraps else "")]}
    else:
        mounts = _mounts(archives, loose, findings)
    return Listing(Unpacked(Tree(root, mounts, loose))), findings


def _first_members(file: Location) -> Iterator[tuple[str, int]]:
    """Names and sizes. Damage ends the list: it matters only if the archive turns out to be needed."""
    with suppress(DataError, OSError), closing(stored_members(file, file.name)) as members:
        for name, member in members if is_zip(file.name) else islice(members, _TAR_MEMBERS_SEEN):
            if not any(map(is_litter, name.split("/"))):
                yield name, member.size
            if member.crc is None and member.offset + member.size > _TAR_BYTES_SEEN:
                return


def _has_records(tar: Location) -> bool:
    return any((folder / MANIFEST).peek() for folder in (tar.parent, tar.parent.parent))


def _inflated(file: Location, info: FileInfo, scratch: Scratch) -> Location | None:
    """A compressed tar can only be read from its start, so it is inflated once, for all workers."""
    if is_zip(file.name):
        return None
    with blaming(file), closing(tar_content(StoredFile(file))) as content:
        if not isinstance(content, Inflated):
            return None

        def pieces() -> Iterator[bytearray]:
            offset = 0
            while piece := content.read(offset, _PIECE):
                if (offset := offset + len(piece)) > most_inflated(info.size):
                    raise inflates_too_far(file, info.size)
                yield piece

        return scratch.file(f"{file.resolved()} {info.stamp}", pieces())


def _common_folder(archive: Archive) -> str:
    """The deepest folder that holds all its files, with its slash."""
    common = posixpath.commonpath({posixpath.dirname(name) for name in archive.members} or [""])
    return common and f"{common}/"


def _mounts(
    archives: Mapping[str, Archive], loose: Mapping[str, FileInfo], findings: list[Finding]
) -> dict[str, list[Mount]]:
    """An archive of one folder unpacks beside itself. Any other, or one that clashes, gets its own folder."""
    inner = {path: _common_folder(archive) for path, archive in archives.items()}
    beside = {path: path[: path.rfind("/") + 1] for path in archives}
    claims = Counter(
        beside[p] + name for p, archive in archives.items() if inner[p] for name in archive.members
    )
    mounts, owners = defaultdict[str, list[Mount]](list), dict[str, Location]()
    for path, archive in archives.items():
        folder = beside[path]
        if not inner[path] or any(claims[folder + name] > 1 for name in archive.members):
            folder = f"{path[:-4] if is_zip(path) else stem_of(path)}/"
        sizes = {folder + name: member.size for name, member in archive.members.items()}
        if sizes and all(name in loose and loose[name].size == size for name, size in sizes.items()):
            cause = f"its {counted(len(sizes), 'file')} also lie in {folder + inner[path]}"
            findings.append(ALREADY_UNPACKED.finding(cause, file=archive.file))
            continue
        for name, size in sizes.items():
            other = owners.setdefault(name, archive.file)
            if other is not archive.file or (name in loose and loose[name].size != size):
                where = "lies beside it, with another size" if other is archive.file else f"is in {other} too"
                raise ARCHIVES_OVERLAP.error(f"its file {name} {where}", file=archive.file)
        mounts[folder + inner[path]].append(Mount(archive, inner[path]))
    return dict(mounts)
