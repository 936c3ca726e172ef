"""Which files of a tree are read as meshes and clouds."""

from __future__ import annotations

from collections.abc import Collection

from shardwright.codecs.meshes import CLOUD_EXTENSIONS, EXTENSIONS
from shardwright.sources.mesh_folder.layouts import recognise

BASIC_EXTENSIONS = ("obj", "off", "stl", "glb", "ply", "xyz", "npy")
"""Those of the source `mesh_folder`. They never change, or a rerun would add samples to an old dataset."""
SWEEP = "bin"

# Most `.txt` files are notes and lists, so only a source that looks into them reads any as a cloud.
_SUFFIXES = tuple(f".{name}{gzip}" for name in EXTENSIONS if name != "txt" for gzip in ("", ".gz"))
_BASIC_SUFFIXES = tuple(f".{name}" for name in BASIC_EXTENSIONS)
_FURTHER_SUFFIXES = tuple(set(_SUFFIXES) - set(_BASIC_SUFFIXES))


def extension(path: str) -> str:
    """Such as `ply`, or `ply.gz`."""
    inner = without_gzip(path)
    return path[inner.rfind(".") + 1 :].lower()


def without_gzip(path: str) -> str:
    return path[:-3] if path[-3:].lower() == ".gz" else path


def is_mesh_file(path: str, suffixes: tuple[str, ...] = _SUFFIXES) -> bool:
    return path.lower().endswith(suffixes) and not path.rpartition("/")[2].startswith(".")


def is_cloud_file(path: str) -> bool:
    """A PLY file may be a cloud too, which only reading it shows."""
    return extension(without_gzip(path)) in CLOUD_EXTENSIONS


def is_sweep(path: str) -> bool:
    return extension(without_gzip(path)) == SWEEP


def is_basic(path: str) -> bool:
    return is_mesh_file(path, _BASIC_SUFFIXES)


def basic_files(paths: Collection[str]) -> list[str]:
    return list(filter(is_basic, paths))


def further_files(paths: Collection[str]) -> list[str]:
    """Those in the other formats that can be read without changing the sample or the id of a basic file."""
    found = [path for path in paths if is_mesh_file(path, _FURTHER_SUFFIXES)]
    further = [path for path in found if path == without_gzip(path) or without_gzip(path) not in paths]
    if not further:
        return []
    # Beside other shapes, a `.bin` file is more likely a glTF buffer or a voxel grid than a LiDAR sweep.
    basic = basic_files(paths)
    if basic or not all(map(is_sweep, further)):
        further = [path for path in further if not is_sweep(path)]
    alone = recognise(basic).places
    together = recognise([*basic, *map(without_gzip, further)]).places
    if any(together[path] != place for path, place in alone.items()):
        return []
    taken = {place.id for place in alone.values()}
    return [path for path in further if together[without_gzip(path)].id not in taken]
