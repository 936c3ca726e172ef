"""A plain folder of clouds saved as .npz files, or as tables of numbers in .txt files."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress

from shardwright.codecs.npz import Npz
from shardwright.model.findings import DataError
from shardwright.sources.census import FEWEST_POINTS, Text, kind_of_text, outweighs, spread, table_shape
from shardwright.sources.layout.beside import side_files
from shardwright.sources.layout.catalog import Layout, LayoutSource, place_by_folders
from shardwright.sources.layout.parts import positions_among
from shardwright.sources.layout.patterns import CLOUD, Found
from shardwright.sources.mesh_folder.layouts import without_extension
from shardwright.sources.sample_files import stem
from shardwright.sources.source import Fit, Listing, Request

_LOOKS = 4
_TEXT_LOOKS = 48
_LIST_FOLDERS = ("splits/", "Splits/")
_LABEL_FOLDERS = {"label", "labels", "points_label", "seg", "segment"}
_MATRICES = {(3, 3), (3, 4), (4, 4), (1, 9), (1, 12), (1, 16)}
_LARGEST_MATRIX = 1024
"""In bytes."""
_LAST_WORD = re.compile(r"[_.-][^_./-]*$")


class CloudFiles(LayoutSource):
    title = "a folder of point clouds"
    keeps_all = False

    def fit(self, listing: Listing) -> Fit:
        census = listing.census
        return census.fit_of(max(len(_arrays(listing)), census.count(Text.CLOUD)))

    def find(self, request: Request) -> Layout:
        listing = request.listing
        arrays = _arrays(listing)
        paths = sorted([*arrays, *_tables_beside(arrays, listing)]) if arrays else _tables(listing)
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
    paths = [
        path
        for path in census.texts
        if census.text_kinds.get(path) not in (Text.PROSE, Text.LIST)
        and not path.startswith(_LIST_FOLDERS)
        and _LABEL_FOLDERS.isdisjoint(path.lower().split("/"))
    ]
    matrices = _matrices(paths, listing)
    return [path for path in paths if path not in matrices] or paths


def _matrices(paths: list[str], listing: Listing) -> set[str]:
    """Tables of a few rows that have the shape of a pose, or are named for a cloud, as `a_box.txt` is."""
    small = [path for path in paths if listing.files[path].size <= _LARGEST_MATRIX]
    names = set(map(without_extension, paths)) if small else set()
    found = set()
    for path, text in listing.census.starts(small):
        bare, shape = without_extension(path), table_shape(text)
        is_named_for_one = (owner := _LAST_WORD.sub("", bare)) != bare and owner in names
        if shape and (shape in _MATRICES or (shape[0] < FEWEST_POINTS and is_named_for_one)):
            found.add(path)
    return found


def _tables_beside(arrays: list[str], listing: Listing) -> list[str]:
    """The text clouds that are samples of their own: neither side files of the .npz files, nor strays."""
    stems, folders = set(map(stem, arrays)), Counter(path.rpartition("/")[0] for path in arrays)
    paths = [
        path for path in _tables(listing) if stems.isdisjoint([stem(path), _LAST_WORD.sub("", stem(path))])
    ]
    # Where each sample has a folder, the rest of that folder is the sample's too.
    if len(folders) == len(arrays) > 1:
        owned = [path for path in paths if path.rpartition("/")[0] in folders]
        names = Counter(map(stem, owned))
        paths = [path for path in paths if names[stem(path)] < len(arrays)]
    starts = list(listing.census.starts(spread(paths, _TEXT_LOOKS)))
    clouds = sum(kind_of_text(start) is Text.CLOUD for _, start in starts) * len(paths) / (len(starts) or 1)
    return paths if clouds and not outweighs(len(arrays), clouds) else []


SOURCE = CloudFiles
