"""The dashboard's shardwright page: a static file, to which the scheduler pushes the client's status.

If the page polled, it would miss how the run ended, because the scheduler closes right afterwards.
"""

from __future__ import annotations

import json
from contextlib import suppress
from importlib.resources import files
from typing import Any

from distributed import Client, Scheduler
from tornado.web import RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from shardwright.cluster.client_parts import loop_of, scheduler_of

NAME = "shardwright"
PATH = f"/{NAME}"

_SECONDS_TO_PUBLISH = 2


class _Board:
    """On the scheduler: the newest status, and the pages that are open."""

    def __init__(self) -> None:
        self.status: dict[str, Any] = {}
        self.viewers: set[WebSocketHandler] = set()

    def post(self, text: str) -> None:
        status = json.loads(text)
        # Two messages can overtake each other, since each may take another connection.
        if status["run"] != self.status.get("run") or status["serial"] > self.status["serial"]:
            self.status = status
            for viewer in self.viewers:
                with suppress(WebSocketClosedError):
                    viewer.write_message(text)


class _Page(RequestHandler):
    def get(self) -> None:
        self.write(files(__package__).joinpath("page.html").read_bytes())


class _Json(RequestHandler):
    def initialize(self, board: _Board) -> None:
        self._board = board

    def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.write(self._board.status)


class _Viewer(WebSocketHandler):
    def initialize(self, board: _Board) -> None:
        self._board = board

    def open(self, *_: str, **__: str) -> None:
        self.set_nodelay(True)
        self._board.viewers.add(self)
        self.write_message(self._board.status)

    def on_close(self) -> None:
        self._board.viewers.discard(self)


def install(scheduler: Scheduler) -> None:
    if "shardwright_status" not in scheduler.handlers:
        shared = {"board": _Board()}
        scheduler.handlers["shardwright_status"] = shared["board"].post
        routes: list[Any] = [
            (PATH, _Page),
            (rf"{PATH}\.json", _Json, shared),
            (f"{PATH}/live", _Viewer, shared),
        ]
        scheduler.http_application.add_handlers(".*", routes)


def publish(client: Client, status: dict[str, Any], *, wait: bool = False) -> None:
    async def send() -> None:
        with suppress(Exception):  # A scheduler that is gone is noticed by the run.
            await scheduler_of(client).shardwright_status(text=json.dumps(status))

    if client.status != "running":
        return
    if wait:
        with suppress(Exception):
            client.sync(send, callback_timeout=_SECONDS_TO_PUBLISH)
    else:
        loop_of(client).add_callback(send)
