"""`open_dataset`: the samples of any shards, in order, by position or by key. See docs/reading.md."""

from __future__ import annotations

import logging
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, SupportsIndex, overload

from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.sample import key_for
from shardwright.model.schema import Schema
from shardwright.model.wording import counted, parse_size, printable
from shardwright.reading.classes import distinct_values
from shardwright.reading.decoding import Decode, Decoding, SampleDict
from shardwright.reading.discovery import Paths, ShardRef, ShardSet, find_shards, path_list
from shardwright.reading.display import as_html, described
from shardwright.reading.reading import OnError, Reading
from shardwright.reading.sample_index import SampleIndex
from shardwright.reading.schema import schema_of
from shardwright.reading.selectors import Renamer, Selector, as_predicate, as_rename
from shardwright.reading.shard_cache import ShardCache
from shardwright.reading.shard_pass import ShardPass
from shardwright.storage import PathLike, locate
from shardwright.storage.cache_folder import cache_folder

if TYPE_CHECKING:
    import dask.bag
    import dask.dataframe
    import pyarrow as pa

SAMPLE_DROPPED = FindingKind(
    "dropped-by-decoder",
    Severity.ERROR,
    "A sample was asked for by position or key, and a decoder dropped it.",
    "Iterate, or use `Dataset.read`, which gives None for such a sample.",
)

_SHARDS_AHEAD = 2

_log = logging.getLogger("shardwright")


def open_dataset(
    path: Paths,
    split: str | None = None,
    *,
    members: Selector | None = None,
    files: Selector | None = None,
    rename: Renamer | None = None,
    decode: Decode = True,
    images: Literal["array", "pil"] = "array",
    allow_pickle: bool = False,
    expand_json: bool = False,
    gunzip: bool = False,
    on_error: OnError = "fail",
    cache_size: str | int | None = None,
    cache_dir: PathLike | None = None,
) -> Dataset:
    """Open WebDataset or MDS shards, ours or anyone's. No shard is read yet.

    Args:
        path: A folder, a shard, a glob, a brace pattern, a URL, or a list of them.
        split: The one split to read. By default, all.
        members: The suffixes to read: a function, or a list of literals and globs. `pcd` means `pcd.npy`.
        files: The same for whole file names, before they are grouped into samples.
        rename: A function of a file's name, or a list of them, applied before `files`.
        decode: True to decode by extension, False for bytes, or a function of the sample, or a list of
            functions and True. A function drops a sample by returning None or by setting `__bad__`.
        images: Whether images decode to NumPy arrays or to PIL images.
        allow_pickle: Load `pt`, `pth`, `pkl` and `pickle` members, which can run any code.
        expand_json: Copy the fields of the `json` member into the sample.
        gunzip: Inflate `.gz` members, and decode them by the extension before that. They keep their names.
        on_error: "skip", or a function that gets the `Finding`, leaves bad samples out.
            A cut or rewritten shard, or a failure of I/O or memory, is an error even so.
        cache_size: Download remote shards ahead of iteration, and keep at most this much, such as "50GB".
        cache_dir: Where to keep them. By default `shards` in shardwright's cache folder.

    Raises:
        DataError: The dataset is unfinished, or a shard is missing or of the wrong size.
    """
    if on_error not in ("fail", "skip") and not callable(on_error):
        raise UsageError(f"on_error= takes 'fail', 'skip' or a function, not {on_error!r}.")
    decoding = Decoding.of(decode, images, allow_pickle=allow_pickle, expand_json=expand_json, gunzip=gunzip)
    cache = _shard_cache(cache_size, cache_dir)
    reading = Reading(as_predicate(members, "members"), as_rename(rename, files), decoding, on_error, cache)
    paths = path_list(path)
    found = find_shards(paths, split)
    found.require_whole()
    for finding in found.findings:
        _log.warning("%s", printable(str(finding)))
    if members and rename is None and found.manifest and found.manifest.members:
        _check_members(members, found.manifest.members)
    return Dataset(found, reading, paths)


def _check_members(members: Selector, known: list[str]) -> None:
    have = f"The samples have: {', '.join(known)}."
    choices = [members] if callable(members) or isinstance(members, str) else list(members)
    idle = [one for one in choices if not any(map(as_predicate(one, "members") or bool, known))]
    if idle and idle == choices:
        raise UsageError(f"members={members!r} selects nothing. {have}")
    for choice in idle:
        _log.warning("%s", printable(f"In members=, {choice!r} selects nothing. {have}"))


def _shard_cache(size: str | int | None, folder: PathLike | None) -> ShardCache | None:
    if size is None:
        if folder is not None:
            raise UsageError("cache_dir= needs a bound, such as cache_size='50GB'.")
        return None
    if folder is None and (base := cache_folder()):
        folder = base / "shards"
    if folder is None or not (place := locate(folder)).is_local:
        raise UsageError("The cache needs a local folder. Name one with cache_dir=.")
    return ShardCache(place.address, parse_size(size))


class Dataset:
    """Samples as dicts keyed by suffix, with `__key__` and `__url__`. `open_dataset` makes one.

    Threads may share it, and it can be pickled or forked. Iterating needs no index. All else does, and
    the first use reads it from the manifest's table or the cache, or else scans the shards' headers.
    """

    def __init__(self, found: ShardSet, reading: Reading, paths: Sequence[PathLike] = ()) -> None:
        self._found, self._reading, self._paths = found, reading, list(paths) or [found.root]
        self._index = SampleIndex(found, reading)

    @property
    def shards(self) -> list[ShardRef]:
        return self._found.shards

    @property
    def splits(self) -> list[str]:
        return self._found.splits

    @cached_property
    def schema(self) -> Schema:
        """Each stored member's dtype, shape and roles: as recorded, or else inferred from a few samples."""
        return schema_of(self._found.present)

    @property
    def shard_starts(self) -> list[int]:
        """The position of each shard's first sample, and then the length."""
        return self._index.starts

    @property
    def skipped(self) -> list[Finding]:
        """Why this process has left samples out so far, under `on_error`."""
        return self._reading.skipped

    @cached_property
    def classes(self) -> list[Any]:
        """The values of the label `category`, as `classes_of` gives them."""
        return self.classes_of("category")

    def classes_of(self, label: str) -> list[Any]:
        """A label's distinct values in all splits, sorted. A value's place in the list is its class id."""
        return distinct_values(self._found, self._paths, label)

    def keys(self) -> list[str]:
        keys: list[str] = self._index.members.keys.to_pylist()
        return keys

    def index(self, key: str) -> int:
        """The position of the sample with this key, or else with this id. Raises `KeyError`."""
        positions = self._positions_of(key)
        if not positions:
            raise KeyError(key)
        if len(positions) > 1:
            shards = ", ".join(self._index.sample(position).shard.name for position in positions[:3])
            raise UsageError(
                f"{counted(len(positions), 'sample')} have the key {key!r}, in {shards}."
                " Open one split or shard, or ask by position."
            )
        return positions[0]

    def read(self, positions: Iterable[SupportsIndex]) -> list[SampleDict | None]:
        """These samples in this order, with None for each that is dropped or skipped.

        They are fetched in stored order, and several at once over a network.
        """
        fetched = self._index.fetch(list(map(self._position, positions)))
        return list(map(self._reading.decode, fetched))

    def table(self, *, geometry: bool = False) -> pa.Table:
        """A row for each position, with its labels. `geometry` has meshes measured that are not yet."""
        table, unreadable = self._index.table(geometry=geometry)
        for finding in unreadable:
            _log.warning("%s", printable(str(finding)))
        return table

    def to_bag(self) -> dask.bag.Bag:
        """The samples as a Dask bag, in order. A partition is a shard, or a part of a large one."""
        from shardwright.reading.to_dask import to_bag

        return to_bag(self._reading, self._index.parts())

    def to_dataframe(self, meta: Mapping[str, Any] | None = None) -> dask.dataframe.DataFrame:
        """The same as a Dask DataFrame. `meta` gives columns and dtypes; by default the first samples do."""
        from shardwright.reading.to_dask import to_dataframe

        return to_dataframe(self._reading, self._index.parts(), meta)

    def close(self) -> None:
        """Close the shards that are open. A later read opens them again."""
        self._reading.close()

    def __len__(self) -> int:
        return self._index.starts[-1]

    def __iter__(self) -> Iterator[SampleDict]:
        with closing(ShardPass(self._reading)) as shard_pass:
            for number, (shard, places) in enumerate(self._index.parts(), 1):
                shard_pass.move_to([shard], self.shards[number : number + _SHARDS_AHEAD])
                yield from shard_pass.reading.shard(shard, places)

    @overload
    def __getitem__(self, which: SupportsIndex | str) -> SampleDict: ...
    @overload
    def __getitem__(self, which: slice) -> list[SampleDict]: ...
    def __getitem__(self, which: SupportsIndex | str | slice) -> SampleDict | list[SampleDict]:
        if isinstance(which, slice):
            return self.__getitems__(range(len(self))[which])
        place = self._index.sample(self.index(which) if isinstance(which, str) else self._position(which))
        if (sample := self._reading.one(place)) is None:
            raise SAMPLE_DROPPED.error("a decoder dropped it", sample=place.key, file=place.shard.location)
        return sample

    def __getitems__(self, positions: Sequence[SupportsIndex]) -> list[SampleDict]:
        """How PyTorch's `DataLoader` fetches a batch."""
        return [sample for sample in self.read(positions) if sample is not None]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and bool(self._positions_of(key))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Dataset of {described(self._found)}>"

    def _repr_html_(self) -> str:
        return as_html(self._found, self.schema)

    def _position(self, position: SupportsIndex) -> int:
        position, length = operator.index(position), len(self)
        if not -length <= position < length:
            raise IndexError(f"there is no position {position:,} among {counted(length, 'sample')}")
        return position % length

    def _positions_of(self, key: str) -> list[int]:
        spellings = (key, key_for(key), "./" + key_for(key))
        return next(filter(None, map(self._index.members.positions_of, spellings)), [])


def index_of(dataset: Dataset) -> SampleIndex:
    """The inside of a dataset, for the loader."""
    return dataset._index


def shards_of(dataset: Dataset) -> ShardSet:
    """Its shards with their records, for a copy."""
    return dataset._found


def part_of(dataset: Dataset, split: str) -> Dataset:
    """One split, read in the same way."""
    shards = [shard for shard in dataset.shards if shard.split == split]
    return Dataset(replace(dataset._found, shards=shards, selection=True), dataset._reading, dataset._paths)
