"""A tree of meshes and scans in any format, such as glTF, PCD or LAZ. See docs/mesh-folders.md."""

from __future__ import annotations

from shardwright.codecs.meshes import read_mesh
from shardwright.model.findings import DataError
from shardwright.sources.base import Catalog
from shardwright.sources.mesh_folder.formats import basic_files, extension, further_files, is_basic, is_sweep
from shardwright.sources.mesh_folder.listing import MeshFolder, catalog_of
from shardwright.sources.source import Fit, Listing, Request

_LARGEST_SWEEP = 64 << 20
_LOOKS = 3


class ShapeFolder(MeshFolder):
    title = "a folder of meshes and scans"

    def fit(self, listing: Listing) -> Fit:
        if not (further := further_files(listing.files)):
            return Fit.WEAK if any(map(is_basic, listing.files)) else Fit.NONE
        if not is_sweep(further[0]):
            return listing.census.fit_of(len(further), of_shapes=True)
        return Fit.WEAK if any(_reads(listing, path) for path in further[:_LOOKS]) else Fit.NONE

    def catalog(self, request: Request) -> Catalog:
        paths = request.listing.files
        return catalog_of(request, [*basic_files(paths), *further_files(paths)])


def _reads(listing: Listing, path: str) -> bool:
    """Any kind of file may end in `.bin`."""
    if listing.files[path].size > _LARGEST_SWEEP:
        return False
    try:
        read_mesh((listing.root / path).read_bytes(), extension(path))
    except (DataError, OSError):
        return False
    return True


SOURCE = ShapeFolder
