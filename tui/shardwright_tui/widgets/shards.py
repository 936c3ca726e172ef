"""The list of splits and shards, which sets the scope of the sample table."""

from __future__ import annotations

import re
from collections.abc import Sequence

from shardwright import ShardStatus, Snapshot, format_size, printable
from shardwright_tui.listing import Scope
from shardwright_tui.widgets.grid import Cell, Column, Grid
from shardwright_tui.wording import MISSING, abridged, shown

# A group of shards takes the first of these states that any of them has.
STATES = {
    "damaged": Cell("✗", "error"),
    "warnings": Cell("!", "warning"),
    "unchecked": Cell("○", "muted"),
    "sound": Cell("✓", "good"),
}
_ROOM_FOR_WORDS = 42
_FRAME_AND_HEADER = 3
_EXTENSIONS = re.compile(r"\.(tar|mds)(\.\w+)?$")


class ShardList(Grid):
    def __init__(self) -> None:
        super().__init__(id="shards")
        self.border_title = "Shards"
        self._groups: dict[Scope, list[ShardStatus]] = {Scope(): []}
        self._scopes = [Scope()]

    @property
    def scope(self) -> Scope:
        return self._scopes[self.cursor]

    @property
    def state(self) -> str:
        """Of the chosen shard or split."""
        state = _state(self._groups[self.scope])
        return f"{STATES[state].text} {state}"

    def list_shards(self, snapshot: Snapshot) -> None:
        scope = self.scope
        self._groups = {Scope(): list(snapshot.shards)}
        splits = {split: rank for rank, split in enumerate(dict.fromkeys(s.split for s in snapshot.shards))}
        for shard in sorted(snapshot.shards, key=lambda shard: splits[shard.split]):
            if shard.split:
                self._groups.setdefault(Scope(shard.split), []).append(shard)
            self._groups[Scope(shard.split, shard.path)] = [shard]
        self._scopes = list(self._groups)
        self._fill(self._scopes.index(scope) if scope in self._groups else 0)

    def go_to(self, scope: Scope) -> None:
        self.place_cursor(self._scopes.index(scope) if scope in self._groups else 0)

    def step_shard(self, step: int) -> None:
        """Go to the next or the previous shard, past the lines of splits."""
        end = len(self._scopes) if step > 0 else -1
        ahead = (row for row in range(self.cursor + step, end, step) if self._scopes[row].shard is not None)
        self.move_to(next(ahead, self.cursor))

    def place_cursor(self, row: int) -> None:
        super().place_cursor(row)
        self._name_state()

    def on_resize(self) -> None:
        self._fill(self.cursor)

    def _fill(self, cursor: int) -> None:
        self.show(_ShardRows(self._scopes, self._groups, self.size.width), cursor=cursor)
        self.styles.height = len(self._scopes) + _FRAME_AND_HEADER
        self._name_state()

    def _name_state(self) -> None:
        self.border_subtitle = self.state


class _ShardRows:
    def __init__(self, scopes: list[Scope], groups: dict[Scope, list[ShardStatus]], width: int) -> None:
        self._scopes, self._groups = scopes, groups
        self._spells_state = width >= _ROOM_FOR_WORDS
        count = Column("count", max(5, len(shown(_samples(groups[Scope()])))), right=True)
        state = Column("state", 11) if self._spells_state else Column("", 1)
        self.columns = [Column("name", 0, stretches=True), count, Column("size", 8, right=True), state]
        self._name_width = width - 3 - sum(column.width + 2 for column in self.columns[1:])
        self._longest = max((len(s.path.removeprefix(f"{s.split}/")) for s in groups[Scope()]), default=0)

    def __len__(self) -> int:
        return len(self._scopes)

    def cell(self, row: int, column: int) -> Cell:
        scope = self._scopes[row]
        shards, is_group = self._groups[scope], scope.shard is None
        if column == 0:
            return Cell(str(scope), "strong") if is_group else Cell(self._shard_name(scope))
        if column == 1:
            is_known = any(shard.samples is not None for shard in shards)
            return Cell(shown(_samples(shards)) if is_known else MISSING, "" if is_group else "muted")
        if column == 2:
            return Cell(format_size(sum(shard.size for shard in shards)), "" if is_group else "muted")
        state = _state(shards)
        mark, tone = STATES[state]
        return Cell(f"{mark} {state}" if self._spells_state else mark, tone)

    def _shard_name(self, scope: Scope) -> str:
        """If the longest name does not fit, all lose their extension, and then their common prefix."""
        name = printable(str(scope.shard).removeprefix(f"{scope.split}/"))
        stem = _EXTENSIONS.sub("", name)
        spare = self._name_width - 1 - self._longest
        name, spare = (name, spare) if spare >= 0 else (stem, spare + len(name) - len(stem))
        if spare < 0:
            name = name.removeprefix(f"{scope.split}-").removeprefix("shard.")
        return " " + abridged(name, self._name_width - 1)


def _samples(shards: Sequence[ShardStatus]) -> int:
    return sum(shard.samples or 0 for shard in shards)


def _state(shards: Sequence[ShardStatus]) -> str:
    states = {shard.state for shard in shards}
    return next((state for state in STATES if state in states), "unchecked")
