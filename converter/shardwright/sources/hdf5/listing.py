"""The samples of a folder of HDF5 files, as ModelNet40, ScanObjectNN and ShapeNetPart are published."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from shardwright.codecs.attributes import common_name, is_label
from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.model.sample import ROW_MISMATCH
from shardwright.model.wording import counted
from shardwright.sources.base import Catalog
from shardwright.sources.census import HDF5_SUFFIXES, spread
from shardwright.sources.gather import MISSING_FILE
from shardwright.sources.hdf5.file_lists import FileLists
from shardwright.sources.hdf5.files import Hdf5File
from shardwright.sources.hdf5.reader import Hdf5Reader, label_arrays, row_arrays
from shardwright.sources.hdf5.variants import choose
from shardwright.sources.layout.catalog import Layout, LayoutSource
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.parts import is_attribute, label_value
from shardwright.sources.layout.patterns import CLOUD, Found
from shardwright.sources.mesh_folder.layouts import without_extension
from shardwright.sources.source import Fit, Listing, Request
from shardwright.sources.unused import UNUSED_FILES

UNKNOWN_CLASS = FindingKind(
    "unknown-class",
    Severity.ERROR,
    "A sample's class number has no line in the dataset's list of class names.",
    "Check that the list belongs to these files.",
    skippable=True,
)

MOST_ROWS = 20_000_000

_LOOKS = 4
_CLASS_LISTS = ("shape_names.txt", "all_object_categories.txt", "class_names.txt", "classes.txt")
_SHOWN = 8
_SCANOBJECTNN = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)


class Hdf5Rows(LayoutSource):
    title = "rows of HDF5 arrays"
    takes = LayoutSource.takes | {"variant"}
    reader = Hdf5Reader
    shuffles = False

    def fit(self, listing: Listing) -> Fit:
        paths, rows = _paths(listing), 0
        looked_at = spread(paths, _LOOKS)
        for path in looked_at:
            with suppress(DataError, OSError, UsageError), closing(Hdf5File(listing.root / path)) as file:
                rows += file.count
        if rows:
            return listing.census.fit_of(rows * len(paths) / len(looked_at))
        # Alone, files that cannot be read are taken on, so that the user learns why.
        return Fit.WEAK if paths and not listing.census.prose else Fit.NONE

    def shows_archive(self, path: str) -> bool:
        return path.lower().endswith(HDF5_SUFFIXES)

    def catalog(self, request: Request) -> Catalog:
        catalog = super().catalog(replace(request, listing=(listing := _as_folder(request.listing))))
        catalog.inputs = [request.root if place == listing.root else place for place in catalog.inputs]
        return catalog

    def find(self, request: Request) -> Layout:
        listing, lists = request.listing, Lists(request, [])
        layout, present = lists.layout, _paths(listing)
        file_lists = FileLists(lists, listing, present)
        paths = choose(present, request.options.variant, request.root, file_lists.listed)
        layout.passed_over = present
        class_names, unused = cache(partial(_class_names, lists, listing)), dict[str, str]()
        for path in paths:
            split = file_lists.split_of(path)
            try:
                file_lists.require_one_split(path)
                with closing(Hdf5File(listing.root / path)) as file:
                    names = class_names(path.rpartition("/")[0], "objectdataset" in path)
                    samples, left = _samples(file, path, lists, request, names)
                    for name in (*left, *file.others, *file.attributes()):
                        unused.setdefault(name, path)
            except DataError as error:
                problems = error.located(sample=without_extension(path), file=listing.root / path).findings
                samples = [Found(without_extension(path), [(CLOUD, path)], problems=problems)]
            for found in samples:
                found.split = split
            layout.samples += samples
        if unused:
            shown = ", ".join(list(unused)[:_SHOWN])
            shown += f", {len(unused) - _SHOWN:,} more" if len(unused) > _SHOWN else ""
            remedy = "If you need them, save them as arrays or single values at the top of each file."
            first = listing.root / next(iter(unused.values()))
            layout.findings.append(UNUSED_FILES.finding(f"did not use {shown}", file=first, remedy=remedy))
        layout.samples += file_lists.missing(paths)
        layout.said += [counted(len(paths), "file"), *file_lists.said(paths)]
        return layout


def _paths(listing: Listing) -> list[str]:
    """In the order of their numbers."""
    paths = [
        p for p in _as_folder(listing).with_suffix(*HDF5_SUFFIXES) if not p.rpartition("/")[2].startswith(".")
    ]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(12), path))


def _as_folder(listing: Listing) -> Listing:
    """One HDF5 file may be the whole source."""
    root = listing.root
    info = root.info() if root.name.lower().endswith(HDF5_SUFFIXES) else None
    return Listing(root.parent, files={root.name: info}) if info else listing


def _samples(
    file: Hdf5File, path: str, lists: Lists, request: Request, names: Sequence[str]
) -> tuple[list[Found], list[str]]:
    """With the names of the arrays that none of them gets."""
    place, name = request.root / path, without_extension(path)
    if file.positions is None or file.count > MOST_ROWS:
        held = ", ".join([*(f"{name} {shape}" for name, shape in file.shapes.items()), *file.others][:8])
        raise MISSING_FILE.error(
            f"it has no array of positions with the shape (samples, points, 3) and at most {MOST_ROWS:,} "
            f"samples. It holds: {held or 'nothing'}",
            remedy="Name that array `data` or `points`, or move the file out of the source.",
        )
    singles = file.scalars()
    if file.is_one_sample:
        singles |= {array: file.read(array) for array in label_arrays(file)}
    shared = {_column(array): _label(array, label_value(value)) for array, value in singles.items()}
    if file.is_one_sample:
        samples, unused = [Found(name, [(CLOUD, path)], shared)], list[str]()
    else:
        columns, unused = _columns(file, path, lists, request)
        files = [(CLOUD, path)]
        samples = [
            Found(
                f"{name}/{row:05d}", files, shared | {key: own[row] for key, own in columns.items()}, row=row
            )
            for row in range(file.count)
        ]
    for found in samples if names else ():
        found.problems = tuple(_name_class(found, names, place))
    return samples, unused


def _columns(
    file: Hdf5File, path: str, lists: Lists, request: Request
) -> tuple[dict[str, list[Any]], list[str]]:
    """The labels of a file's rows, and the arrays that are neither labels nor members."""
    unused, columns = list[str](), dict[str, list[Any]]()
    for array, shape in file.shapes.items():
        if shape[0] != file.count and is_attribute(array):
            cause = f"{array} has {counted(shape[0], 'row')}, and {file.positions} has {file.count:,}"
            raise ROW_MISMATCH.error(cause, remedy="Make the file again.")
        if shape[0] == file.count and array not in row_arrays(file):
            values = file.read(array)
            if values.dtype.kind in "biufS":
                columns[_column(array)] = [
                    _label(array, label_value(value)) for value in values.reshape(-1, 1)
                ]
                continue
        unused += [array] * (array not in row_arrays(file))
    if (listed := _row_names(path)) in request.listing.files:
        columns["file"] = lists.from_json(listed, lambda rows: [str(row) for row in rows])
        if len(columns["file"]) != file.count:
            cause = f"it names {counted(len(columns['file']), 'row')}, and {path} has {file.count:,}"
            raise ROW_MISMATCH.error(cause, file=request.root / listed, remedy="Download both files again.")
    return columns, unused


def _column(array: str) -> str:
    return "original_id" if array == "id" else array


def _label(name: str, value: Any) -> Any:
    return (
        int(value)
        if is_label(common_name(name)) and isinstance(value, float) and value.is_integer()
        else value
    )


def _name_class(found: Found, names: Sequence[str], file: object) -> Iterator[Finding]:
    if type(number := found.labels.get("label")) is int:
        if 0 <= number < len(names):
            found.labels.setdefault("category", names[number])
        else:
            cause = f"its label is {number}, and the list has {counted(len(names), 'name')}, counted from 0"
            yield UNKNOWN_CLASS.finding(cause, sample=found.id, file=file)


def _row_names(path: str) -> str:
    """`ply_data_train0.h5` has its rows' names in `ply_data_train_0_id2file.json`."""
    return re.sub(r"_?(\d+)$", r"_\1", without_extension(path)) + "_id2file.json"


def _class_names(lists: Lists, listing: Listing, folder: str, is_scanobjectnn: bool) -> Sequence[str]:
    for path in (
        f"{place}/{name}".lstrip("/")
        for place in (folder, folder.rpartition("/")[0])
        for name in _CLASS_LISTS
    ):
        if path in listing.files:
            lists.layout.said.append(f"class names from {path}")
            return [re.sub(r"\s+\d{8}$", "", line) for line in lists.lines(path)]
    return _SCANOBJECTNN if is_scanobjectnn else ()
