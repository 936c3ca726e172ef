"""Marking samples, with undo. Every change is saved at once."""

from __future__ import annotations

import shlex
from collections import deque
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App
from textual.signal import Signal

from shardwright import Inspection, counted
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.screens.export import CommandScreen, ExportScreen

_UNDO_STEPS = 100


class Marking:
    def __init__(self, app: App[Any], inspection: Inspection, output: str) -> None:
        self.changed: Signal[None] = Signal(app, "marks changed")
        self.command = ""
        """Makes the dataset without the marks that were exported last."""
        self._app, self._inspection, self._output = app, inspection, output
        self._marks = inspection.marks
        self._history: deque[tuple[frozenset[str], bool]] = deque(maxlen=_UNDO_STEPS)
        self._saver = Lane(app)

    @property
    def ids(self) -> frozenset[str]:
        return self._marks.ids

    def toggle(self, samples: Collection[Sequence[str]]) -> None:
        """Mark all of these, or unmark them if all are marked already. Each is given by its mark names."""
        new = [names[0] for names in samples if self.ids.isdisjoint(names)]
        marked = bool(new)
        if changed := self._change(new or [name for names in samples for name in names], marked):
            self._history.append((changed, marked))
        if len(samples) > 1:
            verb = "Marked" if marked else "Unmarked"
            self._app.notify(f"{verb} {counted(len(changed), 'sample')}. Press u to undo.")

    def clear(self) -> None:
        self.toggle([[name] for name in self.ids])

    def undo(self) -> None:
        if self._history:
            ids, marked = self._history.pop()
            self._change(ids, not marked)
        else:
            self._app.notify("There is nothing to undo.")

    def export(self) -> None:
        if not self.ids:
            self._app.notify("Nothing is marked. Space marks a sample.", severity="warning")
            return
        what, kinds = counted(len(self.ids), "marked id"), {".txt": "List of ids"}
        dialog = ExportScreen(what, self._output, "exclude", kinds, self._marks.export)
        self._app.push_screen(dialog, partial(self._show_command, what))

    def _show_command(self, what: str, file: str | None) -> None:
        if file and self._inspection.holds_shards:
            root, paths = self._inspection.name, self._inspection.paths
            # `subset` takes one path or pattern. The folder around the paths may hold other datasets too.
            source = paths[0] if len(paths) == 1 else f"{{{','.join(paths)}}}"
            folder = Path(root).resolve() if Path(root).name in ("", "..") else Path(root)
            out = f"{folder if self._inspection.is_local else folder.name}-clean"
            paths = [f"./{path}" if path.startswith("-") else path for path in (source, out, file)]
            self.command = shlex.join(["shardwright", "subset", *paths[:2], "--exclude", paths[2]])
            self._app.push_screen(CommandScreen(what, self.command))

    def _change(self, ids: Collection[str], marked: bool) -> frozenset[str]:
        changed = self._marks.change(ids, marked=marked)
        self._saver.submit(self._marks.save, lambda _: None, self._not_saved)
        self.changed.publish(None)
        return changed

    def _not_saved(self, error: Exception) -> None:
        title = "The marks last only until you quit"
        self._app.notify(explain(error), title=title, severity="error", markup=False)
