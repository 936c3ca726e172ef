"""Dask's scheduler and worker, without the HTTP servers and monitors that a run does not need."""

from __future__ import annotations

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import dask.config
from distributed import Client, Scheduler, Worker
from distributed.core import Server
from distributed.utils import LoopRunner

from shardwright.cluster.signals import uninterrupted

_Server = TypeVar("_Server", bound=Server)

_LOGGERS = ("distributed", "distributed.client", "distributed.gc", "bokeh", "tornado.application")


def lean_settings(*, profile: bool) -> dict[str, Any]:
    """Dask's configuration while one of our servers is being made."""
    return {
        # Each wake-up of these takes the GIL from a task.
        "distributed.worker.profile.enabled": profile,
        "distributed.admin.tick.interval": "500ms",
        "distributed.admin.system-monitor.interval": "1s",
        "distributed.admin.system-monitor.gil.enabled": False,
        "distributed.scheduler.active-memory-manager.start": False,
        # Dask cannot spill the memory that a running task uses, so a paused worker would never resume.
        "distributed.worker.memory.target": False,
        "distributed.worker.memory.spill": False,
        "distributed.worker.memory.pause": False,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }


class _NoHttp:
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Dask would open a port even with no dashboard, and on every interface."""


class LeanWorker(_NoHttp, Worker):
    pass


class HeadlessScheduler(_NoHttp, Scheduler):
    pass


class Host:
    """An event loop in a thread of its own, and a scratch folder, for servers in this process."""

    def __init__(self, stack: ExitStack, settings: dict[str, Any]) -> None:
        self._stack, self._settings, self._runner = stack, settings, LoopRunner()
        self.scratch = stack.enter_context(
            tempfile.TemporaryDirectory(
                prefix="shardwright-", dir=dask.config.get("temporary-directory"), ignore_cleanup_errors=True
            )
        )
        stack.callback(uninterrupted, self._runner.stop)
        uninterrupted(self._runner.start)

    def start(self, make: Callable[..., _Server], *arguments: Any, **options: Any) -> _Server:
        """Make and start a server, which is closed with the stack."""

        async def start() -> _Server:
            server = make(*arguments, local_directory=self.scratch, **options)
            self._stack.callback(uninterrupted, self._runner.run_sync, server.close)
            await server
            return server

        with dask.config.set(self._settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Port \d+ is already in use")
            return uninterrupted(self._runner.run_sync, start)  # type: ignore[no-any-return]

    def connect(self, scheduler: Scheduler) -> Client:
        """A client on the same loop, which is closed with the stack."""

        def connect() -> Client:
            loop, security = self._runner.loop, scheduler.security
            client = Client(scheduler.address, loop=loop, security=security, set_as_default=False)
            self._stack.callback(uninterrupted, client.close)
            return client

        return uninterrupted(connect)


@contextmanager
def quiet_logs() -> Iterator[None]:
    """Silence Dask, unless its logging is configured. What matters reaches the user as a finding."""
    is_configured = dask.config.get("distributed.logging", None) or dask.config.get("logging", None)
    levels = {logger: logger.level for logger in map(logging.getLogger, () if is_configured else _LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
