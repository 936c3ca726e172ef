"""The shards below one folder, by its manifest where it has one, or else by looking."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from shardwright.model.findings import DataError, Finding
from shardwright.reading.patterns import natural_order
from shardwright.reading.refs import ShardRef, ShardSet, guess_split
from shardwright.shards.formats import (
    DAMAGED_INDEX,
    INDEX,
    INDEXED,
    WEBDATASET,
    IndexEntry,
    format_of,
    read_index,
    stem_of,
)
from shardwright.shards.manifest import (
    MERGE_JOURNAL,
    UNFINISHED,
    Journal,
    Manifest,
    read_journal,
    read_manifest,
)
from shardwright.storage import BROKEN, FileInfo, Location, is_litter, lost_folders

_SOURCE_FOLDERS = {"obj", "pcd"}
_REQUESTS_AT_ONCE = 16


def shard_ref(root: Location, name: str, info: FileInfo | None, format: str | None = None) -> ShardRef:
    location = root / name
    split, format = guess_split(name, location.parent.name), format or format_of(name) or WEBDATASET
    return ShardRef(location, name, split, format, *(info or (0, "")), missing=info in (None, BROKEN))


def file_infos(files: list[Location]) -> list[FileInfo | None]:
    if len(files) < 2 or files[0].is_local:
        return [file.info() for file in files]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(lambda file: file.info(), files))


def can_list(folder: Location) -> bool:
    return not folder.address.startswith(("http:", "https:"))


class Folder:
    """A folder that may be a dataset's root. Making one reads its records and nothing else."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.manifest: Manifest | None = None
        self.journal: Journal | None = None
        self._findings: list[Finding] = []
        self._listings: dict[str, dict[str, FileInfo | None]] = {}
        try:
            self.journal = read_journal(root)
            if self.journal:
                self._findings.append(UNFINISHED.finding("the dataset is unfinished", file=root))
            if not self.journal or self.journal.manifest_holds:
                self.manifest = read_manifest(root)
            if not self.manifest and can_list(root) and (root / MERGE_JOURNAL).info():
                self._findings.append(UNFINISHED.finding("`merge --in-place` is unfinished", file=root))
        except DataError as error:
            self._findings += error.findings
        self.has_records = bool(self.manifest or self._findings)

    def covers(self, folder: str) -> bool:
        """Whether its records speak of shards in this subfolder, or are too damaged to tell."""
        if not self.manifest and not self.journal:
            return self.has_records
        return any(name.startswith(folder + "/") for name in self._own_names())

    def shards(self, below: str = "") -> ShardSet:
        """The shards below a subfolder, or all. The findings are about records and indexes alone."""
        findings = list(self._findings)
        prefix = below and below + "/"
        if self.manifest:
            shards = self._by_manifest(self.manifest, prefix, findings)
        else:
            shards = self._by_looking(self._walk(prefix, set()), findings)
        return ShardSet(self.root, shards, self.manifest, self.journal, findings, selection=bool(below))

    def shards_here(self) -> ShardSet:
        """The shards of this folder's own `index.json`, without a look into other folders."""
        findings: list[Finding] = []
        return ShardSet(self.root, self._by_looking([""], findings), findings=findings)

    def _own_names(self) -> list[str]:
        recorded = [shard.path for shard in self.manifest.shards] if self.manifest else []
        return recorded + (self.journal.shards if self.journal else [])

    def _children(self, prefix: str) -> dict[str, FileInfo | None]:
        if prefix not in self._listings:
            folder = self.root / prefix.rstrip("/") if prefix else self.root
            children = folder.children() if can_list(folder) else {}
            self._listings[prefix] = {
                name: info for name, info in children.items() if name[:1] != "." and not is_litter(name)
            }
        return self._listings[prefix]

    def _infos(self, names: list[str]) -> list[FileInfo | None]:
        if not can_list(self.root):
            return file_infos([self.root / name for name in names])
        return [self._children(_prefix(name)).get(posixpath.basename(name)) for name in names]

    def _walk(self, prefix: str, seen: set[str]) -> Iterator[str]:
        """This folder and those below it that may hold shards."""
        place = (self.root / prefix).resolved()
        if place in seen:
            return
        seen.add(place)
        yield prefix
        children = self._children(prefix)
        is_source = children.keys() >= _SOURCE_FOLDERS or "splits" in children or "metadata.csv" in children
        for name, info in children.items():
            if info is None and not name.endswith(".zarr") and not (is_source and name in _SOURCE_FOLDERS):
                yield from self._walk(f"{prefix}{name}/", seen)

    def _files(self, prefixes: Iterable[str]) -> Iterator[ShardRef]:
        for prefix in prefixes:
            for name, info in self._children(prefix).items():
                if info and format_of(name):
                    yield shard_ref(self.root, prefix + name, info)

    def _by_manifest(self, manifest: Manifest, prefix: str, findings: list[Finding]) -> list[ShardRef]:
        records = [record for record in manifest.shards if record.path.startswith(prefix)]
        names = [record.path for record in records]
        entries = {
            _prefix(index) + (entry.compressed or entry.raw).basename: entry
            for index in manifest.indexes
            if index.startswith(prefix)
            for entry in self._index(index, findings, required=True) or ()
        }
        if entries and entries.keys() != set(names) and not self.journal:
            findings.append(DAMAGED_INDEX.finding("it lists other shards than the manifest", file=self.root))
        shards = [
            replace(
                shard_ref(self.root, record.path, info, manifest.format),
                split=record.split,
                record=record,
                indexed=entries.get(record.path),
            )
            for record, info in zip(records, self._infos(names), strict=True)
        ]
        folders = {_prefix(name) for name in self._own_names()} | set(self._split_folders())
        # Mosaic's reader leaves an inflated copy beside each compressed shard.
        known = {*names, *(_prefix(name) + entry.raw.basename for name, entry in entries.items())}
        others = self._files(folder for folder in folders if folder.startswith(prefix))
        return shards + _in_order(
            replace(other, unlisted=True) for other in others if other.name not in known
        )

    def _split_folders(self) -> Iterator[str]:
        """Folders that begin like a split of ours. One look at each spares listing a source's files."""
        for name, info in self._children("").items():
            if info is None and (self.root / f"{name}/{name}-00000.tar").info():
                yield name + "/"

    def _by_looking(self, prefixes: Iterable[str], findings: list[Finding]) -> list[ShardRef]:
        shards: list[ShardRef] = []
        indexed: set[str] = set()
        for prefix in prefixes:
            findings += lost_folders(self.root, ((prefix + k, v) for k, v in self._children(prefix).items()))
            files = _in_order(file for file in self._files([prefix]) if stem_of(file.name) not in indexed)
            entries, needs_index = None, any(file.stored_format.has_index for file in files)
            # While a run is going, an index may be older than the shards beside it.
            if not self.journal and (INDEX in self._children(prefix) or not can_list(self.root)):
                entries = None if files and not needs_index else self._index(prefix + INDEX, findings)
            for entry in entries or ():
                # A merged index at the root and the indexes of its groups name the same shards.
                if (stem := stem_of(prefix + entry.raw.basename)) not in indexed:
                    indexed.add(stem)
                    shards.append(self._indexed_shard(prefix, entry))
            for file in files:
                if stem_of(file.name) not in indexed:
                    shards.append(
                        replace(file, unlisted=entries is not None and file.stored_format.has_index)
                    )
                    if file.stored_format.has_index:
                        indexed.add(stem_of(file.name))
            if needs_index and not self.journal and entries is None and INDEX not in self._children(prefix):
                findings.append(DAMAGED_INDEX.finding("it is missing", file=self.root / (prefix + INDEX)))
        return sorted(shards, key=lambda shard: natural_order(_prefix(shard.name)))

    def _index(
        self, name: str, findings: list[Finding], *, required: bool = False
    ) -> list[IndexEntry] | None:
        try:
            entries = read_index(self.root / name)
        except DataError as error:
            findings += error.findings
            return None
        if entries is None and required:
            findings.append(DAMAGED_INDEX.finding("it is missing", file=self.root / name))
        return entries

    def _indexed_shard(self, prefix: str, entry: IndexEntry) -> ShardRef:
        """The raw file where it is there and whole, since it can be read at any offset."""
        files = [entry.raw, entry.compressed] if entry.compressed else [entry.raw]
        names = [prefix + file.basename for file in files]
        may_be_absent = entry.compressed and not can_list(self.root)
        infos = [(self.root / name).peek() for name in names] if may_be_absent else self._infos(names)
        use_raw = infos[0] is not None and (infos[0].size == entry.raw.size or infos[-1] is None)
        chosen = 0 if use_raw else -1
        return replace(shard_ref(self.root, names[chosen], infos[chosen], INDEXED), indexed=entry)


def _prefix(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _in_order(shards: Iterable[ShardRef]) -> list[ShardRef]:
    return sorted(shards, key=lambda shard: natural_order(shard.name))
