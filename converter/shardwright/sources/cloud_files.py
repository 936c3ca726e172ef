"""A plain folder of clouds saved as .npz files, or as tables of numbers in .txt files."""

from __future__ import annotations

from contextlib import suppress

from shardwright.codecs.npz import Npz
from shardwright.model.findings import DataError
from shardwright.sources.census import Text, spread
from shardwright.sources.layout.beside import side_files
from shardwright.sources.layout.catalog import Layout, LayoutSource, place_by_folders
from shardwright.sources.layout.parts import positions_among
from shardwright.sources.layout.patterns import CLOUD, Found
from shardwright.sources.mesh_folder.layouts import without_extension
from shardwright.sources.source import Fit, Listing, Request

_LOOKS = 4
_LIST_FOLDERS = ("splits/", "Splits/")
_LABEL_FOLDERS = {"label", "labels", "points_label", "seg", "segment"}


class CloudFiles(LayoutSource):
    title = "a folder of point clouds"
    keeps_all = False

    def fit(self, listing: Listing) -> Fit:
        census = listing.census
        return census.fit_of(len(_arrays(listing)) or census.count(Text.CLOUD))

    def find(self, request: Request) -> Layout:
        listing = request.listing
        paths = _arrays(listing) or _tables(listing)
        beside = side_files(paths, listing.files)
        samples = [Found(without_extension(path), [(CLOUD, path), *beside.get(path, ())]) for path in paths]
        return Layout(samples, place_by_folders(samples))


def _arrays(listing: Listing) -> list[str]:
    """The .npz files, if one of a few holds a cloud."""
    paths = listing.census.unrelated(".npz")
    for path in spread(paths, _LOOKS):
        with suppress(DataError, OSError), (listing.root / path).open() as reader:
            npz = Npz(reader)
            shapes = {name: npz.header(name).shape for name in npz.names}
            if "faces" not in shapes and (positions_among(shapes) or shapes.keys() >= {*"xyz"}):
                return paths
    return []


def _tables(listing: Listing) -> list[str]:
    """The text files, but for those that are known to be something else. Reading will tell about the rest."""
    census = listing.census
    return [
        path
        for path in census.texts
        if census.text_kinds.get(path) not in (Text.PROSE, Text.LIST)
        and not path.startswith(_LIST_FOLDERS)
        and _LABEL_FOLDERS.isdisjoint(path.lower().split("/"))
    ]


SOURCE = CloudFiles
