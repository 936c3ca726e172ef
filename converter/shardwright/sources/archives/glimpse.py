"""A look into a few of a source's archives, to tell whether its data lies in them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from shardwright.model.findings import DataError
from shardwright.shards.manifest import MANIFEST
from shardwright.sources.archives.members import is_zip, most_inflated, stored_members
from shardwright.sources.archives.mounting import archive_stem
from shardwright.sources.archives.unpacking import archives_in
from shardwright.sources.census import is_data_file, spread
from shardwright.sources.mesh_folder.formats import extension
from shardwright.sources.source import Listing, Source
from shardwright.sources.unused import is_document
from shardwright.storage import FileInfo, Location, is_litter

_ARCHIVES_SEEN = 6
_ARCHIVES_COMPARED = 200
_TAR_MEMBERS_SEEN = 200
_TAR_BYTES_SEEN = 32 << 20

_Sizes = dict[str, int]
"""Of an archive's files, by name."""


class Glimpse(NamedTuple):
    samples: float
    """About how many data files are in the archives, and not beside them too."""
    has_zips: bool
    has_texts: bool
    """Whether a zip holds .txt files."""
    has_shards: bool
    not_unpacked: str | None
    """Where archives lie unpacked in part, a file that is still missing."""


def glimpse(listing: Listing, sources: Collection[Source], *, is_thorough: bool) -> Glimpse:
    """A tar counts only if a source knows its files. `is_thorough` searches it to its end for one."""
    infos = archives_in(listing)

    def is_no_shard(name: str) -> bool:
        return any(source.shows_archive(name) for source in sources)

    def look(path: str, is_sought: Callable[[str], bool] | None) -> _Sizes:
        return _members(listing.root / path if path else listing.root, infos[path].size, is_sought)

    seen = {
        path: look(path, is_no_shard if is_thorough else None) for path in _some_of_each_kind(list(infos))
    }
    if copies := _copies(seen, listing.files):
        # Unpacking may have stopped at any file. Only a compressed tar is too costly to list in full.
        for path in {*seen, *spread(list(infos), _ARCHIVES_COMPARED)}:
            if path.lower().endswith(".tar"):
                seen[path] = look(path, lambda _: False)
            elif path not in seen:
                seen[path] = look(path, None)
        copies = _copies(seen, listing.files)
    tars = {path: sizes for path, sizes in seen.items() if not is_zip(path or listing.root.name)}
    is_layout = _hold_a_layout(tars, listing.root, sources)
    shards = {
        path
        for path, sizes in tars.items()
        if not any(is_no_shard(name) or (is_layout and is_data_file(name)) for name in sizes)
    }
    packed = [
        (path, name)
        for path in seen.keys() - shards
        for name in seen[path]
        if (path, name) not in copies and not is_document(name)
    ]
    count = sum(is_data_file(name) or is_no_shard(name) for _, name in packed)
    kinds = {extension(name) for _, name in copies if is_data_file(name) or extension(name) == "txt"}
    return Glimpse(
        samples=count * len(infos) / (len(seen) or 1),
        has_zips=any(is_zip(path or listing.root.name) for path in infos),
        has_texts=any(extension(name) == "txt" for path in seen.keys() - tars for name in seen[path]),
        has_shards=bool(shards),
        not_unpacked=min(
            (f"{name} of {path}" for path, name in packed if extension(name) in kinds), default=None
        ),
    )


def _some_of_each_kind(paths: Sequence[str]) -> list[str]:
    """One `7_meshes.tar` among a hundred such as `7_images.tar` is seen too."""
    kinds = {re.sub(r"[0-9a-f]{8,}|\d+", "0", path): path for path in reversed(paths)}
    firsts = spread(sorted(kinds.values()), _ARCHIVES_SEEN)
    return sorted({*spread(paths, _ARCHIVES_SEEN), *firsts})


def _members(file: Location, size: int, is_sought: Callable[[str], bool] | None) -> _Sizes:
    """Of a tar, the first few, and on until one `is_sought`.

    Damage ends the list: it matters only if the archive turns out to be needed.
    """
    sizes: _Sizes = {}
    if not is_zip(file.name) and _has_records(file):
        return sizes
    with suppress(DataError, OSError), closing(stored_members(file, file.name)) as members:
        for name, member in members:
            if not any(map(is_litter, name.split("/"))):
                sizes[posixpath.normpath(name.replace("\\", "/"))] = member.size
                is_sought = None if is_sought is None or is_sought(name) else is_sought
            end = member.offset + member.size
            is_enough = len(sizes) >= _TAR_MEMBERS_SEEN or end > _TAR_BYTES_SEEN
            if member.crc is None and (end > most_inflated(size) if is_sought else is_enough):
                break
    return sizes


def _has_records(tar: Location) -> bool:
    return any((folder / MANIFEST).peek() for folder in (tar.parent, tar.parent.parent))


def _hold_a_layout(tars: Mapping[str, _Sizes], root: Location, sources: Collection[Source]) -> bool:
    files = {
        name if "/" in name or len(tars) == 1 else f"{archive_stem(path)}/{name}": FileInfo(size, "")
        for path, sizes in tars.items()
        for name, size in sizes.items()
    }
    return any(source.shows_layout(Listing(root, files=files)) for source in sources)


def _copies(seen: Mapping[str, _Sizes], loose: Mapping[str, FileInfo]) -> set[tuple[str, str]]:
    """The archives' files that also lie unpacked, in any folder. Some of those may have been edited."""
    wanted = {name for sizes in seen.values() for name in sizes if not is_document(name)}
    last_names, found = set(map(posixpath.basename, wanted)), dict[str, dict[str, int]]()
    for path, info in loose.items():
        names = path.split("/")
        for start in range(len(names)) if names[-1] in last_names else ():
            if (name := "/".join(names[start:])) in wanted:
                found.setdefault(name, {})["/".join(names[:start])] = info.size
    copies = set()
    for path, sizes in seen.items():
        # A name without a folder, such as `0.npy`, says too little to be looked for everywhere.
        near = (
            {(beside := posixpath.dirname(path)), posixpath.join(beside, archive_stem(path))} if path else ()
        )
        folders = {
            folder
            for name, size in sizes.items()
            for folder, own in found.get(name, {}).items()
            if own == size and ("/" in name or folder in near)
        }
        copies |= {(path, name) for name in sizes if not folders.isdisjoint(found.get(name, ()))}
    return copies
