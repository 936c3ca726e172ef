"""Asks the terminal, before the app starts, for its background and whether it shows real pixels."""

from __future__ import annotations

import os
import re
import select
import sys
import termios
import time
import tty
from collections.abc import Callable
from typing import Any, NamedTuple

_BACKGROUND = "\x1b]11;?\x1b\\"
# `U=1` asks for Unicode placeholders, which the pictures need. Kitty before 0.28 does not answer to it.
_KITTY = "\x1b_Gi=1,s=1,v=1,a=q,t=d,f=24,U=1;AAAA\x1b\\"
_ABILITIES = "\x1b[c"
_STATUS, _STATUS_ANSWER = "\x1b[5n", "\x1b[0n"
_PATIENCE_SECONDS = 1.0


class Pixels(NamedTuple):
    widget: Callable[[], Any]
    """Makes a widget of `textual-image`."""
    cell: tuple[int, int]
    """The width and the height of a cell."""


class Terminal(NamedTuple):
    is_light: bool = False
    pixels: Pixels | None = None


PLAIN_TERMINAL = Terminal()


def probe(theme: str = "auto", pictures: str = "auto") -> Terminal:
    """`theme` may also be `dark` or `light`, and `pictures` may be `cells`, `kitty` or `sixel`."""
    # tmux and screen answer for themselves, whatever the terminal around them can show.
    is_nested = os.environ.get("TERM", "").startswith(("tmux", "screen")) or "TMUX" in os.environ
    if pictures == "auto" and (is_nested or os.environ.get("NO_COLOR")):
        pictures = "cells"
    questions = _BACKGROUND * (theme == "auto") + (_KITTY + _ABILITIES) * (pictures == "auto")
    answers = _ask(questions) if questions else ""
    protocol = _protocol(answers) if pictures == "auto" else pictures
    is_light = _is_light(answers) if theme == "auto" else theme == "light"
    return Terminal(is_light, None if protocol == "cells" else _pixels(protocol))


def _is_light(answers: str) -> bool:
    if colour := re.search(r"\]11;rgba?:([0-9a-f]+)/([0-9a-f]+)/([0-9a-f]+)", answers, re.IGNORECASE):
        return sum(int(part, 16) / (1 << 4 * len(part)) for part in colour.groups()) > 1.5
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")


def _protocol(answers: str) -> str:
    # Sixel comes first: WezTerm and Konsole announce both, and lack the part of Kitty's that is needed.
    abilities = re.search(r"\x1b\[\?([\d;]+)c", answers)
    if abilities and "4" in abilities[1].split(";")[1:]:
        return "sixel"
    return "kitty" if "_Gi=1;OK" in answers else "cells"


def _pixels(protocol: str) -> Pixels:
    from importlib.metadata import version

    from textual_image._terminal import get_cell_size
    from textual_image.widget import SixelImage, TGPImage

    # The import asks questions too, and does not wait long. Late answers would be taken for keys.
    _ask("")
    if protocol == "sixel" and version("textual-image").startswith("0.12."):
        _select_sixel_colours()
    if protocol == "kitty":
        # A picture's number travels as a colour, which must not be rounded to one of 256.
        os.environ["COLORTERM"] = "truecolor"
    return Pixels(TGPImage if protocol == "kitty" else SixelImage, get_cell_size())


def _select_sixel_colours() -> None:
    """Version 0.12, the last for Python 3.11, takes defining a colour for selecting it. xterm does not."""
    from textual_image.widget import sixel

    encode = vars(sixel)["image_to_sixels"]
    vars(sixel)["image_to_sixels"] = lambda *given: re.sub(
        r"(#\d+);2;\d+;\d+;\d+", r"\g<0>\1", encode(*given)
    )


def _ask(questions: str) -> str:
    """Every terminal reports its status, so that answer marks the end of all others."""
    keyboard, answers = sys.stdin.fileno(), b""
    mode, deadline = termios.tcgetattr(keyboard), time.monotonic() + _PATIENCE_SECONDS
    tty.setcbreak(keyboard, termios.TCSANOW)
    try:
        print(questions + _STATUS, end="", flush=True)
        while not answers.endswith(_STATUS_ANSWER.encode()) and (left := deadline - time.monotonic()) > 0:
            if select.select([keyboard], [], [], left)[0]:
                answers += os.read(keyboard, 1)
        # A terminal that does not know a question may have printed it.
        print("\r\x1b[K", end="", flush=True)
    finally:
        termios.tcsetattr(keyboard, termios.TCSANOW, mode)
    return answers.decode(errors="replace")
