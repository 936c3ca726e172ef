"""What the names of HDF5 files say: the split of each, and which of them belong together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.sources.layout.catalog import usual_split
from shardwright.sources.mesh_folder.layouts import SPLIT_NAMES, without_extension
from shardwright.sources.splits.words import SPLIT_WORD
from shardwright.storage import Location

SEVERAL_VARIANTS = FindingKind(
    "several-variants",
    Severity.ERROR,
    "The source holds several variants of a dataset, which may be made from the same objects.",
    "Choose one with --variant NAME. If the files are parts of one dataset, use --variant '*'.",
)

# Parts are counted from 0 or 1, or are padded. A number such as 1024 is more likely a count of points.
_PART = r"(?:0\d*|\d{1,2}|[1-4]\d\d)"
_PART_AFTER_SPLIT = re.compile(rf"^[_.-]?{_PART}(?!\d)(?:-of-\d+)?")
_PART_AT_END = re.compile(rf"(?:[_.-]|(?<=part)|(?<=data)){_PART}$")
_SHOWN = 30


def split_of(path: str) -> str | None:
    """From the file's name, or else from a folder. A name such as `train_val` says nothing."""
    *folders, name = path.split("/")
    said = {usual_split(word) for word in SPLIT_WORD.findall(name)}
    if not said:
        said = {usual_split(folder) for folder in folders if folder.lower() in SPLIT_NAMES}
    return said.pop() if len(said) == 1 else None


def variant_of(path: str) -> str:
    """The path without its split and its part's number."""
    *folders, name = without_extension(path).split("/")
    words = SPLIT_WORD.split(name, maxsplit=1)
    if len(words) == 1 and split_of(path):
        name = ""
    elif len(words) == 1:
        name = _PART_AT_END.sub("", name)
    else:
        after = _PART_AFTER_SPLIT.sub("", words[2])
        name = words[0].rstrip("_.-") + (after if after != words[2] else _PART_AT_END.sub("", after))
    kept = [folder for folder in folders if folder.lower() not in SPLIT_NAMES]
    return "/".join(filter(None, [*kept, name.strip("_.-")])) or "plain"


def choose(paths: Sequence[str], wanted: str | None, root: Location, listed: Collection[str]) -> list[str]:
    """The files of the one variant, or of those that `wanted` names: in full, by their end, or by a glob.

    The `listed` files of one folder belong together, whatever their names.
    """
    variants, first = defaultdict[str, list[str]](list), dict[str, str]()
    for path in paths:
        like = first.setdefault(path.rpartition("/")[0], path) if path in listed else path
        variants[variant_of(like)].append(path)
    shown = ", ".join(list(variants)[:_SHOWN]) + (", ..." if len(variants) > _SHOWN else "")
    if wanted is None:
        if len(variants) > 1 and (listed or any(map(split_of, paths))):
            raise SEVERAL_VARIANTS.error(
                f"its HDF5 files are of {len(variants)} variants: {shown}", file=root
            )
        return list(paths)
    chosen = [name for name in variants if name == wanted or fnmatchcase(name, wanted)]
    if not chosen:
        chosen = [name for name in variants if name.endswith((f"/{wanted}", f"_{wanted}"))]
        if len(chosen) != 1:
            raise UsageError(f"--variant {wanted} does not name one of the variants in {root}: {shown}.")
    return [path for name in chosen for path in variants[name]]
