"""What the paths in a tree of meshes say: each file's id, category and split."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shardwright.sources.base import Naming
from shardwright.sources.sample_files import stem

_PATHS = "paths"
SPLIT_NAMES = ("train", "training", "val", "valid", "validation", "test", "testing")
_MODELNET = re.compile(
    rf"(?:[^/]+/)?(?P<category>[^/]+)/(?P<split>{'|'.join(SPLIT_NAMES)})/[^/]+", re.IGNORECASE
)
# Version 1 has no `models` folder.
_SHAPENET = re.compile(
    r"(?:[^/]+/)?(?P<category>[^/]+)/(?P<model>[^/]+)/models/[^/]+|(?P<synset>\d{8})/(?P<old>[^/]+)/model\.\w+"
)


class Place(NamedTuple):
    id: str
    category: str | None = None
    split: str | None = None


class Layout(NamedTuple):
    name: str
    places: dict[str, Place]
    """By relative path."""
    naming: Naming


def recognise(paths: Sequence[str]) -> Layout:
    shapenet, modelnet = _matches(_SHAPENET, paths, ".obj"), _matches(_MODELNET, paths, ".off")
    if layout := _shapenet(paths, shapenet) or _modelnet(paths, modelnet):
        return layout
    reasons = [
        f"{misfit} does not fit the {name} layout"
        for name, matches in [("ShapeNet", shapenet), ("ModelNet", modelnet)]
        if (misfit := _misfit(paths, matches))
    ]
    return Layout("mesh folder", _plain(paths), Naming(_PATHS, *reasons[:1]))


def without_extension(path: str) -> str:
    return path[: path.rfind(".")]


def _matches(pattern: re.Pattern[str], paths: Sequence[str], suffix: str) -> list[re.Match[str]]:
    """Of the paths that fit. Some of them must have the suffix that the dataset is published with."""
    matches = [match for path in paths if (match := pattern.fullmatch(path))]
    return matches if any(match.string.lower().endswith(suffix) for match in matches) else []


def _misfit(paths: Sequence[str], matches: list[re.Match[str]]) -> str | None:
    """A path that does not fit, where most do."""
    if 2 * len(matches) <= len(paths):
        return None
    fitting = {match.string for match in matches}
    return next((path for path in paths if path not in fitting), None)


def _modelnet(paths: Sequence[str], matches: list[re.Match[str]]) -> Layout | None:
    if not matches or len(matches) < len(paths):
        return None
    # ModelNet's own file names are unique. Those of a tree that only looks like it may not be.
    first: dict[str, str] = {}
    bare = ((path, without_extension(path)) for path in paths)
    twin = next((path for path, own in bare if first.setdefault(stem(path), own) != own), None)
    id_of = without_extension if twin else stem
    places = {m.string: Place(id_of(m.string), m["category"], m["split"].lower()) for m in matches}
    naming = Naming(_PATHS, f"{twin} has the name of {first[stem(twin)]}") if twin else Naming("file names")
    return Layout("ModelNet layout", places, naming)


def _shapenet(paths: Sequence[str], matches: list[re.Match[str]]) -> Layout | None:
    places = {}
    for match in matches:
        # A model may be in several synsets.
        synset, model = match["category"] or match["synset"], match["model"] or match["old"]
        places[match.string] = Place(f"{synset}/{model}", synset)
    if not places or len(places) < len(paths) or any(place.split for place in _plain(paths).values()):
        return None
    return Layout("ShapeNet layout", places, Naming("synsets and models"))


def _plain(paths: Sequence[str]) -> dict[str, Place]:
    folders = {path.rpartition("/")[0]: path.split("/")[:-1] for path in paths}
    levels = _Levels(folders.values())
    said = {folder: levels.category_and_split(names) for folder, names in folders.items()}
    return {path: Place(without_extension(path), *said[path.rpartition("/")[0]]) for path in paths}


class _Levels:
    """What a tree's folders are at each depth. `train` is also a class, so its neighbours must tell."""

    def __init__(self, folders: Iterable[list[str]]) -> None:
        self._splits, self._classes = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
        for names in folders:
            for depth, name in enumerate(map(str.lower, names)):
                (self._splits if name in SPLIT_NAMES else self._classes)[depth].add(name)

    def category_and_split(self, names: list[str]) -> tuple[str | None, str | None]:
        is_split = [name.lower() in SPLIT_NAMES and not self._is_vehicle(at) for at, name in enumerate(names)]
        depths = [depth for depth, flag in enumerate(is_split) if flag]
        depth = max(depths, key=lambda at: (len(self._splits[at]), not self._classes[at]), default=None)
        classes = (n for at, n in enumerate(names) if not is_split[at] or (at != depth and self._classes[at]))
        return next(classes, None), None if depth is None else names[depth].lower()

    def _is_vehicle(self, depth: int) -> bool:
        return self._splits[depth] == {"train"} and len(self._classes[depth]) > 1
