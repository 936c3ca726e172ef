"""What `stats` prints for an object store."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from shardwright.cli import output
from shardwright.model.wording import counted, format_size, printable

if TYPE_CHECKING:
    import pandas as pd


def show_object_stats(frame: pd.DataFrame, *, as_json: bool) -> None:
    """Summarise the table of `dataset.objects.object_stats` by class."""
    classes = {str(name): _describe(rows) for name, rows in frame.groupby("name")}
    points, features = int(frame["points"].sum()), frame.attrs["features"]
    if as_json:
        totals = {"objects": len(frame), "points": points, "features": features}
        output.show_json({"ok": True, "format": "objects"} | totals | {"classes": classes})
        return
    origin = f" from {counted(scenes, 'scene')}" if (scenes := frame["scene"].nunique()) else ""
    output.say(
        f"{counted(len(frame), 'object')}{origin}, "
        f"{counted(points, 'point')} of {features} features, {format_size(4 * points * features)}",
        bold=True,
    )
    rows = [("class", "objects", "empty", "points min/median/max", "mean dx dy dz", "by difficulty")]
    rows += [_cells(name, each) for name, each in classes.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    output.say()
    for row in rows:
        output.say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _describe(rows: pd.DataFrame) -> dict[str, Any]:
    points = rows["points"]
    return {
        "objects": len(rows),
        "empty": int((points == 0).sum()),
        "points": {"min": int(points.min()), "median": float(points.median()), "max": int(points.max())},
        "mean_size": rows[["dx", "dy", "dz"]].mean().tolist(),
        "difficulty": {
            str(level): int(n) for level, n in rows["difficulty"].value_counts().sort_index().items()
        },
    }


def _cells(name: str, each: dict[str, Any]) -> tuple[str, str, str, str, str, str]:
    return (
        printable(name),
        f"{each['objects']:,}",
        f"{each['empty']:,}",
        " / ".join(f"{value:,.0f}" for value in each["points"].values()),
        " ".join(f"{side:.2f}" for side in each["mean_size"]),
        ", ".join(f"{level}: {count:,}" for level, count in each["difficulty"].items()) or "-",
    )
