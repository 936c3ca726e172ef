"""The dashboard's shardwright page: a static file that polls the status which the client leaves."""

from __future__ import annotations

from contextlib import suppress
from importlib.resources import files
from typing import Any

from distributed import Client, Scheduler
from tornado.web import RequestHandler

from shardwright.cluster.client_parts import loop_of, scheduler_of

NAME = "shardwright"
PATH = f"/{NAME}"


class _Page(RequestHandler):
    def get(self) -> None:
        self.write(files(__package__).joinpath("page.html").read_bytes())


class _Status(RequestHandler):
    def initialize(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.write(self._scheduler.get_metadata([NAME], default={}))


def install(scheduler: Scheduler) -> None:
    if NAME not in scheduler.task_metadata:
        scheduler.set_metadata([NAME], {})
        routes: list[Any] = [(PATH, _Page), (rf"{PATH}\.json", _Status, {"scheduler": scheduler})]
        scheduler.http_application.add_handlers(".*", routes)


def publish(client: Client, status: dict[str, Any]) -> None:
    """Send the status without waiting for the scheduler."""

    async def send() -> None:
        with suppress(Exception):  # A scheduler that is gone is noticed by the run.
            await scheduler_of(client).set_metadata(keys=[NAME], value=status)

    if client.status == "running":
        loop_of(client).add_callback(send)
