"""The order of an epoch: which sample fills each slot of each global batch. Numbers in, numbers out.

The shards are put in a random order and laid end to end, and that line is cut into streams. Each stream
feeds a few neighbouring slots, and is shuffled within windows of a few steps. A rank owns neighbouring slots
too, so it reads its own few stretches of the data from front to back, and yet nothing here depends on the
number of ranks or workers.

Saved states rely on this order: raise `VERSION` with any change to it.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

VERSION = 1

_WINDOW_SAMPLES = 1024
_FEWEST_WINDOW_STEPS = 8
_SHARDS, _CLASSES, _REPEATS, _STREAM = range(4)

Integers = NDArray[np.int64]


class EpochPlan(NamedTuple):
    """Each array has a row for each step and a column for each slot."""

    positions: Integers
    padding: NDArray[np.bool_]
    """Repeats that fill the last step."""
    repeated: NDArray[np.bool_]
    """Repeats that balance the classes. They lie outside the streams."""


@dataclass(frozen=True)
class EpochOrder:
    positions: Integers
    """The positions of the selected samples, ascending. There is at least one."""
    shard_starts: Integers
    classes: Integers | None
    """The class of each selected sample, counted from 0, if they are to be balanced."""
    seed: int
    shuffle: bool
    streams: int
    pad: bool

    def steps(self, width: int) -> int:
        """The number of global batches of `width` samples in an epoch."""
        return -(-len(self.positions) // width) if self.pad else len(self.positions) // width

    def window(self, width: int) -> int:
        """The number of steps among which a stream is shuffled."""
        return max(_FEWEST_WINDOW_STEPS, -(-_WINDOW_SAMPLES // width))

    def plan(self, epoch: int, width: int, slots: slice = slice(None)) -> EpochPlan:
        """These slots of every step."""
        count = len(self.positions)
        if self.shuffle:
            line, repeated = self._line(epoch)
            grid = self._streamed(epoch, width)
        else:
            line, repeated = self.positions, np.zeros(count, bool)
            grid = np.concatenate([np.arange(count), np.full(-count % width, -1)]).reshape(-1, width)
        padding = grid < 0
        # Padding repeats the step before, whose shards are still open.
        spare = grid[-2] if len(grid) > 1 else np.arange(width) % count
        grid[-1] = np.where(padding[-1], spare, grid[-1])
        chosen = slice(self.steps(width)), slots
        return EpochPlan(line[grid[chosen]], padding[chosen].copy(), repeated[grid[chosen]])

    def _line(self, epoch: int) -> tuple[Integers, NDArray[np.bool_]]:
        """The epoch's samples with the shards end to end, from a random starting point."""
        once, repeats = (self.positions, self.positions[:0]) if self.classes is None else self._drawn(epoch)
        shards = np.split(once, once.searchsorted(self.shard_starts[1:-1]))
        bits = self._bits(epoch, _SHARDS)
        line = np.concatenate([shards[number] for number in _permutation(bits, len(shards))])
        line = np.roll(line, int(bits.random_raw()) % len(line))
        # Side by side, the copies of a rare sample would fill whole batches.
        places = (self._bits(epoch, _REPEATS).random_raw(len(repeats)) % np.uint64(len(line))).astype(
            np.int64
        )
        return np.insert(line, places, repeats), np.insert(np.zeros(len(line), bool), places, True)

    def _drawn(self, epoch: int) -> tuple[Integers, Integers]:
        """An equal share for each class: the distinct samples in order, and the further copies."""
        assert self.classes is not None
        bits, sizes = self._bits(epoch, _CLASSES), np.bincount(self.classes)
        share, left = divmod(len(self.positions), len(sizes))
        shares = share + (_permutation(bits, len(sizes)) < left)
        by_class = np.lexsort((bits.random_raw(len(self.positions)), self.classes))
        place_in_class = np.arange(len(by_class)) - np.repeat(sizes.cumsum() - sizes, sizes)
        copies = np.empty(len(by_class), np.int64)
        copies[by_class] = np.repeat(shares // sizes, sizes) + (
            place_in_class < np.repeat(shares % sizes, sizes)
        )
        return self.positions[copies > 0], np.repeat(self.positions, np.maximum(copies - 1, 0))

    def _streamed(self, epoch: int, width: int) -> Integers:
        """For each step and slot a place in the line, or -1 where the last step has no sample."""
        full, left = divmod(len(self.positions), width)
        grid = np.full((full + bool(left), width), -1, np.int64)
        # The last step's samples are spread evenly, so that each rank has its part of them.
        is_filled = np.diff(np.arange(width + 1) * left // width) > 0
        groups = min(self.streams, width)
        start = 0
        for group, (first, end) in enumerate(pairwise(n * width // groups for n in range(groups + 1))):
            late = first + np.flatnonzero(is_filled[first:end])
            body = full * (end - first)
            places = start + _interleaved(body + len(late), -(-self.streams // groups))
            start += len(places)
            _shuffle_windows(self._bits(epoch, _STREAM, group), places, self.window(width) * (end - first))
            grid[:full, first:end] = places[:body].reshape(full, end - first)
            grid[-1, late] = places[body:]
        return grid

    def _bits(self, *stream: int) -> np.random.PCG64:
        # NumPy keeps raw bits the same from release to release, which it does not promise of `permutation`.
        return np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=stream))


def _permutation(bits: np.random.PCG64, count: int) -> Integers:
    return bits.random_raw(count).argsort(kind="stable")


def _interleaved(count: int, parts: int) -> Integers:
    """`range(count)` cut into parts that take turns, for a batch that is too small to give each a slot."""
    parts = max(1, min(parts, count))
    length = -(-count // parts)
    places = np.arange(parts * length).reshape(parts, length).T.ravel()
    return places[places < count]


def _shuffle_windows(bits: np.random.PCG64, places: Integers, size: int) -> None:
    whole = len(places) - len(places) % size
    for windows in (places[:whole].reshape(-1, size), places[None, whole:]):
        keys = bits.random_raw(windows.size).reshape(windows.shape)
        windows[:] = np.take_along_axis(windows, keys.argsort(axis=1, kind="stable"), axis=1)
