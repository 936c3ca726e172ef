"""The browser's colours. Each is one of the standard 256, so that it looks the same over any SSH."""

from dataclasses import replace

from textual.theme import BUILTIN_THEMES, Theme

GLAZE = Theme(
    name="shardwright",
    primary="#ffaf5f",
    secondary="#5fafd7",
    accent="#af87d7",
    success="#87d787",
    warning="#ffd75f",
    error="#ff5f5f",
    foreground="#dadada",
    background="#121212",
    surface="#1c1c1c",
    panel="#262626",
    variables={
        "border": "#ffaf5f",
        "border-blurred": "#444444",
        "foreground-muted": "#8a8a8a",
        "block-cursor-background": "#ffaf5f",
        "block-cursor-foreground": "#121212",
        "block-cursor-blurred-background": "#3a3a3a",
        "footer-background": "#262626",
        "footer-key-foreground": "#ffaf5f",
        "scrollbar": "#4e4e4e",
        "scrollbar-hover": "#8a8a8a",
        "scrollbar-active": "#ffaf5f",
        "scrollbar-background": "#121212",
        "scrollbar-background-hover": "#121212",
        "scrollbar-background-active": "#121212",
    },
)

PAPER = Theme(
    name="shardwright-light",
    dark=False,
    primary="#af5f00",
    secondary="#005faf",
    accent="#8700af",
    success="#008700",
    warning="#875f00",
    error="#d70000",
    foreground="#262626",
    background="#ffffff",
    surface="#eeeeee",
    panel="#e4e4e4",
    variables={
        "border": "#d75f00",
        "border-blurred": "#bcbcbc",
        "foreground-muted": "#6c6c6c",
        "block-cursor-background": "#af5f00",
        "block-cursor-foreground": "#ffffff",
        "block-cursor-blurred-background": "#dadada",
        "footer-background": "#e4e4e4",
        "footer-key-foreground": "#af5f00",
        "scrollbar": "#bcbcbc",
        "scrollbar-hover": "#8a8a8a",
        "scrollbar-active": "#af5f00",
        "scrollbar-background": "#ffffff",
        "scrollbar-background-hover": "#ffffff",
        "scrollbar-background-active": "#ffffff",
    },
)

PAPER_16 = replace(
    PAPER,
    name="shardwright-light-16",
    primary="#0000aa",
    warning="#aa0000",
    secondary="#0000aa",
    accent="#aa00aa",
    variables=PAPER.variables
    | dict.fromkeys(["border", "block-cursor-background", "footer-key-foreground"], "#0000aa"),
)
"""With only 16 colours, the browns of `PAPER` would be rounded to a yellow that cannot be read on white."""

_ANSI = BUILTIN_THEMES["ansi-dark"]
PLAIN = replace(
    _ANSI,
    name="shardwright-plain",
    variables=_ANSI.variables | {"input-cursor-text-style": "reverse", "foreground-muted": "ansi_default"},
)
"""For NO_COLOR: the terminal's own two colours. The style sheet adds bold and reverse."""
