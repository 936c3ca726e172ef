"""Files that a mesh file refers to: glTF buffers, OBJ materials and textures."""

from __future__ import annotations

import re

from shardwright.codecs.meshes.mesh import ReadOptions
from shardwright.model.findings import FindingKind, Severity

MISSING_SIDE_FILE = FindingKind(
    "missing-side-file",
    Severity.ERROR,
    "A mesh keeps its geometry in another file, which is not there.",
    "Put the file where the mesh expects it, or export the model as one GLB file.",
    skippable=True,
)
OUTSIDE_SOURCE = FindingKind(
    "outside-source",
    Severity.ERROR,
    "A mesh keeps its geometry at a URL or at a path outside the source, which is never opened.",
    "Copy the file into the source and refer to it by a relative path, or export the model as one GLB file.",
    skippable=True,
)

_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:")


def open_side_file(reference: str, options: ReadOptions) -> bytes:
    """`options.open_file` sees only relative paths, and raises one of the two errors above."""
    path = relative_path(reference)
    if options.open_file is None:
        raise MISSING_SIDE_FILE.error(f"the file refers to another file, {path[:200]!r}")
    return options.open_file(path)


def relative_path(reference: str) -> str:
    path = reference.replace("\\", "/")
    if _ABSOLUTE.match(path):
        raise OUTSIDE_SOURCE.error(f"{reference[:200]!r} is a URL or an absolute path, and is never opened")
    return path


def path_text(name: bytes) -> str:
    """A name from a format that states no encoding. What is not UTF-8 mostly comes from Windows."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("latin-1")
