"""Side files: the labels, captions and pictures that have the stem of a sample's shape."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from shardwright.model.schema import LABELS
from shardwright.sources.layout.reader import LABEL_FILES
from shardwright.sources.mesh_folder.formats import without_gzip
from shardwright.sources.mesh_folder.layouts import without_extension

_PICTURES = ("png", "jpg", "jpeg", "webp")
_KINDS = frozenset({*LABEL_FILES, *_PICTURES, "txt", "json", "cls"})


def side_files(shapes: Collection[str], paths: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """For each shape's path that has any, the members' names and paths.

    `a.txt` and `a.depth.png` beside `a.ply` are `txt` and `depth.png`. `captions/a.txt` is `captions.txt`,
    if only one shape is called `a`.
    """
    if not (candidates := [path for path in paths if path.rpartition(".")[2].lower() in _KINDS]):
        return {}
    by_path = {without_extension(without_gzip(path)): path for path in shapes}
    names = Counter(bare.rpartition("/")[2] for bare in by_path)
    by_name = {name: path for bare, path in by_path.items() if names[name := bare.rpartition("/")[2]] == 1}
    taken, found = set(shapes), dict[str, list[tuple[str, str]]]()
    for path in candidates:
        bare, kind = without_extension(path), path.rpartition(".")[2].lower()
        # A picture beside a material file is a texture.
        if path in taken or (kind in _PICTURES and f"{bare}.mtl" in paths):
            continue
        for shape, name in _owners(bare, by_path, by_name):
            found.setdefault(shape, []).append((_member(name, kind), path))
            break
    return found


def _owners(bare: str, by_path: Mapping[str, str], by_name: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    if bare in by_path:
        yield by_path[bare], ""
    start, _, name = bare.rpartition(".")
    if start in by_path and "/" not in name:
        yield by_path[start], name
    *folders, last = bare.split("/")
    if last in by_name:
        own = [folder for folder in folders if folder not in by_name[last].split("/")]
        yield by_name[last], own[0] if own else ""


def _member(name: str, kind: str) -> str:
    if kind in LABEL_FILES:
        return "segment"
    if kind == "txt" and name.lower() in ("label", "labels", "points_label", "seg", "segment"):
        return "segment"
    return LABELS if kind == "json" and not name else f"{name}.{kind}".removeprefix(".")
