"""The line in which a filter or a key is typed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.suggester import Suggester
from textual.widgets import Input, Static

_LAST_WORD = re.compile(r"[\w.]*$")


class Prompt(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "complete", "Complete"),
        Binding("up", "recall(-1)", "History"),
        Binding("down", "recall(1)", show=False),
        Binding("escape", "cancel", "Cancel"),
    ]

    @dataclass
    class Cancelled(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.purpose = ""
        self.input = Input(select_on_focus=False, compact=True)
        self._label, self._message = Static(id="purpose"), Static(id="message")
        self._histories: dict[str, list[str]] = {}
        self._recalled = 0
        self.display = False

    def compose(self) -> ComposeResult:
        yield self._message
        yield Horizontal(self._label, self.input)

    def open(self, purpose: str, text: str, *, example: str, words: Sequence[str] = ()) -> None:
        self.purpose, self.display = purpose, True
        self._recalled = len(self._histories.setdefault(purpose, []))
        self._label.update(purpose)
        self.input.placeholder, self.input.suggester = example, _Words(words)
        with self.input.prevent(Input.Changed):
            self._type(text)
        self.complain("")
        self.screen.set_focus(self.input)

    def close(self) -> None:
        history = self._histories.get(self.purpose, [])
        if self.input.value and self.input.value not in history[-1:]:
            history.append(self.input.value)
        self.purpose, self.display = "", False

    def complain(self, text: str) -> None:
        self._message.update(Content(text))
        self._message.display = bool(text)

    def action_complete(self) -> None:
        self.input.action_cursor_right()

    def action_recall(self, step: int) -> None:
        history = [*self._histories[self.purpose], ""]
        self._recalled = min(max(self._recalled + step, 0), len(history) - 1)
        self._type(history[self._recalled])

    def action_cancel(self) -> None:
        self.post_message(self.Cancelled())

    def _type(self, text: str) -> None:
        self.input.value = text
        self.input.cursor_position = len(text)


class _Words(Suggester):
    """Completes the word that is being typed."""

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._words = [word for word in words if word.replace(".", "_").isidentifier()]

    async def get_suggestion(self, value: str) -> str | None:
        begun = _LAST_WORD.findall(value[-100:])[0]
        return next(
            (value + word[len(begun) :] for word in self._words if begun and word.startswith(begun)), None
        )
