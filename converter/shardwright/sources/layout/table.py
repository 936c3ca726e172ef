"""Samples whose files are named by the cells of a table."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shardwright.codecs.meshes.side_files import OUTSIDE_SOURCE, relative_path
from shardwright.codecs.text import check_encoding
from shardwright.model.findings import DataError, UsageError
from shardwright.model.wording import counted
from shardwright.sources.archives.location import Tree, Unpacked
from shardwright.sources.base import Catalog
from shardwright.sources.gather import MISSING_FILE, find_table
from shardwright.sources.labels.join import UNMATCHED, TableOptions
from shardwright.sources.labels.metadata import read_metadata
from shardwright.sources.layout.catalog import Layout, LayoutSource
from shardwright.sources.layout.patterns import PLACEHOLDER, Found, fill, split_named
from shardwright.sources.source import Listing, Request
from shardwright.sources.unused import listed_paths
from shardwright.storage import stays_inside


class PathTable(LayoutSource):
    def catalog(self, request: Request) -> Catalog:
        """A path may lead through an archive, as in `repos/tool.zip/models/a.glb`."""
        listing = request.listing
        if not isinstance(listing.root, Unpacked):
            listing = Listing(Unpacked(Tree(listing.root, {}, listing.files)), files=listing.files)
        return super().catalog(replace(request, listing=listing))

    def from_table(self, request: Request, options: TableOptions, patterns: Mapping[str, str]) -> Layout:
        """A sample for each row. The patterns' placeholders are its columns, and the first is its shape's."""
        names = list(dict.fromkeys(name for text in patterns.values() for name in PLACEHOLDER.findall(text)))
        if (table := find_table(request.root, options)) is None:
            raise UsageError(
                "A pattern without {id} takes its placeholders from the columns of a table, and "
                f"{request.root} has none. Name one with --metadata, or put {{id}} into the pattern."
            )
        encoding = check_encoding(request.options.encoding)
        read = read_metadata(table, encoding=encoding, columns=options.columns, is_text=names.__contains__)
        columns = dict.fromkeys(["id", *(name for row in read.rows.values() for name in row)])
        if unknown := [name for name in names if name not in columns]:
            raise UsageError(
                f"{table} has no column {unknown[0]!r}. It has: {', '.join(list(columns)[:30])}."
            )
        samples, idle = [], []
        for name, row in read.rows.items():
            labels = {column: value for column, value in row.items() if column != "split"}
            found = Found(name, [], labels, split_named(row.get("split")), read.problems.get(name, ()))
            try:
                found.files = _files(request.listing, patterns, row | {"id": name}, bool(options.join))
            except DataError as error:
                found.problems += error.located(sample=name, file=table).findings
            if found.files or found.problems:
                samples.append(found)
            else:
                idle.append(name)
        if idle:
            cause = f"there is no file for {counted(len(idle), 'row')}, such as {idle[0]!r:.80}"
            read.findings.append(
                UNMATCHED.finding(cause, file=table, remedy="Download them if you need them.")
            )
        return Layout(
            samples,
            [f"paths and labels from {table.name}"],
            also_read=listed_paths(request.listing, [table]),
            findings=read.findings,
            has_read_table=True,
        )


def _files(
    listing: Listing, patterns: Mapping[str, str], row: dict[str, Any], may_lack: bool
) -> list[tuple[str, str]]:
    """An empty cell stands for no file. There are none at all if the shape has none."""
    files: list[tuple[str, str]] = []
    for member, text in patterns.items():
        if all(row.get(name) not in (None, "") for name in PLACEHOLDER.findall(text)):
            path = posixpath.normpath(relative_path(fill(text, row)))
            if not stays_inside(path):
                raise OUTSIDE_SOURCE.error(f"{path!r:.200} lies outside the source, and is never opened")
            if path in listing.files or (listing.root / path).info():
                files.append((member, path))
            elif not may_lack:
                remedy = "Add the file. To ignore the rows whose files are not there, add --join inner."
                raise MISSING_FILE.error(f"the source has no file {path!r:.200}", remedy=remedy)
        if not files:
            break
    return files
