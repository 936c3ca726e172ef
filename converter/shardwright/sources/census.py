"""What kinds of files a folder holds, so that a source can tell a dataset of its kind from a stray file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import TypeVar
from weakref import proxy

from shardwright.cluster.task import prefetch_map
from shardwright.codecs.text import without_mark
from shardwright.model.findings import DataError
from shardwright.shards.formats import format_of
from shardwright.sources.mesh_folder.formats import is_basic, is_mesh_file, is_sweep, without_gzip
from shardwright.sources.sample_files import stem
from shardwright.sources.source import Fit, Listing
from shardwright.sources.unused import is_document
from shardwright.storage import Location

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")

_Item = TypeVar("_Item")

_LOOKS = 48
_START = 4096
_GOLDEN = 0.6180339887
FEWEST_POINTS = 5
"""A shorter table is more likely a camera's matrix."""
_LIST = re.compile(r"train|val|test|list|names|files|class|categor|synset|split", re.IGNORECASE)
_SENTENCE = re.compile(rb"(?:\S+[ ]+){4}\S")
_CELL_END = re.compile(rb"[\s,;|]+")
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_OTHER_DATA = (*HDF5_SUFFIXES, ".npz", ".pth", ".pt", ".pkl", ".dat", ".mat", ".tfrecord", ".7z", ".rar")


class Text(Enum):
    PROSE = auto()
    LIST = auto()
    """Of ids, files or classes."""
    CLOUD = auto()
    NUMBERS = auto()
    """Too few columns or rows for a cloud."""
    EMPTY = auto()


def spread(items: Sequence[_Item], count: int) -> Sequence[_Item]:
    """At most `count` of the items, from all over. Even steps would miss one of two kinds that alternate."""
    if len(items) <= count:
        return items
    bounds = pairwise(len(items) * part // count for part in range(count + 1))
    return [items[start + int(n * _GOLDEN % 1 * (end - start))] for n, (start, end) in enumerate(bounds)]


def outweighs(count: float, other: float) -> bool:
    """Whether `count` samples are too many to pass for strays beside `other` samples."""
    return count > 2 * other + 1


def is_data_file(path: str) -> bool:
    return is_mesh_file(path) or path.lower().endswith(_OTHER_DATA)


def start_of(file: Location) -> bytes:
    """Empty for a file that cannot be read. The source that needs it will say why."""
    try:
        with file.open() as reader:
            return reader.read_at(0, _START)
    except (OSError, DataError):
        return b""


def table_shape(text: bytes) -> tuple[int, int] | None:
    """The rows and columns of a text that is nothing but a table of numbers."""
    rows = [_cells(line) for line in without_mark(text).splitlines() if line.strip()]
    is_table = len(set(map(len, rows))) == 1 and all(_NUMBER.fullmatch(cell) for row in rows for cell in row)
    return (len(rows), len(rows[0])) if is_table else None


def _cells(line: bytes) -> list[bytes]:
    return _CELL_END.split(line.strip(b" \t,;|").replace(b'"', b""))


def kind_of_text(start: bytes, name: str = "") -> Text:
    lines = [line for line in without_mark(start).splitlines() if line.strip()]
    if len(start) >= _START and len(lines) > 1:
        lines.pop()
    if not lines:
        return Text.EMPTY
    rows = list(map(_cells, lines))
    widths = [len(row) for row in rows if all(map(_NUMBER.fullmatch, row[: len(row) - (len(row) > 50)]))]
    # A table may have a title and a header.
    is_table = 4 * len(widths) >= 3 * len(rows) or len(widths) >= max(FEWEST_POINTS, len(rows) - 3)
    if is_table and sorted(widths)[len(widths) // 2] >= 3:
        return Text.CLOUD if len(widths) >= FEWEST_POINTS else Text.NUMBERS
    if _LIST.search(name) and not any(map(_SENTENCE.search, lines)):
        return Text.LIST
    return Text.NUMBERS if is_table and sum(widths) > 1 else Text.PROSE


class Census:
    def __init__(self, listing: Listing) -> None:
        # The listing holds its census, and in a cycle both would outlast the planning.
        self._listing: Listing = proxy(listing)
        self.shapes = [path for path in listing.files if is_mesh_file(path) and not is_sweep(path)]
        self.basic = sum(map(is_basic, self.shapes))

    def unrelated(self, *suffixes: str) -> list[str]:
        """The files of this kind that are not named for a shape, and do not lie in a folder of one shape."""
        if not (paths := self._listing.with_suffix(*suffixes)):
            return []
        stems, folders = self._stems_and_folders

        def is_related(path: str) -> bool:
            *above, name = path.split("/")
            return (
                name.startswith(".")
                or stem(path) in stems
                or name.partition(".")[0] in stems
                or any(folder in stems for folder in above)
                or any("/".join(above[:end]) in folders for end in range(1, len(above) + 1))
            )

        return [path for path in paths if not is_related(path)]

    @cached_property
    def _stems_and_folders(self) -> tuple[set[str], set[str]]:
        folders = Counter(path.rpartition("/")[0] for path in self.shapes)
        return {stem(without_gzip(path)) for path in self.shapes}, {f for f, n in folders.items() if n == 1}

    def starts(self, paths: Sequence[str]) -> Iterable[tuple[str, bytes]]:
        """Each path with its file's first bytes."""
        root = self._listing.root
        starts = prefetch_map(start_of, [root / path for path in paths], waits_on_network=not root.is_local)
        return zip(paths, starts, strict=True)

    def documents(self, paths: Iterable[str]) -> set[str]:
        """The READMEs, licences and notes among them. `license_plate.txt` may be a cloud."""
        files = self._listing.files
        # Each model may come with the same licence, and one look does for all.
        keys = {path: (path.rpartition("/")[2], files[path].size) for path in paths if is_document(path)}
        texts = {key: path for path, key in keys.items() if path.lower().endswith(".txt")}
        starts = self.starts(list(texts.values()))
        clouds = {keys[path] for path, start in starts if kind_of_text(start) is Text.CLOUD}
        return {path for path, key in keys.items() if key not in clouds}

    @cached_property
    def texts(self) -> list[str]:
        documents = self.documents(paths := self.unrelated(".txt"))
        return [path for path in paths if path not in documents]

    @cached_property
    def text_kinds(self) -> dict[str, Text]:
        """Of a few of `texts`, and of those at the top that are named like lists."""
        lists = [path for path in self.texts if "/" not in path and _LIST.search(path)]
        paths = list(dict.fromkeys([*spread(self.texts, _LOOKS), *spread(lists, _LOOKS // 2)]))
        return {path: kind_of_text(start, stem(path)) for path, start in self.starts(paths)}

    def count(self, *kinds: Text) -> float:
        """About how many of `texts` are of these kinds."""
        looked_at = spread(self.texts, _LOOKS)
        return (
            sum(self.text_kinds[path] in kinds for path in looked_at)
            * len(self.texts)
            / (len(looked_at) or 1)
        )

    @cached_property
    def prose(self) -> float:
        return self.count(Text.PROSE)

    @cached_property
    def other_data(self) -> list[str]:
        """The files that hold numbers in a binary format, or shapes in any."""
        return [path for path in self._listing.files if is_data_file(path)]

    def prose_fit(self) -> Fit:
        if self.basic:
            return Fit.GENERAL if outweighs(self.prose, self.basic) else Fit.LAST_RESORT
        others = len(self.other_data) + self.count(Text.CLOUD)
        shards = sum(1 for path in self._listing.files if format_of(path))
        is_corpus = self.prose and self.prose >= shards and not outweighs(others, self.prose)
        return Fit.GENERAL if is_corpus else Fit.LAST_RESORT

    def fit_of(self, samples: float, *, of_shapes: bool = False) -> Fit:
        """For a source that finds this many samples. Beside more shapes or prose, they are strays."""
        if not samples:
            return Fit.NONE
        if self.shapes and not of_shapes:
            return Fit.GENERAL if outweighs(samples, len(self.shapes)) else Fit.WEAK
        return Fit.GENERAL if self.basic or samples >= self.prose else Fit.WEAK
