"""Chooses the source that reads a folder, and applies the options that all sources share."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from typing import NamedTuple

from shardwright.model.findings import DataError, Finding, FindingKind, Severity, UsageError
from shardwright.model.options import flag
from shardwright.sources.archives.glimpse import Glimpse, glimpse
from shardwright.sources.archives.location import Unpacked
from shardwright.sources.archives.scratch import Scratch
from shardwright.sources.archives.unpacking import archives_in, unpacked
from shardwright.sources.base import Catalog
from shardwright.sources.entries import joined
from shardwright.sources.exclusion import exclude
from shardwright.sources.options import SourceOptions
from shardwright.sources.source import AMBIGUOUS_SOURCE, SOURCES, Fit, Listing, Request, Source
from shardwright.sources.splits.ratio import (
    models_in_two_splits,
    overridden,
    parse_split_ratio,
    split_by_ratio,
)
from shardwright.storage import locate

UNKNOWN_SOURCE = FindingKind(
    "unknown-source",
    Severity.ERROR,
    "The source folder holds nothing that can be converted.",
    "Is it mounted? docs/layouts.md lists what is read, and how --paths describes any other layout.",
)
EARLIER_READING = FindingKind(
    "earlier-reading",
    Severity.NOTE,
    "Another source fits SRC better than the one that made OUT. A rerun keeps to the one that made it.",
    "To change, name the other with --source, and add --overwrite.",
)

ARCHIVES = "archives"
"""As a source's name: what is in the archives. `archives/NAME` also says which source reads that."""

_FIRST = "obj_pcd"
"""It is told by two folder names, which spares a walk through the whole tree."""
_TAKEN_BY_ALL = {"source", "exclude", "split_ratio"}


class Choice(NamedTuple):
    name: str
    source: Source
    listing: Listing
    """With the files in archives, if those are what is read."""
    findings: tuple[Finding, ...] = ()
    is_guess: bool = False
    """Whether it was recognised, and neither named nor taken from an earlier run."""

    @property
    def is_outdated(self) -> bool:
        return any(finding.code == EARLIER_READING.name for finding in self.findings)


def choose_source(
    listing: Listing,
    options: SourceOptions | None = None,
    earlier: str | None = None,
    scratch: Scratch | None = None,
) -> Choice:
    """The source that is named, or else the one that made OUT while it still fits, or else the best fit.

    Archives are looked into only with `scratch`.
    """
    options = options or SourceOptions()
    name = options.source or ("paths" if options.paths is not None else None)
    return _Chooser(listing, options, scratch).choose(name, earlier)


class _Chooser:
    def __init__(self, listing: Listing, options: SourceOptions, scratch: Scratch | None) -> None:
        self._listing, self._root, self._options, self._scratch = listing, listing.root, options, scratch

    def choose(self, name: str | None, earlier: str | None) -> Choice:
        if name:
            return self._named(name)
        if earlier in (None, _FIRST) and (first := SOURCES.get(_FIRST)()).fit(self._listing):
            return Choice(_FIRST, first, self._listing)
        if earlier and earlier.startswith(f"{ARCHIVES}/") and self._has_archives:
            return self._in_archives(None, earlier.partition("/")[2])
        if earlier and self._fits.get(earlier):
            return Choice(earlier, self._sources[earlier], self._listing, self._better_than(earlier))
        if len(self._best) > 1:
            readings = " or ".join(f"{self._title(other)} (--source {other})" for other in self._best)
            if ARCHIVES in self._best and (missing := self._glimpse.not_unpacked):
                readings += f". Its archives are unpacked only in part: {missing} is missing"
            raise AMBIGUOUS_SOURCE.error(f"it may be {readings}", file=self._root)
        if self._best == [ARCHIVES]:
            return self._in_archives(None, None)
        if not self._best:
            raise self._nothing_fits()
        source = self._sources[name := self._best[0]]
        if doubt := source.doubt(self._listing):
            remedy = f"If it is {source.title}, add --source {name}. Otherwise describe it with --paths."
            raise UNKNOWN_SOURCE.error(doubt, file=self._root, remedy=remedy)
        return Choice(name, source, self._listing, is_guess=True)

    def _named(self, name: str) -> Choice:
        outer, _, inner = name.partition("/")
        source = None if outer == ARCHIVES and self._scratch else SOURCES.get(name)()
        if source and self._root.is_dir() and name == _FIRST and source.fit(self._listing):
            return Choice(name, source, self._listing)
        is_fit = source and source.fit_with(self._listing, self._options)
        if not is_fit and self._has_archives:
            return self._in_archives(name if source else inner or None, None)
        if not is_fit and not self._root.exists():
            raise self._nothing_fits()
        if source is None:
            raise UsageError(f"--source {name} needs zip or tar archives, and {self._root} has none.")
        return Choice(name, source, self._listing)

    def _in_archives(self, name: str | None, earlier: str | None) -> Choice:
        assert self._scratch
        listing, findings = unpacked(self._listing, self._scratch)
        name = name or ("paths" if self._options.paths is not None else None)
        inner = _Chooser(listing, self._options, None).choose(name, earlier)
        return inner._replace(name=f"{ARCHIVES}/{inner.name}", findings=(*findings, *inner.findings))

    def _better_than(self, earlier: str) -> tuple[Finding, ...]:
        if earlier in self._best:
            return ()
        cause = f"OUT was made from it as {self._title(earlier)}, and so it is read again"
        remedy = f"To read it as {self._title(self._best[0])}, add --source {self._best[0]} --overwrite."
        return (EARLIER_READING.finding(cause, remedy=remedy),)

    def _title(self, name: str) -> str:
        return "a folder of archives" if name == ARCHIVES else self._sources[name].title

    @property
    def _has_archives(self) -> bool:
        return bool(self._scratch and archives_in(self._listing))

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return {name: kind() for name, kind in SOURCES.all().items()}

    @cached_property
    def _fits(self) -> dict[str, Fit]:
        return {name: source.fit_with(self._listing, self._options) for name, source in self._sources.items()}

    @cached_property
    def _glimpse(self) -> Glimpse:
        is_all_there_is = max(self._fits.values()) <= Fit.WEAK
        return glimpse(self._listing, self._sources.values(), is_thorough=is_all_there_is)

    @cached_property
    def _best(self) -> list[str]:
        """The names that fit best. Archives are among them unless they are shards, strays or copies."""
        top = max(self._fits.values())
        best = [name for name, fit in self._fits.items() if fit and fit == top]
        if top == Fit.EXACT or not self._has_archives:
            return best
        census, seen = self._listing.census, self._glimpse
        if top <= Fit.WEAK and seen.samples and seen.has_shards:
            return [*best, ARCHIVES]
        if top <= Fit.WEAK:
            is_only_notes = top == Fit.LAST_RESORT and not census.prose
            # Where nothing else fits, opening a zip shows what is wrong with it.
            is_needed = seen.samples or (seen.has_texts and is_only_notes) or (seen.has_zips and not top)
            return [ARCHIVES] if is_needed else best
        loose = len(census.other_data) + len(census.texts)
        return [*best, ARCHIVES] if seen.not_unpacked or seen.samples > loose else best

    def _nothing_fits(self) -> UsageError | DataError:
        if not self._root.is_dir():
            state = "is a file, not a folder" if self._root.info() else "does not exist"
            return UsageError(f"The source {self._root} {state}.")
        cause = "it holds no meshes, clouds, shards or text files"
        if some := self._listing.census.other_data or list(self._listing.files):
            cause += f" that can be read, only such as {some[0]}"
        return UNKNOWN_SOURCE.error(cause, file=self._root)


def open_catalog(source: Source, request: Request) -> Catalog:
    options = request.options
    given = options.given().keys() & {one.name for one in fields(SourceOptions)}
    if idle := sorted(given - source.takes - _TAKEN_BY_ALL):
        raise UsageError(f"{flag(idle[0])} does not apply to {request.root}, which is {source.title}.")
    ratio = None if options.split_ratio is None else parse_split_ratio(options.split_ratio)
    with _without_collections():
        catalog = source.catalog(request)
    stored = (place.stored_in if isinstance(place, Unpacked) else place for place in catalog.inputs)
    catalog.inputs = list(dict.fromkeys(stored))
    if isinstance(request.root, Unpacked):
        catalog.description += ", read in its archives"
        catalog.archives = request.root.places
    if ratio:
        if len(catalog.splits) > 1:
            catalog.findings.append(overridden(f"splits {', '.join(catalog.splits)}"))
        catalog.splits = split_by_ratio(joined(catalog.splits), ratio)
        catalog.findings += models_in_two_splits(catalog.splits)
    if options.exclude is not None:
        exclude(catalog, locate(options.exclude), options.encoding)
    return catalog


@contextmanager
def _without_collections() -> Iterator[None]:
    """A large catalog is millions of objects in no cycle, which the collector would keep searching."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
