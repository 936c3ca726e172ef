"""Says which files a source did not use, and refuses a reading that leaves out most of the data."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.sources.source import Listing
from shardwright.storage import BROKEN, Location

UNUSED_FILES = FindingKind(
    "unused-files",
    Severity.NOTE,
    "The source holds files that its reading does not use, so they are in no shard.",
    "If you need them, --source stems keeps files that are named for a shape, and --paths takes any others.",
)
MOSTLY_UNUSED = FindingKind(
    "mostly-unused",
    Severity.ERROR,
    "The reading that was recognised would leave out most of the data in the source.",
    "Say which reading is meant with --source NAME, or name the folder that holds just the dataset.",
)

_KINDS_SHOWN = 6
_REFERRED_TO = (".mtl", ".bin", ".png", ".jpg", ".jpeg")
_DOCUMENT = re.compile(
    r"(?:^|[_ .-])(?:read_?me|licen[cs]e|copying|changelog|citation|terms|requirements|md5sums?)"
    r"(?:[_ .-]|$)|^notes?(?:\.\w+)?$",
    re.IGNORECASE,
)
_DOCUMENT_SUFFIXES = ("txt", "md", "rst", "pdf", "htm", "html", "rtf", "doc", "docx", "bib", "cff")


def is_document(path: str) -> bool:
    """By its name alone, which a cloud in a .txt file may have too. `Census.documents` looks inside."""
    name = path.rpartition("/")[2]
    _, dot, suffix = name.lower().rpartition(".")
    return (not dot or suffix in _DOCUMENT_SUFFIXES) and bool(_DOCUMENT.search(name))


def listed_paths(listing: Listing, places: Iterable[Location]) -> set[str]:
    """The paths in the listing that are these places, or lie in them."""
    paths = {place.address.removeprefix(f"{listing.root.address.rstrip('/')}/") for place in places}
    folders = tuple(f"{path}/" for path in paths)
    return {path for path in listing.files if path in paths or path.startswith(folders)} if paths else set()


def unused_files(
    listing: Listing, used: Collection[str], lists: Iterable[Location] = ()
) -> Iterator[Finding]:
    """`lists` are the tables and the folders of split lists that were read."""
    by_kind, used = defaultdict[str, list[str]](list), {*used, *listed_paths(listing, lists)}
    # Only reading the meshes shows which materials, textures and buffers they refer to.
    if listing.with_suffix(".mtl", ".gltf"):
        used.update(listing.with_suffix(*_REFERRED_TO))
    unused = [path for path in listing.files if path not in used]
    documents = listing.census.documents(unused) if unused else ()
    for path in unused:
        name = path.rpartition("/")[2]
        if not name.startswith(".") and path not in documents:
            by_kind[name[name.rfind(".") :].lower() if "." in name else "other"].append(path)
    kinds = sorted(by_kind.items(), key=lambda item: -len(item[1]))
    said = [
        paths[0] if len(paths) == 1 else f"{counted(len(paths), f'{kind} file')} such as {paths[0]}"
        for kind, paths in kinds[:_KINDS_SHOWN]
    ]
    if rest := sum(len(paths) for _, paths in kinds[_KINDS_SHOWN:]):
        said.append(f"{rest:,} more")
    if said:
        yield UNUSED_FILES.finding(f"did not use {', '.join(said)}")


def refuse_mostly_unused(listing: Listing, known: Collection[str], title: str, name: str) -> None:
    """`known` are the files that a layout reads, or leaves out on purpose."""
    unknown = [path for path in listing.census.other_data if path not in known]
    sizes = (sum(listing.files.get(path, BROKEN).size for path in paths) for paths in (unknown, known))
    if len(unknown) > len(known) and next(sizes) > next(sizes):
        raise MOSTLY_UNUSED.error(
            f"as {title}, it would leave out {counted(len(unknown), 'data file')}, such as {unknown[0]}",
            file=listing.root,
            remedy=f"If that is meant, add --source {name}. Otherwise name another source, or the folder "
            "that holds just the dataset.",
        )
