"""The samples that the user has marked. They are kept in the user's own folder, never in the dataset."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable
from contextlib import suppress

from platformdirs import user_state_path
from xxhash import xxh3_64_hexdigest

from shardwright.commands.inspection.saving import export_ids
from shardwright.commands.inspection.snapshot import Snapshot
from shardwright.model.findings import UsageError
from shardwright.storage import Location, locate


class Marks:
    """The marked ids of one dataset. Changes are made in memory, and `save` keeps them for the next time.

    An id that several splits may have is marked as `SPLIT/ID`, as `Snapshot.mark_names` gives it.
    """

    def __init__(self, dataset: Location) -> None:
        name = xxh3_64_hexdigest(dataset.resolved().encode(errors="backslashreplace"))
        self._file = locate(user_state_path("shardwright") / "marks" / f"{name}.json")
        self._unsaved: dict[str, bool] = {}
        self._changing, self._saving = threading.Lock(), threading.Lock()
        self.ids = frozenset[str]()
        # A home folder that cannot be read must not keep the dataset from opening. `save` will say so.
        with suppress(OSError):
            self.ids = frozenset(self._saved())

    def has(self, snapshot: Snapshot, row: int) -> bool:
        return bool(self.ids) and not self.ids.isdisjoint(*snapshot.mark_names([row]))

    def change(self, ids: Iterable[str], *, marked: bool) -> frozenset[str]:
        """Mark or unmark these ids. Returns those that changed."""
        with self._changing:
            changed = frozenset(ids) - self.ids if marked else frozenset(ids) & self.ids
            self.ids ^= changed
            self._unsaved |= dict.fromkeys(changed, marked)
        return changed

    def save(self) -> None:
        """Only the changes are applied to the file, so the marks of another open browser stay."""
        with self._saving:
            with self._changing:
                changes = dict(self._unsaved)
            if not changes:
                return
            marked = dict.fromkeys(self._saved(), True) | changes
            self._file.write_bytes(json.dumps([name for name in marked if marked[name]]).encode())
            with self._changing:
                self._unsaved = dict(self._unsaved.items() - changes.items())

    def export(self, path: str) -> None:
        """Write the ids one a line, as `subset --exclude` reads them. An existing file is never replaced."""
        export_ids(sorted(self.ids), locate(path))

    def _saved(self) -> list[str]:
        if not self._file.exists():
            return []
        with suppress(ValueError):
            ids = json.loads(self._file.read_bytes())
            if isinstance(ids, list) and all(isinstance(name, str) for name in ids):
                return ids
        raise UsageError(f"The marks in {self._file} are damaged. Remove that file to start without them.")
