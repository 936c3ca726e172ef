"""Side files: the labels, captions and pictures that have the stem of a sample's shape."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from shardwright.model.schema import LABELS
from shardwright.sources.layout.reader import LABEL_FILES, PICTURES
from shardwright.sources.mesh_folder.formats import without_gzip
from shardwright.sources.mesh_folder.layouts import without_extension

_KINDS = frozenset({*LABEL_FILES, *PICTURES, "txt", "json", "cls"})


def side_files(shapes: Collection[str], paths: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """For each shape's path that has any, the members' names and paths.

    `a.txt` and `a.depth.png` beside `a.ply` are `txt` and `depth.png`. `captions/a.txt` is `captions.txt`,
    if only one shape is called `a`, or only one has a path that differs in just that folder.
    """
    if not (candidates := [path for path in paths if path.rpartition(".")[2].lower() in _KINDS]):
        return {}
    owners, taken, found = _Owners(shapes), set(shapes), dict[str, list[tuple[str, str]]]()
    for path in candidates:
        bare, kind = without_extension(path), path.rpartition(".")[2].lower()
        # A picture beside a material file is a texture.
        if path in taken or (kind in PICTURES and f"{bare}.mtl" in paths):
            continue
        for shape, name in owners.of(bare):
            found.setdefault(shape, []).append((_member(name, kind), path))
            break
    return found


class _Owners:
    """The shapes, by the paths that their side files may have. Paths are without their extension."""

    def __init__(self, shapes: Collection[str]) -> None:
        self._by_path = {without_extension(without_gzip(path)): path for path in shapes}
        self._by_name = _if_unique((bare.rpartition("/")[2], path) for bare, path in self._by_path.items())
        self._folders = {folder for bare in self._by_path for folder in bare.split("/")[:-1]}

    def of(self, bare: str) -> Iterator[tuple[str, str]]:
        """Each shape that the file may belong to, the likeliest first, and what its path adds."""
        if bare in self._by_path:
            yield self._by_path[bare], ""
        start, _, name = bare.rpartition(".")
        if start in self._by_path and "/" not in name:
            yield self._by_path[start], name
        *folders, last = bare.split("/")
        if last not in self._by_name:
            return
        only = self._by_name[last]
        for shape in filter(None, [only] if only else map(self._by_outline.get, _outlines(bare))):
            own = [folder for folder in folders if folder not in shape.split("/")]
            # `test/7.seg` is not for `train/7.ply`, even if `test/7.ply` is missing.
            if self._folders.isdisjoint(own):
                yield shape, own[0] if own else ""

    @cached_property
    def _by_outline(self) -> dict[str, str | None]:
        return _if_unique((one, path) for bare, path in self._by_path.items() for one in _outlines(bare))


def _outlines(bare: str) -> list[str]:
    """The path with each of its folders left blank in turn."""
    names = bare.split("/")
    return ["/".join([*names[:at], "", *names[at + 1 :]]) for at in range(len(names) - 1)]


def _if_unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """A key that comes twice gets None."""
    found: dict[str, str | None] = {}
    for key, value in pairs:
        found[key] = None if key in found else value
    return found


def _member(name: str, kind: str) -> str:
    if kind in LABEL_FILES:
        return "segment"
    if kind == "txt" and name.lower() in ("label", "labels", "points_label", "seg", "segment"):
        return "segment"
    return LABELS if kind == "json" and not name else f"{name}.{kind}".removeprefix(".")
