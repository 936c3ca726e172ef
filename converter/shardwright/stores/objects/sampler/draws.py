"""Which objects a scene is offered: a shuffled deck for each class, dealt without replacement."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.reading.loader.ranks import generator

Rng = np.random.RandomState | np.random.Generator


class Decks:
    """Shuffles with `source` if that is a generator, as OpenPCDet does with NumPy's global one.

    If it is a seed, each shuffle follows from it, the class and the round, so the state is a few integers.
    """

    def __init__(self, sizes: dict[str, int], source: Rng | list[int]) -> None:
        self._sizes, self._source = sizes, source
        self._rounds = dict.fromkeys(sizes, 0)
        self._cursors = dict(sizes)
        self._orders: dict[str, NDArray[np.int64]] = {}

    def deal(self, name: str, count: int, *, full: bool) -> NDArray[np.int64]:
        """The next objects. At the end of a deck there are fewer, unless `full` goes on into the next."""
        hand = self._take(name, count)
        missing = min(count, self._sizes[name]) - len(hand)
        while full and missing > 0:
            more = self._take(name, missing)
            more = more[~np.isin(more, hand)]
            hand, missing = np.concatenate([hand, more]), missing - len(more)
        return hand

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"rounds": dict(self._rounds), "cursors": dict(self._cursors)}
        if isinstance(self._source, list):
            return state
        orders = {name: order.tolist() for name, order in self._orders.items()}
        return state | {"orders": orders, "rng": _plain(_rng_state(self._source))}

    def restore(self, state: dict[str, Any]) -> None:
        self._rounds = {name: int(state["rounds"][name]) for name in self._sizes}
        self._cursors = {name: int(state["cursors"][name]) for name in self._sizes}
        if isinstance(self._source, list):
            self._orders = {name: self._shuffled(name) for name in self._sizes}
            return
        self._orders = {name: np.array(order, np.int64) for name, order in state["orders"].items()}
        if isinstance(self._source, np.random.RandomState):
            self._source.set_state(state["rng"])
        else:
            self._source.bit_generator.state = state["rng"]

    def _take(self, name: str, count: int) -> NDArray[np.int64]:
        if self._cursors[name] >= self._sizes[name]:
            self._rounds[name] += 1
            self._orders[name], self._cursors[name] = self._shuffled(name), 0
        start = self._cursors[name]
        self._cursors[name] += count
        return self._orders[name][start : start + count]

    def _shuffled(self, name: str) -> NDArray[np.int64]:
        rng = self._source
        if isinstance(rng, list):
            rng = generator(rng[0], *rng[1:], list(self._sizes).index(name), self._rounds[name])
        return rng.permutation(self._sizes[name])


def _rng_state(rng: Rng) -> object:
    return rng.get_state(legacy=False) if isinstance(rng, np.random.RandomState) else rng.bit_generator.state


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value
