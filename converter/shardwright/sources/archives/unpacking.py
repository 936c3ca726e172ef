"""The archives of a source, and the tree that they would unpack to."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from shardwright.cluster.task import prefetch_map
from shardwright.model.findings import Finding
from shardwright.shards.content import Inflated, StoredFile
from shardwright.shards.tar.reader import tar_content
from shardwright.sources.archives.location import Archive, Unpacked
from shardwright.sources.archives.members import (
    blaming,
    inflates_too_far,
    is_archive,
    is_zip,
    most_inflated,
)
from shardwright.sources.archives.mounting import mounted
from shardwright.sources.archives.scratch import Scratch
from shardwright.sources.source import Listing
from shardwright.storage import FileInfo, Location

_PIECE = 4 << 20


def archives_in(listing: Listing) -> dict[str, FileInfo]:
    """By path. Where the source is itself an archive, its path is empty."""
    if is_archive(listing.root.name) and (info := listing.root.info()):
        return {"": info}
    return {
        path: info
        for path, info in listing.files.items()
        if is_archive(path) and not path.rpartition("/")[2].startswith(".")
    }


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
    tree, remarks = mounted(root, archives, loose)
    return Listing(Unpacked(tree)), findings + remarks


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
