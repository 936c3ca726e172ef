"""What the paths in a tree of meshes say: each file's id, category and split."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from shardwright.sources.sample_files import stem

_SPLIT_NAMES = ("train", "training", "val", "valid", "validation", "test", "testing")
_MODELNET = re.compile(
    rf"(?:[^/]+/)?(?P<category>[^/]+)/(?P<split>{'|'.join(_SPLIT_NAMES)})/[^/]+", re.IGNORECASE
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


def recognise(paths: Sequence[str]) -> Layout:
    return (
        _shapenet(paths) or _modelnet(paths) or Layout("mesh folder", {path: _plain(path) for path in paths})
    )


def without_extension(path: str) -> str:
    return path[: path.rfind(".")]


def _matches(pattern: re.Pattern[str], paths: Sequence[str], suffix: str) -> list[re.Match[str]]:
    """A match for every path, or none. Some file must have the suffix that the dataset is published with."""
    matches = [match for path in paths if (match := pattern.fullmatch(path))]
    typical = any(path.lower().endswith(suffix) for path in paths)
    return matches if typical and len(matches) == len(paths) else []


def _modelnet(paths: Sequence[str]) -> Layout | None:
    matches = _matches(_MODELNET, paths, ".off")
    # ModelNet's own file names are unique. Those of a tree that only looks like it may not be.
    unique = len(set(map(stem, paths))) == len(set(map(without_extension, paths)))
    id_of = stem if unique else without_extension
    places = {m.string: Place(id_of(m.string), m["category"], m["split"].lower()) for m in matches}
    return Layout("ModelNet layout", places) if places else None


def _shapenet(paths: Sequence[str]) -> Layout | None:
    places = {}
    for match in _matches(_SHAPENET, paths, ".obj"):
        # A model may be in several synsets.
        synset, model = match["category"] or match["synset"], match["model"] or match["old"]
        places[match.string] = Place(f"{synset}/{model}", synset)
    in_split_folders = any(_plain(path).split for path in places)
    return Layout("ShapeNet layout", places) if places and not in_split_folders else None


def _plain(path: str) -> Place:
    folders = path.split("/")[:-1]
    split = next((name.lower() for name in folders if name.lower() in _SPLIT_NAMES), None)
    category = next((name for name in folders if name.lower() not in _SPLIT_NAMES), None)
    return Place(without_extension(path), category, split)
