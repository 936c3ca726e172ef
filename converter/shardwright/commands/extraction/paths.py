"""Names in other people's shards may be anything. The files made for them stay inside OUT."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import islice

from shardwright.codecs.meshes import EXTENSIONS
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.sources.names import file_stem
from shardwright.storage import Location

UNSAFE_PATH = FindingKind(
    "unsafe-path",
    Severity.ERROR,
    "A folder in OUT is a link that leads out of it, and `extract` writes nothing outside OUT.",
    "Remove the link, or choose another OUT.",
    skippable=True,
)
PATH_COLLISION = FindingKind(
    "path-collision",
    Severity.ERROR,
    "Two samples would be extracted to one path.",
    "Extract them into separate folders, with --ids or --where.",
    skippable=True,
)

OUT_IS_SOURCE = FindingKind(
    "out-is-source",
    Severity.ERROR,
    "OUT holds meshes or clouds that `convert` would read, and `extract` would add a second file for each.",
    "Extract into a new folder.",
)

_FILES_LOOKED_AT = 100_000
_SHAPE_FILES = tuple(f".{extension}" for extension in {*EXTENSIONS, "npz"} - {"txt", "bin"})
_LONGEST_NAME = 255
_LONGEST_PATH = 1024


def member_path(key: str, suffix: str) -> str:
    """The member's own name, with its folders, where that is a plain relative path. Else one escaped name."""
    path = f"{key.removeprefix('./')}.{suffix}"
    if _is_plain(path):
        return path
    escaped = f"{file_stem(key)}.{suffix}"
    return escaped if "/" not in suffix and _is_plain(escaped) else file_stem(f"{key}.{suffix}")


def _is_plain(path: str) -> bool:
    if not path.isprintable() or "\\" in path or len(path.encode()) > _LONGEST_PATH:
        return False
    return all(
        part not in ("", ".", "..") and len(part.encode()) <= _LONGEST_NAME for part in path.split("/")
    )


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that these paths lead through."""
    folders = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def collisions(owned: Iterable[tuple[str, str]]) -> Iterator[Finding]:
    """`owned` are paths, each with the id of its sample."""
    owners: dict[str, str] = {}
    for path, sample in owned:
        if path in owners:
            yield PATH_COLLISION.finding(f"{owners[path]!r} needs this path too", sample=sample, file=path)
        owners[path] = sample
    for path in sorted(folders_of(owners) & owners.keys()):
        yield PATH_COLLISION.finding("another sample needs it as a folder", sample=owners[path], file=path)


def links_out(out: Location, paths: Iterable[str]) -> list[Finding]:
    """Folders that are links out of OUT. A file that is a link is replaced, and so does no harm."""
    folders = (out / folder for folder in sorted(folders_of(paths)) if out.is_local)
    return [
        UNSAFE_PATH.finding("it leads out of the output folder", file=folder)
        for folder in folders
        if not out.contains(folder) and out.contains(folder.parent)
    ]


def refuse_source(out: Location, planned: Container[str], ids: Iterable[str]) -> None:
    """Raise if OUT holds an obj/pcd layout, or files of these samples, under other names than ours."""
    wanted = {*ids}
    for path, _ in islice(out.walk(), _FILES_LOOKED_AT):
        if path.lower().endswith(_SHAPE_FILES) and path not in planned:
            bare, folder = path.rpartition(".")[0], path.partition("/models/")[0]
            names = (bare, bare.rpartition("/")[2], folder)
            if path.startswith(("obj/", "pcd/")) or not wanted.isdisjoint(names):
                raise OUT_IS_SOURCE.error(f"it is a source of samples, with files such as {path}", file=out)
