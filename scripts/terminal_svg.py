"""A terminal's screen as SVG. Blocks, lines and braille are drawn as shapes, so that no font leaves gaps."""

from collections import defaultdict
from html import escape

from rich.cells import cell_len
from rich.style import Style

WIDTH, HEIGHT, MARGIN = 8, 16, 10
PAPER, INK = "#121212", "#dadada"

# Left, top, width and height, in eighths of a cell.
_BLOCKS = {
    "▀": (0, 0, 8, 4),
    "▖": (0, 4, 4, 4),
    "━": (0, 3.25, 8, 1.5),
    "┃": (2.5, 0, 3, 8),
    **{block: (0, 7 - n, 8, n + 1) for n, block in enumerate("▁▂▃▄▅▆▇█")},
    **{block: (0, 0, n + 1, 8) for n, block in enumerate("▏▎▍▌▋▊▉")},
}
_LINES = {
    "─": "m0 8h8",
    "│": "m4 0v16",
    "╭": "m4 16v-4q0-4 4-4",
    "╮": "m4 16v-4q0-4-4-4",
    "╰": "m4 0v4q0 4 4 4",
    "╯": "m4 0v4q0 4-4 4",
    "═": "m0 6.5h8m0 3h-8",
    "║": "m2.5 0v16m3 0v-16",
    "╔": "m2.5 16v-9.5h5.5m0 3h-2.5v6.5",
    "╗": "m5.5 16v-9.5h-5.5m0 3h2.5v6.5",
    "╚": "m2.5 0v9.5h5.5m0-3h-2.5v-6.5",
    "╝": "m5.5 0v9.5h-5.5m0-3h2.5v-6.5",
}
_BRAILLE_DOTS = [(2, 2), (2, 6), (2, 10), (6, 2), (6, 6), (6, 10), (2, 14), (6, 14)]


def terminal_svg(rows):
    """`rows` are lists of Rich segments."""
    papers, blocks, lines, dots, texts = (*(defaultdict(list) for _ in range(4)), [])
    for row, segments in enumerate(rows):
        x, y = 0, row * HEIGHT
        for text, style, _ in segments:
            ink, paper = _colours(style or Style())
            if paper != PAPER:
                papers[paper].append(_box(x, y, cell_len(text) * WIDTH, HEIGHT))
            letters = []
            for glyph in text:
                if glyph in _BLOCKS:
                    left, top, width, height = _BLOCKS[glyph]
                    blocks[ink].append(_box(x + left, y + 2 * top, width, 2 * height))
                elif glyph in _LINES:
                    lines[ink].append(f"M{x} {y}{_LINES[glyph]}")
                elif 0 <= (bits := ord(glyph) - 0x2800) < 256:
                    raised = (place for bit, place in enumerate(_BRAILLE_DOTS) if bits >> bit & 1)
                    dots[ink] += [f"M{x + dx} {y + dy}h.1" for dx, dy in raised]
                elif glyph != " ":
                    letters.append((x, glyph))
                x += cell_len(glyph) * WIDTH
            texts += [_letters(letters, y, ink, style or Style())] if letters else []
    width, height = x + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="{-MARGIN} {-MARGIN} {width} {height}">',
        f'<rect x="{-MARGIN}" y="{-MARGIN}" width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
        *_paths(papers, "fill", 'shape-rendering="crispEdges"'),
        *_paths(blocks, "fill", 'shape-rendering="crispEdges"'),
        *_paths(lines, "stroke", 'fill="none"'),
        *_paths(dots, "stroke", 'stroke-width="2.2" stroke-linecap="round"'),
        '<g font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="13.3">',
        *texts,
        "</g></svg>\n",
    ]
    return "\n".join(parts)


def _colours(style):
    ink, paper = (
        default if colour is None or colour.is_default else colour.get_truecolor().hex
        for colour, default in ((style.color, INK), (style.bgcolor, PAPER))
    )
    return (paper, ink) if style.reverse else (ink, paper)


def _box(x, y, width, height):
    return f"M{x} {y}h{width}v{height}h-{width}z"


def _letters(letters, y, ink, style):
    looks = {
        'font-weight="bold"': style.bold,
        'font-style="italic"': style.italic,
        'text-decoration="underline"': style.underline,
    }
    words = []
    for x, glyph in letters:
        if words and words[-1][0] + len(words[-1][1]) * WIDTH == x and glyph.isascii():
            words[-1][1] += glyph
        else:
            words.append([x, glyph])
    spans = "".join(f'<tspan x="{x}">{escape(word)}</tspan>' for x, word in words)
    attributes = "".join(f" {look}" for look, is_on in looks.items() if is_on)
    return f'<text y="{y + 12}" fill="{ink}"{attributes}>{spans}</text>'


def _paths(shapes, paint, attributes):
    paths = (f'<path {paint}="{colour}" d="{"".join(parts)}"/>' for colour, parts in shapes.items())
    return [f"<g {attributes}>", *paths, "</g>"]
