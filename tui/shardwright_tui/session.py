"""The open dataset, and the long work on it: listing, measuring, watching and validating."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from textual.app import App
from textual.signal import Signal

from shardwright import Amount, Finding, InspectedSample, Inspection, Reporter, Snapshot, counted, printable
from shardwright_tui.lanes import Lane, explain

_TICK_SECONDS = 0.1
_WATCH_SECONDS = 1.0
_LONGEST_REST = 30.0
_IDLE_FACTOR = 10
"""A look for changes, or a new snapshot, is followed by a rest of this many times its length."""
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
        self.validating: Activity | None = None
        self._app = app
        self._loader, self._validator, self._watcher, self._reader = (Lane(app) for _ in range(4))
        self._measures = inspection.is_local
        self._has_more_to_load = False
        self._next_look = self._next_snapshot = 0.0

    @property
    def is_current(self) -> bool:
        """Whether the snapshot holds all that has been learnt."""
        return self.inspection.revision == (self.snapshot.revision if self.snapshot else 0)

    def start(self) -> None:
        self._load()
        self._app.set_interval(_TICK_SECONDS, self._tick)
        self._next_look = time.monotonic() + _WATCH_SECONDS

    def stop(self) -> None:
        for activity in filter(None, (self.loading, self.validating)):
            activity.cancel.set()

    def validate(self, shards: Sequence[str] | None) -> None:
        if self.validating:
            self._app.notify("A validation is running. Press x to cancel it.", severity="warning")
            return
        activity = self.validating = Activity("validating")
        work = partial(self.inspection.validate, shards, reporter=activity, cancel=activity.cancel)
        self._validator.submit(work, self._validated, self._validation_failed)

    @property
    def cancellable(self) -> Activity | None:
        """Listing cannot be cancelled, since there is nothing to browse without it."""
        measuring = self.loading if self.loading and self.loading.stage == "measuring" else None
        return self.validating or measuring

    def cancel(self) -> None:
        if activity := self.cancellable:
            self._measures &= activity is self.validating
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

    def _validated(self, findings: Sequence[Finding]) -> None:
        activity, self.validating = self.validating or Activity(), None
        self._take_snapshot()
        errors = sum(finding.is_error for finding in findings)
        counts = {"error": errors, "warning": len(findings) - errors}
        tally = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        title = "Cancelled after" if activity.cancel.is_set() else "Validated"
        self._app.notify(
            f"{tally}, listed under 3 Findings." if findings else "No problem found.",
            title=f"{title} {counted(activity.done.shards, 'shard')}",
            severity="error" if errors else "warning" if findings else "information",
        )

    def _validation_failed(self, error: Exception) -> None:
        self.validating = None
        self._app.notify(explain(error), title="The validation failed", severity="error", markup=False)

    def _tick(self) -> None:
        now = time.monotonic()
        if not self.is_current and not self._reader.is_busy and now >= self._next_snapshot:
            self._take_snapshot()
        if self._has_more_to_load:
            # Listing is left to end: begun anew for each shard that arrives, it might never get through one.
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
