"""One sample in words: its findings, its members, its geometry beside its labels, and its JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from textual.content import Content

from shardwright import Finding, InspectedMember, InspectedSample, format_size, printable
from shardwright_tui.drawing.highlights import Highlight
from shardwright_tui.views import json_content, text_content
from shardwright_tui.wording import SEVERITY_COLOURS, SYMBOLS, fitted, shown

_MUTED = "$foreground-muted"
_STATUS_MARKS = {"missing": ("✗", "$error"), "damaged": ("✗", "$error")}
_TOPOLOGY = ("genus", "components", "watertight", "manifold", "oriented", "boundary_loops")
_MOST_LISTED = 100
_JSON_LINES = 200
_MOST_TEXTS, _TEXT_LINES, _TEXT_LENGTH = 4, 6, 400

_Styled = tuple[str, str]


def describe(sample: InspectedSample, defects: Sequence[Highlight] = ()) -> Content:
    sections = {
        "Findings": [finding_content(finding, placed=False) for finding in sample.findings[:_MOST_LISTED]],
        "Defects": [Content.assemble(("■ ", f"#{each.colour:06x}"), each.text) for each in defects],
        "Members": list(_members(sample.members[:_MOST_LISTED])),
        "From steps": _aligned(
            [[(shown(name), _MUTED), (shown(value)[:40], "")] for name, value in sample.columns.items()], "<>"
        ),
        "Geometry": _geometry(sample),
    }
    if len(sample.members) > _MOST_LISTED:
        sections["Members"].append(Content(f"… and {len(sample.members) - _MOST_LISTED:,} more"))
    texts = [member for member in sample.members if member.kind == "text" and not member.status]
    for member in texts[:_MOST_TEXTS]:
        sections[f"Text of {shown(member.suffix)}"] = [text_content(member.value, _TEXT_LINES, _TEXT_LENGTH)]
    for member in [member for member in sample.members if member.kind == "json"][:1]:
        sections["JSON"] = [json_content(member.value, _JSON_LINES)]
    return Content("\n\n").join(
        Content("\n").join([Content.styled(title, "bold $primary"), *lines])
        for title, lines in sections.items()
        if lines
    )


def finding_content(finding: Finding, *, placed: bool = True) -> Content:
    mark, colour = SYMBOLS[finding.severity], SEVERITY_COLOURS[finding.severity]
    places = [finding.file, finding.sample, finding.member] if placed else [finding.member]
    return Content.assemble(
        (f"{mark} {printable(finding.code)}", f"bold {colour}"),
        ("  " + " · ".join(shown(place) for place in places if place), _MUTED),
        f"\n{printable(finding.cause[:2000])}\n",
        (f"→ {printable(finding.remedy)}", "$secondary"),
    )


def _members(members: Sequence[InspectedMember]) -> Iterator[Content]:
    """A status has a line of its own, since 80 columns leave no room beside a shape and a size."""
    for member, line in zip(members, _aligned(list(map(_member_row, members)), "<<>"), strict=True):
        yield line
        if member.status and member.size is not None:
            yield Content.assemble("  ", _status(member))


def _member_row(member: InspectedMember) -> list[_Styled]:
    name = (shown(member.suffix)[:24], _status(member)[1])
    if member.size is None:
        return [name, _status(member), ("", "")]
    shape = "×".join(map(str, member.shape or ()))
    what = " ".join(filter(None, [shown(member.dtype)[:24], shape])) or member.kind
    return [name, (what, ""), (format_size(member.size), _MUTED)]


def _status(member: InspectedMember) -> _Styled:
    mark, colour = _STATUS_MARKS.get(member.status, ("!", "$warning" if member.status else ""))
    return f"{mark} {member.status}", colour


def _geometry(sample: InspectedSample) -> list[Content]:
    measured = {name: value for name, value in sample.geometry.items() if value is not None}
    if not measured:
        return []
    has_labels = any(name in sample.labels for name in sample.geometry)
    rows = [[("", ""), ("measured", _MUTED), ("label", _MUTED)]] if has_labels else []
    for name in dict.fromkeys([*_TOPOLOGY, *sample.geometry]):
        is_bound = name.removeprefix("points_").startswith(("min_", "max_"))
        if not is_bound and (name in measured or name in sample.labels):
            value, disagrees = measured.get(name), name in sample.disagreements
            label = shown(sample.labels[name])[:16] if name in sample.labels else ""
            rows.append(
                [
                    (name.replace("_", " "), "$warning" if disagrees else _MUTED),
                    (shown(value), "$warning" if disagrees or value is False else ""),
                    (f"≠ {label}", "bold $warning") if disagrees else (label, "$secondary"),
                ]
            )
    return [*_aligned(rows, "<>>"), *_bounds(measured)]


def _bounds(measured: dict[str, object]) -> Iterator[Content]:
    prefix = "" if "min_x" in measured else "points_"
    for axis in "xyz":
        low, high = (measured.get(f"{prefix}{end}_{axis}") for end in ("min", "max"))
        if low is not None:
            yield Content.assemble((f"{axis} from ", _MUTED), shown(low), (" to ", _MUTED), shown(high))


def _aligned(rows: Sequence[Sequence[_Styled]], sides: str) -> list[Content]:
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    return [
        Content("  ")
        .join(
            Content.styled(fitted(text, width, right=side == ">"), style)
            for (text, style), width, side in zip(row, widths, sides, strict=True)
            if width
        )
        .rstrip()
        for row in rows
    ]
