"""What `stats` prints for shards."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from rich.cells import cell_len, set_cell_size

from shardwright.cli.output import say
from shardwright.model.schema import MemberSpec
from shardwright.model.wording import counted, format_size, printable

_MEASURES = ("vertices", "faces", "points", "components", "genus", "boundary_loops", "area", "volume")
_DEFECTS = ("degenerate_faces", "duplicate_faces", "unreferenced_vertices")
_CHARTED = ("components", "genus")
_MOST_ROWS = 12
_MOST_LABELS = 20
_MOST_COMMON = 8
_MOST_CLASSES = 50
_BAR = 30
_WIDEST_CELL = 32

_Columns = dict[str, dict[str, Any]]


def show_summary(path: str, summary: dict[str, Any]) -> None:
    samples, columns = summary["samples"], summary["columns"]
    extent = f"{counted(samples, 'sample')} in {counted(summary['shards'], 'shard')}"
    say(f"{path}: {extent}, {format_size(summary['size'])}", bold=True)
    _table(
        ("split", "samples", "shards", "size"),
        [
            (name, f"{each['samples']:,}", f"{each['shards']:,}", format_size(each["size"]))
            for name, each in summary["splits"].items()
        ],
    )
    members = [
        (
            suffix,
            f"{each['count']:,}",
            format_size(each["size"] / each["count"]),
            format_size(each["size"]),
            _holds(summary["schema"].get(suffix, {})),
        )
        for suffix, each in summary["members"].items()
    ]
    _table(("member", "count", "mean size", "size", "holds"), members, most=_MOST_ROWS, last_left=True)
    labels = [name for name in columns if name.startswith("label.")]
    defects = [name for name in _DEFECTS if columns.get(name, {}).get("max")]
    shown = {
        name: columns[name]
        for name in (*_MEASURES, *defects, *summary["step_columns"], *labels[:_MOST_LABELS])
        if name in columns
    }
    _numbers(shown)
    _flags({name: column for name, column in columns.items() if name in shown or name not in labels})
    _texts(shown)
    for name, column in shown.items():
        repeats_measure = name in labels and column == columns.get(name.removeprefix("label."))
        if (name in _CHARTED or name in labels) and not repeats_measure:
            _chart(name, column)
    for member, classes in summary.get("point_classes", {}).items():
        _point_classes(member, classes)
    if len(labels) > _MOST_LABELS:
        say()
        say(f"{counted(len(labels) - _MOST_LABELS, 'more label')}: see --json or --output.")
    if summary["defects"]:
        say()
        say("note: shape-quality", bold=True, fg="blue")
        phrases = {f"{one['samples']:,} {one['name']}": one["where"] for one in summary["defects"]}
        for phrase, where in phrases.items():
            say(f"  {phrase:{max(map(len, phrases))}}  --where '{where}'")


def _holds(spec: dict[str, Any]) -> str:
    return str(replace(MemberSpec(**spec), rows=None)) if spec else ""


def _numbers(columns: _Columns) -> None:
    rows = [
        (
            name,
            f"{column['count']:,}",
            *(_number(column[figure]) for figure in ("min", "median", "mean", "max")),
            _sparkline(column["histogram"]["counts"]),
        )
        for name, column in columns.items()
        if "histogram" in column
    ]
    _table(("number", "count", "min", "median", "mean", "max", "histogram"), rows, last_left=True)


def _flags(columns: _Columns) -> None:
    rows = []
    for name, column in columns.items():
        if column["kind"] == "flag":
            counts = dict(column["values"])
            rows.append(
                (name, *(f"{n:,}" for n in (counts.get(True, 0), counts.get(False, 0), column["missing"])))
            )
    _table(("flag", "yes", "no", "unknown"), rows)


def _texts(columns: _Columns) -> None:
    rows = [
        (name, f"{column['count']:,}", f"{column['distinct']:,}", column["values"][0][0])
        for name, column in columns.items()
        if column["kind"] == "text"
    ]
    _table(("text", "count", "distinct", "most common"), rows, last_left=True)


def _chart(name: str, column: dict[str, Any]) -> None:
    """A bar a value, for a column that sorts samples into classes."""
    values = column.get("values")
    if not values or column["kind"] == "flag" or not 1 < column["distinct"] < column["count"]:
        return
    if column["distinct"] > len(values):
        values = values[:_MOST_COMMON]
    highest, block = max(count for _, count in values), _levels()[-1]
    rows = [
        (value if isinstance(value, str) else _number(value), f"{n:,}", block * -(-_BAR * n // highest))
        for value, n in values
    ]
    _table((name, "samples", ""), rows, last_left=True)
    if column["distinct"] > len(rows):
        say(f"... and {counted(column['distinct'] - len(rows), 'more value')}")


def _point_classes(member: str, classes: list[dict[str, Any]]) -> None:
    counts, block = [one["points"] for one in classes], _levels()[-1]
    total, highest = sum(counts) or 1, max([1, *counts])
    rows = [
        (f"{one['class']} {one['name'] or ''}", f"{n:,}", f"{n / total:.1%}", block * -(-_BAR * n // highest))
        for one, n in zip(classes[:_MOST_CLASSES], counts, strict=False)
    ]
    _table((member, "points", "share", ""), rows, last_left=True)
    if len(classes) > len(rows):
        say(f"... and {counted(len(classes) - len(rows), 'more class', 'more classes')}: see --json.")


def _sparkline(counts: Sequence[int]) -> str:
    """Only an empty bin is blank."""
    levels, highest = _levels(), max(counts)
    return "".join(levels[-(-(len(levels) - 1) * count // highest)] for count in counts)


def _levels() -> str:
    return " ▁▂▃▄▅▆▇█" if (sys.stdout.encoding or "").lower().startswith("utf") else " .:-=+*%#"


def _number(value: float) -> str:
    return f"{round(value):,}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _table(
    header: Sequence[str], rows: Sequence[Sequence[str]], *, last_left: bool = False, most: int | None = None
) -> None:
    if not rows:
        return
    lines = [list(map(_fitted, row)) for row in (header, *rows[:most])]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    left = {0, len(header) - 1} if last_left else {0}
    say()
    for number, cells in enumerate(lines):
        say("  ".join(_aligned(cells, widths, left)).rstrip(), bold=not number)
    if most and len(rows) > most:
        say(f"... and {len(rows) - most:,} more")


def _fitted(text: str) -> str:
    text = printable(text[: 4 * _WIDEST_CELL])
    return text if cell_len(text) <= _WIDEST_CELL else set_cell_size(text, _WIDEST_CELL - 3) + "..."


def _aligned(cells: Sequence[str], widths: Sequence[int], left: set[int]) -> Iterable[str]:
    for number, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        padding = " " * (width - cell_len(cell))
        yield cell + padding if number in left else padding + cell
