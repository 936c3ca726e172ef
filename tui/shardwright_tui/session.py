"""The open dataset, and the long work on it: listing, measuring, watching and validating."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import App
from textual.signal import Signal

from shardwright import Amount, Finding, InspectedSample, Inspection, Reporter, Snapshot, counted, printable
from shardwright_tui.lanes import Lane, explain
from shardwright_tui.marking import Marking
from shardwright_tui.matches import Matches, duplicate_groups, similar_shapes
from shardwright_tui.wording import tally

if TYPE_CHECKING:
    import pyarrow as pa

_Result = TypeVar("_Result")

_TICK_SECONDS = 0.1
_WATCH_SECONDS = 1.0
_LONGEST_REST = 30.0
_IDLE_FACTOR = 10
"""After checking for new shards or taking a snapshot, wait this many times as long as that took."""
_FINISHED_IDLE_FACTOR = 100


@dataclass
class Activity(Reporter):
    """Long work. Its thread writes the progress here, and the screen reads it."""

    stage: str = ""
    done: Amount = field(default_factory=Amount)
    total: Amount = field(default_factory=Amount)
    cancel: threading.Event = field(default_factory=threading.Event)

    def progress(self, stage: str, done: Amount, total: Amount) -> None:
        self.stage, self.done, self.total = stage, done, total

    @property
    def share(self) -> float:
        done, total = (
            (self.done.bytes, self.total.bytes) if self.total.bytes else (self.done.shards, self.total.shards)
        )
        return min(done / max(total, 1), 1)


class Session:
    def __init__(self, app: App[Any], inspection: Inspection, output: str, mesh_format: str) -> None:
        self.inspection, self.output, self.mesh_format = inspection, output, mesh_format
        self.snapshot: Snapshot | None = None
        self.changed: Signal[Snapshot] = Signal(app, "dataset changed")
        self.loading: Activity | None = None
        self.working: Activity | None = None
        """The validation or the search that the user has started."""
        self.matched: Signal[Matches] = Signal(app, "shapes matched")
        self.marking = Marking(app, inspection, output)
        self._app = app
        self._loader, self._worker, self._watcher, self._reader = (Lane(app) for _ in range(4))
        self._measures = inspection.is_local
        self._has_more_to_load = False
        self._next_look = self._next_snapshot = 0.0

    @property
    def is_current(self) -> bool:
        """Whether the snapshot is up to date."""
        return self.inspection.revision == (self.snapshot.revision if self.snapshot else 0)

    def start(self) -> None:
        self._load()
        self._app.set_interval(_TICK_SECONDS, self._tick)
        self._next_look = time.monotonic() + _WATCH_SECONDS

    def stop(self) -> None:
        for activity in filter(None, (self.loading, self.working)):
            activity.cancel.set()

    def validate(self, shards: Sequence[str] | None) -> None:
        self._begin("validating", partial(self.inspection.validate, shards), self._validated)

    def search_defects(self) -> None:
        def tell(activity: Activity, _: None) -> None:
            if not activity.cancel.is_set():
                self._app.notify("2 Overview counts the defects, and n goes to the next.", title="Searched")

        self._begin("searching", self.inspection.search_defects, tell)

    def find_duplicates(self) -> None:
        def show(_: Activity, found: pa.Table | None) -> None:
            if found:
                self.matched.publish(duplicate_groups(found))
            elif found is not None:
                self._app.notify("No two samples have the same shape.")

        self._begin("reading shapes", self.inspection.duplicates, show)

    def find_similar(self, sample_id: str, split: str) -> None:
        def show(_: Activity, found: pa.Table | None) -> None:
            if found is not None:
                self.matched.publish(similar_shapes(sample_id, split, found))

        self._begin("reading shapes", partial(self.inspection.similar, sample_id, split=split), show)

    @property
    def cancellable(self) -> Activity | None:
        """Listing cannot be cancelled, since there is nothing to browse without it."""
        measuring = self.loading if self.loading and self.loading.stage == "measuring" else None
        return self.working or measuring

    def cancel(self) -> None:
        if activity := self.cancellable:
            self._measures &= activity is self.working
            activity.cancel.set()

    def save_mesh(self, sample: Callable[[], InspectedSample]) -> None:
        def tell(path: str) -> None:
            self._app.notify(printable(path), title="Saved", markup=False)

        # A lane of its own, so that no request replaces another.
        Lane(self._app).submit(lambda: sample().save_mesh(self.output, self.mesh_format), tell)

    def _load(self) -> None:
        activity = self.loading = Activity()
        self._has_more_to_load = False
        work = partial(
            self.inspection.load, measure=self._measures, reporter=activity, cancel=activity.cancel
        )
        self._loader.submit(work, self._loaded, self._loaded)

    def _loaded(self, error: Exception | None) -> None:
        self.loading = None
        if error:
            self._app.notify(explain(error), severity="error", markup=False)
        self._take_snapshot()

    def _begin(
        self, stage: str, work: Callable[..., _Result], done: Callable[[Activity, _Result], None]
    ) -> None:
        def end(result: _Result) -> None:
            self.working = None
            self._take_snapshot()
            done(activity, result)

        def fail(error: Exception) -> None:
            self.working = None
            self._app.notify(explain(error), title=f"Stopped {stage}", severity="error", markup=False)

        if self.working:
            self._app.notify(f"Still {self.working.stage}. Press x to cancel that.", severity="warning")
            return
        activity = self.working = Activity(stage)
        self._worker.submit(partial(work, reporter=activity, cancel=activity.cancel), end, fail)

    def _validated(self, activity: Activity, findings: Sequence[Finding]) -> None:
        worst = min((finding.severity for finding in findings), key=lambda each: each.rank, default=None)
        title = "Cancelled after" if activity.cancel.is_set() else "Validated"
        self._app.notify(
            f"{tally(findings)}, listed under 3 Findings." if findings else "No problem found.",
            title=f"{title} {counted(activity.done.shards, 'shard')}",
            severity="error" if worst == "error" else "warning" if worst == "warning" else "information",
        )

    def _tick(self) -> None:
        now = time.monotonic()
        if not self.is_current and not self._reader.is_busy and now >= self._next_snapshot:
            self._take_snapshot()
        if self._has_more_to_load:
            # A listing is never restarted, or a steady flow of new shards would keep it from finishing.
            if self.loading is None:
                self._load()
            elif self.loading.stage == "measuring":
                self.loading.cancel.set()
        if not self._watcher.is_busy and now >= self._next_look:
            looked = partial(self._looked, now)
            self._watcher.submit(self.inspection.refresh, looked, lambda _: looked(False))

    def _looked(self, started: float, changed: bool) -> None:
        now = time.monotonic()
        factor = _IDLE_FACTOR if self.snapshot and self.snapshot.unfinished else _FINISHED_IDLE_FACTOR
        self._next_look = now + min(max(_WATCH_SECONDS, factor * (now - started)), _LONGEST_REST)
        self._has_more_to_load |= changed

    def _take_snapshot(self) -> None:
        self._reader.submit(self.inspection.snapshot, partial(self._publish, time.monotonic()))

    def _publish(self, started: float, snapshot: Snapshot) -> None:
        now = time.monotonic()
        self._next_snapshot = now + min(_IDLE_FACTOR * (now - started), _WATCH_SECONDS)
        self.snapshot = snapshot
        self.changed.publish(snapshot)
