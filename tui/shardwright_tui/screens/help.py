"""The keys, and the filter language in brief."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen

from shardwright_tui.widgets.stage import Pager

_SECTIONS = {
    "In every tab": {
        "←↓↑→ h j k l": "move; with g and G to the top and the end",
        "1 2 3 4": "Samples, Overview, Findings, Gallery",
        "Tab  [ ]": "the next pane; the previous and the next shard",
        "Enter  Esc": "open, go back",
        "v  V  x": "validate the shard or split, validate all, cancel",
        "?  q": "this help, quit",
    },
    "Finding what is wrong": {
        "Q": "search all shapes for flipped and crossing faces",
        "D  S": "show groups of duplicates; shapes like this one",
    },
    "Marks": {
        "Space  a": "mark or unmark a sample, all that are listed",
        "u  U  E": "undo; unmark all; export the marks for `subset --exclude`",
    },
    "Samples and Gallery": {
        "/  :": "filter, jump to an id",
        "n  N": "the next, the previous sample with a finding or defect",
        "e  w": "export the rows in view, save the mesh",
        "s  c": "in the table: sort by the column, choose columns",
        "b  p  m": "in the table: the shards, the preview, its next view",
        "+ -": "in the gallery: larger and smaller pictures",
    },
    "Findings": {
        "Enter  n": "open a group or a sample; go through the samples",
        "/  e  s": "filter by words, export as CSV, the next code",
    },
    "Symbols": {
        "✗ ! i ●": "an error, a warning, a note, marked",
        "○ ✓": "a shard that is unchecked, sound",
    },
}
_IN_A_SAMPLE = {
    "The picture": {
        "←↓↑→ h j k l": "turn, or drag with the mouse; with Shift, pan",
        "+ -  0": "zoom, or use the wheel; back to the first view",
        "d  D": "turn to the next and the previous defect",
        "c": "other colours: components, attributes, a slice's axis",
        ",  .": "move a slice, or leaf through views",
        "m  M": "the next and the previous view: mesh, points, members",
        "s  f": "spin, fill the screen",
    },
    "The sample": {
        "n  p  g  G": "the next, the previous, the first and the last sample",
        "[ ]": "the first sample of the previous and the next shard",
        "Space  u  E": "mark or unmark, undo, export the marks",
        "PgDn PgUp": "scroll the details",
        "w  S": "save the mesh as a file; show shapes like this one",
        "Esc  ?  q": "go back, this help, quit",
    },
}
_FILTERS = (
    "genus >= 3 and not watertight",
    "genus != label.genus or volume is null",
    "1000 < vertices <= 5000 and components in [2, 3]",
    "id startswith 'chair' or id like '*_old'",
    "marked or defects contains 'open' or findings is not null",
)


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", show=False)]

    def __init__(self, *, in_sample: bool) -> None:
        super().__init__()
        self._in_sample = in_sample

    def compose(self) -> ComposeResult:
        lines = []
        for title, keys in (_IN_A_SAMPLE if self._in_sample else _SECTIONS).items():
            lines.append(Content.styled(title, "bold"))
            lines += [Content.assemble((f"  {key:14}", "$primary"), meaning) for key, meaning in keys.items()]
            lines.append(Content())
        if not self._in_sample:
            lines.append(Content.styled("Filters", "bold"))
            lines += [Content.styled(f"  {example}", "$secondary") for example in _FILTERS]
        pager = Pager(Content("\n").join(lines), classes="dialog")
        pager.border_title, pager.border_subtitle = "Keys", "↓ more · " * (not self._in_sample) + "esc close"
        yield pager

    def on_click(self) -> None:
        self.dismiss()
