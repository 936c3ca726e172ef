"""Which columns of the sample table are shown, in which order, and how wide."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from shardwright_tui.wording import LABEL_PREFIX, shown

PAIRED = ("genus", "components")
"""These have their label beside them."""

_LEADING = ("watertight", "vertices", "faces", "points", "extent", "area", "volume", "bytes", "members")
_LATER = ("split", "shard", "boundary_loops", "manifold", "oriented")
_TRAILING = (
    "inside_out",
    "flipped_faces",
    "self_intersecting_faces",
    "stray_vertices",
    "rare_labels",
    "edges",
    "euler",
    "degenerate_faces",
    "duplicate_faces",
    "unreferenced_vertices",
)
_BOUND = re.compile(r"(points_)?(min|max)_[xyz]")
_WIDEST = 40
_WIDEST_DEFECTS = 26
_LONG_LABEL = 16
_WIDTH_SAMPLES = 48


def is_usual(name: str) -> bool:
    """Whether a column is shown unasked. The id stands for the key, and `extent` for the twelve bounds."""
    return name != "key" and not _BOUND.fullmatch(name)


def telling_columns(table: pa.Table) -> list[str]:
    """The columns that hold any value, with those that people look for first."""
    names = [
        field.name
        for field in table.schema
        if table[field.name].null_count < len(table) and not pa.types.is_nested(field.type)
    ]
    labels = [name for name in names if name.startswith(LABEL_PREFIX)]
    paired = [each for name in PAIRED for each in (name, LABEL_PREFIX + name)]
    from_steps = [name for name in names if name not in (*_LEADING, *_LATER)]
    ranked = dict.fromkeys(["id", "defects", *paired, *labels, *from_steps, *_LEADING, *_LATER])
    return sorted(
        (name for name in ranked if name in names), key=lambda name: (not is_usual(name), name in _TRAILING)
    )


def column_widths(table: pa.Table) -> dict[str, int]:
    """The columns in order, and how wide their values are."""
    rows = range(0, len(table), len(table) // _WIDTH_SAMPLES + 1)
    widths = {}
    for name in telling_columns(table):
        column = table[name]
        if column.type == pa.string():
            sampled = max(cell_len(shown(column[row].as_py())) for row in rows)
            widths[name] = min(max(sampled, pc.max(pc.utf8_length(column)).as_py()), _WIDEST)
            if name == "defects":
                widths[name] = min(widths[name], _WIDEST_DEFECTS)
        else:
            ends = pc.min_max(column).as_py().values()
            least = 8 if name == "bytes" else 9 if pa.types.is_floating(column.type) else 3
            widths[name] = max(least, *(len(shown(end)) for end in ends))
    # Long labels would push the geometry out of view.
    long = [name for name, width in widths.items() if name.startswith(LABEL_PREFIX) and width > _LONG_LABEL]
    names = [name for name in widths if name not in long]
    place = names.index("bytes") if names else 0
    return {name: widths[name] for name in [*names[:place], *long, *names[place:]]}
