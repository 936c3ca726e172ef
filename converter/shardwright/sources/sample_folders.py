"""Samples whose arrays lie in a file each, named for what they hold, as in Pointcept's folders."""

from __future__ import annotations

import re
from collections import Counter

from shardwright.sources.datasets.s3dis import hold_out_area
from shardwright.sources.layout.catalog import Layout, LayoutSource, place_by_folders
from shardwright.sources.layout.parts import POSITION_NAMES, is_attribute
from shardwright.sources.layout.patterns import CLOUD, MESH, Found
from shardwright.sources.mesh_folder.formats import is_cloud_file
from shardwright.sources.source import Fit, Listing, Request

_FILE = re.compile(r"(?P<id>.+)/(?P<name>[^/.]+)\.npy")
_FOLDER = re.compile(r"(?P<above>(?:.+/)?)(?P<name>[^/]+)/(?P<id>[^/]+)\.npy")
_TOP_FOLDER = re.compile(r"(?P<name>[^/]+)/(?P<id>.+)\.npy")
_ENDING = re.compile(r"(?P<id>.+?)[_.-](?P<name>(?:(?:sem|ins|seg|part|point)_)?[A-Za-z]+\d*)\.npy")


class SampleFolders(LayoutSource):
    title = "a folder for each sample"
    takes = LayoutSource.takes | {"variant"}

    def fit(self, listing: Listing) -> Fit:
        samples = _samples(listing)
        explained = sum(len(found.files) for found in samples)
        if 2 * explained > len(listing.census.shapes):
            return Fit.LAYOUT
        return Fit.WEAK if samples else Fit.NONE

    def shows_archive(self, path: str) -> bool:
        return path.endswith("/coord.npy")

    def shows_layout(self, names: Listing) -> bool:
        """`0.points.npy` beside `0.labels.npy` is how a shard names its members."""
        return any(
            path.rpartition("/")[2].count(".") == 1 for one in _samples(names) for _, path in one.files[1:]
        )

    def find(self, request: Request) -> Layout:
        samples = _samples(request.listing)
        said = hold_out_area(samples, request) or place_by_folders(samples)
        return Layout(samples, said)


def _samples(listing: Listing) -> list[Found]:
    """`ID/colors.npy`, `colors/ID.npy` or `ID_colors.npy`, whichever names attributes beside positions."""
    paths = listing.with_suffix(".npy")
    for form in (_FILE, _FOLDER, _TOP_FOLDER, _ENDING):
        matches = [match for path in paths if (match := form.fullmatch(path))]
        names = Counter(match["name"] for match in matches)
        if not any(map(is_attribute, names)):
            continue
        known = [name for name in names if name.lower() in POSITION_NAMES]
        positions = max(known, key=lambda name: (names[name], name.lower() == "coord"), default=None)
        arrays: dict[str, dict[str, str]] = {}
        for match in matches:
            name = CLOUD if match["name"] == positions else match["name"]
            arrays.setdefault(match.groupdict().get("above", "") + match["id"], {})[name] = match.string
        for name in arrays if form is _ENDING and positions is None else ():
            if f"{name}.npy" in listing.files:
                arrays[name][CLOUD] = f"{name}.npy"
        if any(CLOUD in own and any(map(is_attribute, own)) for own in arrays.values()):
            return _found(arrays, listing if form is _FILE else None)
    return []


def _found(arrays: dict[str, dict[str, str]], folders: Listing | None) -> list[Found]:
    """Where each sample has a folder, a mesh in it is the sample's too."""
    samples = {
        name: Found(name, sorted(own.items(), key=lambda file: file[0] != CLOUD))
        for name, own in arrays.items()
        if CLOUD in own or any(map(is_attribute, own))
    }
    for path in folders.census.shapes if folders else ():
        found = samples.get(path.rpartition("/")[0])
        if found and not is_cloud_file(path) and not path.lower().endswith(".ply"):
            found.files.append((MESH, path))
    return list(samples.values())


SOURCE = SampleFolders
