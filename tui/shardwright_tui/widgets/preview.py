"""A picture of the sample under the cursor, beside the table."""

from __future__ import annotations

from functools import partial

from textual.content import Content

from shardwright import InspectedSample, Snapshot
from shardwright_tui.details import finding_content
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.views import views_of
from shardwright_tui.widgets.stage import Stage
from shardwright_tui.wording import shown


class Preview(Stage):
    """It reads nothing while it is hidden."""

    def __init__(self) -> None:
        super().__init__(id="preview", takes_keys=False)
        self._reader = Lane(self)
        self._wanted: tuple[Snapshot, int] | None = None
        self._place: object = None

    def follow(self, snapshot: Snapshot, row: int | None) -> None:
        self._wanted = None if row is None else (snapshot, row)
        self._read()

    def on_show(self) -> None:
        self._read()

    def _read(self) -> None:
        if self._wanted is None:
            self._place = None
            self._say(Content())
        elif self.is_on_screen:
            snapshot, row = self._wanted
            shard = snapshot.shard_of(row)
            place = shard.path, shard.stamp, snapshot.table["key"][row].as_py()
            if place != self._place:
                self._place = place
                present = partial(self._present_sample, snapshot.table["id"][row].as_py())
                self._reader.submit(partial(snapshot.sample, row), present, self._fail)

    def _present_sample(self, name: str, sample: InspectedSample) -> None:
        if self._wanted is not None:
            errors = [finding_content(each, placed=False) for each in sample.findings if each.is_error]
            self.show([] if errors else views_of(sample), otherwise=Content("\n\n").join(errors[:5]))
            self.border_title = Content(shown(name))

    def _fail(self, error: Exception) -> None:
        self._say(Content.styled(explain(error), "$error"))

    def _say(self, text: Content) -> None:
        self.border_title = "Preview"
        self.show([], otherwise=text)
