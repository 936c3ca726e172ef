"""The ways to look at one sample: its mesh, its cloud, and each member that has a preview."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from textual.content import Content, Span

from shardwright import InspectedMember, InspectedSample, printable
from shardwright_tui.defects import highlights_of
from shardwright_tui.drawing.camera import Array, Pose
from shardwright_tui.drawing.mesh import Mesh
from shardwright_tui.drawing.subject import NothingToDraw, Subject
from shardwright_tui.pictures import array_pictures, image_pictures
from shardwright_tui.wording import shown

MOST_CHARACTERS = 20_000
MOST_LINES = 1000

_MOST_VIEWS = 64
_HEX_BYTES = 1024
_JSON_TOKEN = re.compile(
    r'(?P<key>"(?:[^"\\]|\\.)*+"(?=:))|(?P<text>"(?:[^"\\]|\\.)*+"?)|(?P<plain>[-\w.+]+)'
)
_JSON_STYLES = {"key": "$secondary", "text": "$success", "plain": "$primary"}


_Maker = Callable[[], Subject | Content]


class View(NamedTuple):
    title: str
    prepare: Callable[[], Subject | Content]
    """Slow the first time, so it is called in a thread."""
    refine: Callable[[], Subject | Content] | None = None
    """Gives the same with what takes longer to find, such as a mesh's defects."""


def views_of(sample: InspectedSample) -> list[View]:
    """Pictures come first."""
    mesh = None if sample.mesh is None else cache(partial(Mesh, *sample.mesh))
    makers: list[tuple[str, _Maker]] = [
        *array_pictures(sample.arrays, partial(_pose, mesh)),
        *image_pictures(sample.members),
    ]
    ranks = {"text": 0, "json": 1}
    members = (member for member in sample.members if member.kind not in ("", "image"))
    makers += [(m.suffix, partial(_preview, m)) for m in sorted(members, key=lambda m: ranks.get(m.kind, 2))]
    views = [_view(shown(title)[:24], make) for title, make in makers[:_MOST_VIEWS]]
    return [_view("mesh", mesh, partial(_with_defects, mesh, sample)), *views] if mesh else views


def json_content(value: Any, most_lines: int = MOST_LINES) -> Content:
    pieces, length = [], 0
    for piece in json.JSONEncoder(indent=2, ensure_ascii=False, default=repr).iterencode(value):
        pieces.append(piece)
        if (length := length + len(piece)) > MOST_CHARACTERS:
            break
    content = text_content("".join(pieces), most_lines)
    tokens = _JSON_TOKEN.finditer(content.plain[: content.spans[0].start] if content.spans else content.plain)
    return content.add_spans([Span(*token.span(), _JSON_STYLES[token.lastgroup or ""]) for token in tokens])


def text_content(text: str, most_lines: int = MOST_LINES, most_characters: int = MOST_CHARACTERS) -> Content:
    lines = text[:most_characters].replace("\r\n", "\n").rstrip("\n").split("\n")
    content = Content("\n".join(printable(line.expandtabs(4)) for line in lines[:most_lines]))
    is_cut = len(text) > most_characters or len(lines) > most_lines
    return content + Content.styled("\n… and more", "$foreground-muted") if is_cut else content


def _view(title: str, prepare: _Maker, refine: _Maker | None = None) -> View:
    return View(title, cache(partial(_or_reason, prepare)), refine and cache(partial(_or_reason, refine)))


def _with_defects(mesh: Callable[[], Mesh], sample: InspectedSample) -> Mesh:
    components = sample.defects.components if sample.defects else None
    return mesh().highlighted(highlights_of(sample), components)


def _or_reason(make: Callable[[], Subject | Content]) -> Subject | Content:
    try:
        return make()
    except NothingToDraw as reason:
        return Content(str(reason))


def _pose(mesh: Callable[[], Mesh] | None) -> Pose | None:
    with suppress(NothingToDraw):
        return mesh().pose if mesh else None
    return None


def _preview(member: InspectedMember) -> Content:
    match member.kind:
        case "json":
            return json_content(member.value)
        case "text":
            return text_content(member.value)
        case "array":
            return text_content(_array_text(member.value))
        case "arrays":
            arrays = islice(member.value.items(), _MOST_VIEWS)
            return text_content("\n\n".join(f"{name}: {_array_text(array)}" for name, array in arrays))
    return text_content(_hex_dump(member.value))


def _array_text(array: Array) -> str:
    # NumPy shortens only long axes, so that an array with many short ones would be printed whole.
    listed = array if array.ndim <= 3 else array.ravel()
    text = np.array2string(
        listed,
        max_line_width=72,
        precision=5,
        suppress_small=True,
        threshold=600,
        edgeitems=8 if listed.ndim < 3 else 3,
    )
    facts = [f"{array.dtype} {'×'.join(map(str, array.shape))}".strip()]
    if array.dtype.kind in "iuf":
        finite = array[np.isfinite(array)]
        if finite.size:
            facts.append(f"from {shown(finite.min().item())} to {shown(finite.max().item())}")
        if finite.size < array.size:
            facts.append(f"{array.size - finite.size:,} not finite")
    return f"{' · '.join(facts)}\n{text}"


def _hex_dump(data: bytes) -> str:
    lines = []
    for start in range(0, min(len(data), _HEX_BYTES), 8):
        row = bytes(data[start : start + 8])
        lines.append(
            f"{start:03x}  {row.hex(' '):23} {''.join(chr(b) if 32 <= b < 127 else '.' for b in row)}"
        )
    return "\n".join(lines) + ("\n…" if len(data) > _HEX_BYTES else "")
