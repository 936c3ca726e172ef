"""What a source is: it recognises a folder, and lists its samples as a catalog."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, ClassVar

from shardwright.model.findings import FindingKind, Severity
from shardwright.model.options import names
from shardwright.model.progress import Amount, Reporter
from shardwright.model.registry import Registry
from shardwright.sources.base import Catalog
from shardwright.sources.labels.join import TableOptions
from shardwright.sources.options import SourceOptions
from shardwright.storage import FileInfo, Location, locate

if TYPE_CHECKING:
    from shardwright.cluster import ClusterLike
    from shardwright.codecs.meshes.mesh import ReadOptions
    from shardwright.sources.census import Census

AMBIGUOUS_SOURCE = FindingKind(
    "ambiguous-source",
    Severity.ERROR,
    "The source folder can be read in two ways.",
    "Say which is meant with --source NAME.",
)

_FILES_A_REPORT = 2000


class Listing:
    """A source's files. The folder is walked once, however many sources ask."""

    def __init__(
        self, root: Location, reporter: Reporter | None = None, files: dict[str, FileInfo] | None = None
    ) -> None:
        self.root, self._reporter, self._seen = root, reporter or Reporter(), 0
        self._files = files

    def walk(self, folder: Location) -> Iterator[tuple[str, FileInfo]]:
        """`folder.walk`, which tells the user how far it has come."""
        files = folder.walk()
        while batch := list(islice(files, _FILES_A_REPORT)):
            if len(batch) == _FILES_A_REPORT:
                self._reporter.progress("list", Amount(files=self._seen), Amount())
            self._seen += len(batch)
            yield from batch

    @cached_property
    def files(self) -> dict[str, FileInfo]:
        """By relative path, sorted. Hidden folders and desktop litter are left out."""
        return dict(sorted(self.walk(self.root))) if self._files is None else self._files

    @cached_property
    def census(self) -> Census:
        from shardwright.sources.census import Census

        return Census(self)

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [path for path in self.files if path.lower().endswith(suffixes)]


class Fit(IntEnum):
    """How well a source fits a folder. The best one reads it, and two that fit equally well are refused."""

    NONE = 0
    LAST_RESORT = 1
    """The folder has files of its kind, which are as likely to be notes or lists."""
    WEAK = 2
    GENERAL = 3
    """The folder has files of its kind."""
    SPECIFIC = 4
    """It reads all that a general source would, and more."""
    LAYOUT = 5
    """The folder's paths follow a known pattern."""
    EXACT = 6
    """The folder is laid out as only this source's folders are."""


@dataclass(frozen=True)
class Request:
    """All that a source is told about a run."""

    listing: Listing
    options: SourceOptions = field(default_factory=SourceOptions)
    recentre: str | bool = False
    """Whether a far-off shape may be moved before its cast to float32. See `ReadOptions.recentre`."""
    measures: bool = True
    """Whether samples are measured as they are read, since no step will change them."""
    out: Location | None = None
    """None in a dry run, which writes nothing."""
    cluster: ClusterLike = None
    workers: int | None = None
    reporter: Reporter = field(default_factory=Reporter)
    recognised_as: str | None = None
    """The source's name, if nobody has chosen it. It must then not leave out most of the data."""

    @property
    def root(self) -> Location:
        return self.listing.root

    @property
    def read_options(self) -> ReadOptions:
        from shardwright.codecs.meshes.mesh import ReadOptions

        return ReadOptions(self.options.wanted_attributes, self.options.drop_invalid_points, self.recentre)

    @property
    def table(self) -> TableOptions:
        file, columns = self.options.metadata, names(self.options.columns or ())
        return TableOptions(None if file is None else locate(file), columns, self.options.join)

    @property
    def splits(self) -> Location | None:
        return None if self.options.splits is None else locate(self.options.splits)


class Source(ABC):
    """A kind of folder that can be converted. It recognises one, and lists its samples."""

    title: ClassVar[str]
    """Completes "SRC is ...", such as "a folder of meshes"."""
    takes: ClassVar[frozenset[str]] = frozenset()
    """Its options, beside `source`, `exclude` and `split_ratio`, which all take. Others are refused."""
    in_place: ClassVar[bool] = False
    """Whether the shards may lie in SRC, because it reads only some folders there."""
    shuffles: ClassVar[bool] = True
    """False where neighbours share the work of reading, so that samples are written in its order."""

    @abstractmethod
    def fit(self, listing: Listing) -> Fit:
        """Every source is asked about every folder, so look at names, and open as little as possible."""

    def fit_with(self, listing: Listing, options: SourceOptions) -> Fit:
        """For a source whose fit depends on the options."""
        return self.fit(listing)

    def doubt(self, listing: Listing) -> str | None:
        """Why it should read the folder only if it is named, although nothing fits better."""
        return None

    def shows_archive(self, path: str) -> bool:
        """Whether a tar that holds a file of this path is an archive for this source, and not a shard."""
        return False

    def shows_layout(self, names: Listing) -> bool:
        """As `shows_archive`, where only several paths together can tell. The files cannot be opened."""
        return False

    @abstractmethod
    def catalog(self, request: Request) -> Catalog:
        """Its samples, found without opening them. Raises `DataError` or `UsageError`."""


SOURCES = Registry[Source](Source, "source", "shardwright.sources", "shardwright.sources.datasets")
