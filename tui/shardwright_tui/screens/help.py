"""The keys, and the filter language in brief."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen

from shardwright_tui.widgets.stage import Pager

_SECTIONS = {
    "Everywhere": {
        "←↓↑→ h j k l": "move; with g and G to the top and the end",
        "1 2 3": "Samples, Overview, Findings",
        "Tab": "the next pane",
        "[ ]": "the previous and the next shard",
        "Enter  Esc": "open, go back",
        "v  V  x": "validate the shard or split, validate all, cancel",
        "?  q": "this help, quit",
    },
    "Samples": {
        "/": "filter",
        ":": "jump to a key or an id",
        "s": "sort by the column: up, down, as stored",
        "e": "export the rows in view as CSV or as ids",
        "b  p": "hide or show the shards, the preview",
        "m  w": "the next view in the preview, save the mesh",
    },
    "One sample": {
        "←↓↑→ h j k l": "turn, or drag with the mouse; with Shift, pan",
        "+ -  0": "zoom, or use the wheel; back to the first view",
        "Space  f": "spin, fill the screen",
        "m  M": "the next and the previous view: mesh, points, members",
        "n  p": "the next and the previous sample",
        "PgDn PgUp": "scroll the details",
        "w": "save the mesh as a file",
    },
    "Shards": {"○ ✓ ! ✗": "unchecked, sound, with warnings, damaged"},
}
_FILTERS = (
    "genus >= 3 and not watertight",
    "genus != label.genus or volume is null",
    "1000 < vertices <= 5000 and components in [2, 3]",
    "key startswith 'chair' or key like '*_old'",
)


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", show=False)]

    def compose(self) -> ComposeResult:
        lines = []
        for title, keys in _SECTIONS.items():
            lines.append(Content.styled(title, "bold"))
            lines += [Content.assemble((f"  {key:14}", "$primary"), meaning) for key, meaning in keys.items()]
            lines.append(Content())
        lines += [
            Content.styled("Filters", "bold"),
            *(Content.styled(f"  {f}", "$secondary") for f in _FILTERS),
        ]
        pager = Pager(Content("\n").join(lines), classes="dialog")
        pager.border_title, pager.border_subtitle = "Keys", "↓ more · esc close"
        yield pager

    def on_click(self) -> None:
        self.dismiss()
