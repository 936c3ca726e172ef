"""Delivers keys one at a time, each after the previous one has had its effect."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.events import Event, Key

HOLDS_KEYS = "holds keys"
"""Workers in this group can move the focus, so keys that follow an Enter wait for them."""

_LONGEST_HOLD = 2.0


class Keyboard:
    """Over a slow link, keys arrive in bursts. Textual would give a whole burst to the widget that had the
    focus at its start, so that `/` and a filter would run as so many commands."""

    def __init__(self, app: App[Any], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._waiting = deque[Event]()

    def add(self, event: Event) -> None:
        self._waiting.append(event)
        if len(self._waiting) == 1:
            self._app.run_worker(self._drain)  # type: ignore[arg-type]

    async def _drain(self) -> None:
        while self._waiting:
            event = self._waiting[0]
            await self._deliver(event)
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_HOLD):
                    await self._effects()
                    # Only keys that came with the Enter wait for its work. A later key ends the wait.
                    burst = len(self._waiting) if isinstance(event, Key) and event.key == "enter" else 0
                    while len(self._waiting) == burst > 1 and self._is_held():
                        await asyncio.sleep(0.01)
                        await self._effects()
            self._waiting.popleft()

    async def _effects(self) -> None:
        """Wait until the key, and then any message that its action sent, has bubbled up to the app."""
        for _ in range(2):
            for node in (self._app.focused or self._app.screen).ancestors_with_self:
                reached = asyncio.Event()
                if node.call_later(reached.set):
                    await reached.wait()

    def _is_held(self) -> bool:
        return any(worker.group == HOLDS_KEYS and not worker.is_finished for worker in self._app.workers)
