"""Tell what kind of source a folder is, and hand it the options that it takes."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.sources import obj_pcd
from shardwright.sources.base import Catalog
from shardwright.sources.splits.ratio import parse_split_ratio, split_by_ratio
from shardwright.storage import Location

OBJ_PCD, MESH_FOLDER, TEXT_FOLDER = "the obj/pcd layout", "a folder of meshes", "a folder of text files"

_SPLITTING = {"splits", "split_ratio"}
_OPTIONS = {
    OBJ_PCD: {*_SPLITTING, "encoding", "points", "normalize"},
    MESH_FOLDER: {*_SPLITTING, "encoding", "points", "normalize", "normals", "weld"},
    TEXT_FOLDER: {"split_ratio", "encoding", "tokenizer", "concat_tokens", "bos_text", "eos_text", "no_wrap"},
}

UNKNOWN_SOURCE = FindingKind(
    "unknown-source",
    Severity.ERROR,
    "The source folder holds nothing that can be converted.",
    "SRC holds obj/ and pcd/ folders, mesh files (OBJ, OFF, PLY, STL, GLB) or .txt files. "
    "Is it mounted? For shards, use reshard.",
)


def detect(root: Location) -> str:
    if obj_pcd.recognises(root):
        return OBJ_PCD
    if not root.is_dir():
        raise UsageError(
            f"The source {root} {'is a file, not a folder' if root.info() else 'does not exist'}."
        )

    from shardwright.sources import mesh_folder
    from shardwright.sources.text import files as text

    if mesh_folder.recognises(root):
        return MESH_FOLDER
    if text.recognises(root):
        return TEXT_FOLDER
    raise UNKNOWN_SOURCE.error("it holds no meshes, clouds or text files", file=root)


def open_catalog(
    root: Location,
    kind: str,
    asked: Mapping[str, Any],
    *,
    seed: int,
    sampling: str,
    counting: Mapping[str, Any],
) -> Catalog:
    """`asked` holds the options that only some sources take, and `counting` where tokens are counted."""
    given = {name: value for name, value in asked.items() if value is not None and value is not False}
    if idle := sorted(given.keys() - _OPTIONS[kind]):
        raise UsageError(f"--{idle[0].replace('_', '-')} does not apply to {root}, which is {kind}.")
    if given.keys() >= _SPLITTING:
        raise UsageError("--splits and --split-ratio both say what the splits are. Give one of the two.")
    ratio = parse_split_ratio(given.pop("split_ratio")) if "split_ratio" in given else None
    given.pop("normalize", None)
    if kind == MESH_FOLDER:
        from shardwright.sources import mesh_folder

        return mesh_folder.catalog(root, split_ratio=ratio, seed=seed, sampling=sampling, **given)
    if kind == TEXT_FOLDER:
        from shardwright.sources.text import files as text

        catalog = text.catalog(root, **given, **counting)
    else:
        catalog = obj_pcd.catalog(root, splits=given.get("splits"), encoding=given.get("encoding"))
    if ratio:
        catalog.splits = split_by_ratio(chain.from_iterable(catalog.splits.values()), ratio)
    return catalog
