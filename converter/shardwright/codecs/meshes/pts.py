"""PTS: one or more scans, each a count and then rows of x, y, z, intensity and colour, or bare rows."""

from __future__ import annotations

import re

import numpy as np

from shardwright.codecs.meshes.lines import plain_text
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, Mesh, ReadOptions
from shardwright.codecs.meshes.xyz import Table, read_table, table_cloud

_COUNT = re.compile(rb"\n[ \t]*(\d{1,18})[ \t]*(?=\r?\n|\r?\Z)")
_FIRST_COUNT = re.compile(rb"\s*\d{1,18}[ \t]*\r?\n")
_ROW = re.compile(rb"\n[ \t]*[^\s#]")
_SCANNER_COLUMNS = {
    4: b"x y z intensity",
    7: b"x y z intensity r g b",
    10: b"x y z intensity r g b nx ny nz",
}


def read(data: bytes, options: ReadOptions) -> Mesh:
    text = plain_text(data)
    if not _FIRST_COUNT.match(text):
        return table_cloud(read_table(text, options), options)
    table = read_table(_without_counts(text), options)
    if not table.names and _has_scanner_colors(table):
        table = table._replace(names=_SCANNER_COLUMNS.get(table.values.shape[1], b"").split())
    return table_cloud(table, options)


def _without_counts(text: bytes) -> bytes:
    """One table, with blank lines for the counts of several scans so that messages name the right line."""
    text = b"\n" + text
    counts = list(_COUNT.finditer(text))
    if len(counts) < 2:
        return text[1:]
    ends = [count.start() for count in counts[1:]] + [len(text)]
    for number, (count, end) in enumerate(zip(counts, ends, strict=True), 1):
        held = sum(1 for _ in _ROW.finditer(text, count.end(), end))
        if held != int(count[1]):
            raise DAMAGED_MESH.error(f"scan {number} states {int(count[1]):,} points, but it holds {held:,}")
    return _COUNT.sub(b"\n", text)[1:]


def _has_scanner_colors(table: Table) -> bool:
    colors = table.values[:, 4:7]
    return bool(((colors >= 0) & (colors <= 255) & (colors == np.floor(colors))).all())
