"""A folder of text files as samples. See docs/text.md."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from shardwright.cluster.task import prefetch_map
from shardwright.codecs.text import TEXT_TOO_LARGE, check_encoding, decode
from shardwright.model.findings import DataError, UsageError
from shardwright.model.progress import Reporter
from shardwright.model.sample import Sample
from shardwright.model.schema import FILE, Schema
from shardwright.model.wording import counted, format_size, printable
from shardwright.shards.manifest import TOKEN_COUNTS
from shardwright.sources.base import Catalog, Entry, SampleReader
from shardwright.sources.census import Text, outweighs
from shardwright.sources.sample_files import File
from shardwright.sources.source import Fit, Listing, Request, Source
from shardwright.sources.splits.lists import ONLY_SPLIT
from shardwright.storage import FileInfo, Location, PathLike, io_finding, locate, lost_folders

if TYPE_CHECKING:
    from shardwright.cluster import ClusterLike

TEXT = "text"
MAX_TEXT_BYTES = 1_000_000_000

_SUFFIX = ".txt"
_BYTES_AHEAD = 64_000_000
_FILES_A_BATCH = 1024

_log = logging.getLogger("shardwright")


class TextFolder(Source):
    title = "a folder of text files"
    takes = frozenset({"encoding", "tokenizer", "concat_tokens", "bos_text", "eos_text", "no_wrap"})
    shuffles = False

    def fit(self, listing: Listing) -> Fit:
        return listing.census.prose_fit() if listing.with_suffix(_SUFFIX) else Fit.NONE

    def doubt(self, listing: Listing) -> str | None:
        census = listing.census
        if census.count(Text.CLOUD, Text.NUMBERS) > census.prose:
            return "its .txt files hold numbers, but not the rows of a point cloud"
        if (others := census.other_data) and (not census.prose or outweighs(len(others), census.prose)):
            return f"as text, it would leave out {counted(len(others), 'data file')}, such as {others[0]}"
        return None

    def catalog(self, request: Request) -> Catalog:
        return catalog(
            request.root,
            **{name: getattr(request.options, name) for name in self.takes},
            counts_file=request.out and request.out / TOKEN_COUNTS,
            cluster=request.cluster,
            workers=request.workers,
            reporter=request.reporter,
        )


def catalog(
    root: Location,
    *,
    encoding: str | None = None,
    tokenizer: PathLike | None = None,
    concat_tokens: int | None = None,
    bos_text: str | None = None,
    eos_text: str | None = None,
    no_wrap: bool = False,
    counts_file: Location | None = None,
    cluster: ClusterLike = None,
    workers: int | None = None,
    reporter: Reporter | None = None,
) -> Catalog:
    """A sample for each file, or with a tokenizer, for each run of `concat_tokens` tokens.

    Write the entries in their order: neighbours share the work of tokenizing. `counts_file` remembers
    each file's count of tokens, so that the next run tokenizes only what has changed.
    """
    encoding, reporter = check_encoding(encoding), reporter or Reporter()
    if (tokenizer is None) != (concat_tokens is None):
        raise UsageError(
            "--tokenizer and --concat-tokens go together, as in --tokenizer gpt2 --concat-tokens 2048."
        )
    if tokenizer is None and (bos_text or eos_text or no_wrap):
        raise UsageError("--bos-text, --eos-text and --no-wrap need --tokenizer and --concat-tokens.")
    files, others = _text_files(root)
    findings = list(lost_folders(root, others.items()))
    if others:
        reporter.note(f"Leaving out {counted(len(others), 'file')} not named *.txt, such as {min(others)!r}")
    if tokenizer is not None and concat_tokens is not None:
        from shardwright.sources.text.packing import Packing, packed_catalog
        from shardwright.sources.text.tokens import Corpus

        packing = Packing(concat_tokens, bos_text or "", eos_text or "", no_wrap)
        corpus = Corpus.open(root, encoding, tokenizer)
        counts = corpus.count(files, counts_file, cluster=cluster, workers=workers, reporter=reporter)
        packed = packed_catalog(corpus, counts, packing, reporter)
        packed.findings += findings
        return packed
    return Catalog(
        description="text files",
        splits={
            ONLY_SPLIT: [Entry(text_id(file.path), file.stamp, (file.path, file.size)) for file in files]
        },
        reader=_TextReader(root, encoding),
        inputs=[root],
        schema=Schema({TEXT: FILE}),
        options={"encoding": encoding or "utf-8"},
        findings=findings,
    )


def iter_text(
    paths: PathLike | Iterable[PathLike], *, encoding: str | None = None
) -> Iterator[dict[str, str]]:
    """Yield `{"text": ...}` for each file, in order, as `convert` would store it.

    Each path or URL names a file, or a folder that stands for its .txt files, sorted by path. Remote files
    are fetched ahead in bounded memory. A file that is missing or does not decode raises `DataError` when
    its turn comes.
    """
    several = [paths] if isinstance(paths, str | os.PathLike | Location) else paths
    return _texts(map(locate, several), check_encoding(encoding))


def text_id(path: str) -> str:
    """The path less `.txt`. Other spellings of the suffix stay, so that no two files share an id."""
    stem = path.removesuffix(_SUFFIX)
    return stem if stem and not stem.lower().endswith(_SUFFIX) else path


class _TextReader(SampleReader):
    def __init__(self, root: Location, encoding: str | None) -> None:
        self._root, self._encoding = root, encoding
        self.waits_on_network = not root.is_local

    def read(self, entry: Entry) -> Sample:
        path, size = entry.address
        text = _read(self._root / path, size, self._encoding)
        return Sample(entry.id, self.key(entry), {TEXT: text.encode()})


def _text_files(root: Location) -> tuple[list[File], dict[str, FileInfo]]:
    files, others = [], {}
    for path, info in root.walk():
        if path.lower().endswith(_SUFFIX):
            files.append(File(path, *info))
        else:
            others[path] = info
    return sorted(files), others


def _read(file: Location, size: int, encoding: str | None) -> str:
    if size > MAX_TEXT_BYTES:
        raise TEXT_TOO_LARGE.error(
            f"the file has {format_size(size)}; one sample may have {format_size(MAX_TEXT_BYTES)}",
            file=file,
            remedy="Split the file, or pack it with --tokenizer and --concat-tokens, which have no limit.",
        )
    try:
        return decode(file.read_bytes(), encoding, file).text
    except OSError as error:
        raise DataError([io_finding(error, file)]) from None


def _texts(places: Iterable[Location], encoding: str | None) -> Iterator[dict[str, str]]:
    for batch in _batches(places):
        is_remote = not all(file.is_local for file, _ in batch)
        with closing(
            prefetch_map(lambda item: _read(*item, encoding), batch, waits_on_network=is_remote)
        ) as texts:
            yield from ({TEXT: text} for text in texts)


def _batches(places: Iterable[Location]) -> Iterator[list[tuple[Location, int]]]:
    """Runs of files that may all be in memory at once."""
    batch, held = list[tuple[Location, int]](), 0
    with closing(prefetch_map(_sized_files, places, waits_on_network=True)) as listings:
        for file, size in (item for listing in listings for item in listing):
            if batch and (held + size > _BYTES_AHEAD or len(batch) == _FILES_A_BATCH):
                yield batch
                batch, held = [], 0
            batch.append((file, size))
            held += size
    yield batch


def _sized_files(place: Location) -> list[tuple[Location, int]]:
    try:
        if info := place.info():
            return [(place, info.size)]
        if place.is_dir():
            files, others = _text_files(place)
            for finding in lost_folders(place, others.items()):
                _log.warning("%s", printable(str(finding)))
            if not files:
                raise UsageError(f"{place} holds no .txt files. Name other files one by one.")
            return [(place / file.path, file.size) for file in files]
    except OSError as error:
        raise DataError([io_finding(error, place)]) from None
    return [(place, 0)]  # Reading it will say what is wrong, after the files before it.
