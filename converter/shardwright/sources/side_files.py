"""Opens the files that a mesh refers to, and keeps their stamps, so that a rerun notices a change."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass

from shardwright.codecs.extensions import SHAPE_FILES
from shardwright.codecs.meshes.mesh import UNSUPPORTED_MESH
from shardwright.codecs.meshes.side_files import MISSING_SIDE_FILE, OUTSIDE_SOURCE
from shardwright.model.findings import DataError
from shardwright.model.wording import format_size
from shardwright.sources.base import Stamps
from shardwright.sources.source import Listing
from shardwright.storage import Location, io_finding
from shardwright.storage.errors import broken_link_in

MAX_SIDE_FILE_BYTES = 4_000_000_000

_LONGEST_NAME, _LONGEST_PATH = 255, 1024
_SHAPES = tuple(f".{extension}" for extension in (*SHAPE_FILES, "npy", "npz"))


@dataclass(frozen=True)
class SideFiles:
    """Serves as `ReadOptions.open_file` for the mesh file at `path` below `root`."""

    root: Location
    path: str
    stamps: Stamps
    """Gets each file that was looked for."""

    def __call__(self, reference: str) -> bytes:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), reference))
        if path.partition("/")[0] in ("..", ""):
            raise OUTSIDE_SOURCE.error(f"{reference[:200]!r} lies outside the source, and is never opened")
        if not _can_exist(path):
            raise MISSING_SIDE_FILE.error(f"{reference[:200]!r} is not the name of a file")
        file = self.root / path
        try:
            # Stamped first, so that a change during the read shows at the next run.
            info = file.info()
            self.stamps.setdefault(path, info.stamp if info else "")
            # A link to nothing may lead to a disk that dropped out. Reading it says so.
            if info is None and not (file.is_local and broken_link_in(file.address)):
                raise MISSING_SIDE_FILE.error(f"the source has no file {path!r}")
            if info and info.size > MAX_SIDE_FILE_BYTES:
                sizes = f"{format_size(info.size)}, and the limit is {format_size(MAX_SIDE_FILE_BYTES)}"
                raise UNSUPPORTED_MESH.error(f"it refers to {path!r}, which has {sizes}")
            return file.read_bytes()
        except OSError as error:
            raise DataError([io_finding(error, file)]) from None


def stamp_of(root: Location, path: str) -> str:
    info = (root / path).info()
    return info.stamp if info else ""


class ListedStamps:
    """As `stamp_of`, but without a request wherever the listing knows.

    Shapes are most of a listing and hardly ever a side file, so their stamps are not kept.
    """

    def __init__(self, listing: Listing) -> None:
        self._root = listing.root
        self._stamps = {
            path: info.stamp for path, info in listing.files.items() if not path.endswith(_SHAPES)
        }

    def __call__(self, path: str) -> str:
        if path in self._stamps:
            return self._stamps[path]
        # A listing leaves out hidden folders, and second links to a folder.
        may_exist = self._root.is_local or "/." in f"/{path}" or path.endswith(_SHAPES)
        return stamp_of(self._root, path) if may_exist else ""


def _can_exist(path: str) -> bool:
    """The system would answer other names with an error, which would pass for a failing disk."""
    try:
        name = path.encode()
    except UnicodeEncodeError:
        return False
    longest = max(map(len, name.split(b"/")))
    return path != "." and b"\0" not in name and longest <= _LONGEST_NAME and len(name) <= _LONGEST_PATH
