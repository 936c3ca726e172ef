"""Chooses the source that reads a folder, and applies the options that all sources share."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import chain
from typing import NamedTuple

from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.options import flag
from shardwright.sources.base import Catalog
from shardwright.sources.exclusion import exclude
from shardwright.sources.options import SourceOptions
from shardwright.sources.source import SOURCES, Listing, Request, Source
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
    "SRC holds obj/ and pcd/ folders, mesh or cloud files (such as OBJ, PLY, GLB or LAZ), shards or "
    ".txt files. Is it mounted?",
)
AMBIGUOUS_SOURCE = FindingKind(
    "ambiguous-source",
    Severity.ERROR,
    "The source folder can be read in two ways.",
    "Say which is meant with --source NAME.",
)
EARLIER_READING = FindingKind(
    "earlier-reading",
    Severity.NOTE,
    "Another source fits SRC better than the one that made OUT. A rerun keeps to the one that made it.",
    "To change, name the other with --source, and add --overwrite.",
)

_FIRST = "obj_pcd"
"""It is told by two folder names, which spares a walk through the whole tree."""
_TAKEN_BY_ALL = {"source", "exclude", "split_ratio"}


class Choice(NamedTuple):
    name: str
    source: Source
    findings: tuple[Finding, ...] = ()


def choose_source(listing: Listing, name: str | None = None, earlier: str | None = None) -> Choice:
    """The source of this name, or else the one that made OUT while it still fits, or else the best fit."""
    root, first = listing.root, SOURCES.get(name or _FIRST)()
    if root.exists() if name else earlier in (None, _FIRST) and first.fit(listing):
        return Choice(name or _FIRST, first)
    sources = {other: kind() for other, kind in SOURCES.all().items() if other == name or not name}
    fits = {other: source.fit(listing) for other, source in sources.items()}
    best = [other for other, fit in fits.items() if fit and fit == max(fits.values())]
    if earlier and fits.get(earlier):
        cause = f"OUT was made from it as {sources[earlier].title}, and so it is read again"
        remedy = f"To read it as {sources[best[0]].title}, add --source {best[0]} --overwrite."
        better = () if earlier in best else (EARLIER_READING.finding(cause, remedy=remedy),)
        return Choice(earlier, sources[earlier], better)
    if len(best) > 1:
        readings = " or ".join(f"{sources[other].title} (--source {other})" for other in best)
        raise AMBIGUOUS_SOURCE.error(f"it may be {readings}", file=root)
    if best:
        return Choice(best[0], sources[best[0]])
    if not root.is_dir():
        raise UsageError(
            f"The source {root} {'is a file, not a folder' if root.info() else 'does not exist'}."
        )
    raise UNKNOWN_SOURCE.error("it holds no meshes, clouds, shards or text files", file=root)


def open_catalog(source: Source, request: Request) -> Catalog:
    options = request.options
    given = options.given().keys() & {one.name for one in fields(SourceOptions)}
    if idle := sorted(given - source.takes - _TAKEN_BY_ALL):
        raise UsageError(f"{flag(idle[0])} does not apply to {request.root}, which is {source.title}.")
    ratio = None if options.split_ratio is None else parse_split_ratio(options.split_ratio)
    with _without_collections():
        catalog = source.catalog(request)
    if ratio:
        if len(catalog.splits) > 1:
            catalog.findings.append(overridden(f"splits {', '.join(catalog.splits)}"))
        catalog.splits = split_by_ratio(chain.from_iterable(catalog.splits.values()), ratio)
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
