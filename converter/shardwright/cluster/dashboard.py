"""Dask's dashboard: served from the start, but loaded only when someone looks."""

from __future__ import annotations

import getpass
import ipaddress
import socket
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import dask.config
from distributed import Client, Scheduler
from distributed.diagnostics.task_stream import TaskStreamPlugin
from distributed.http.utils import get_handlers
from tornado.web import Application

from shardwright.cluster import page
from shardwright.cluster.client_parts import scheduler_of
from shardwright.model.progress import Reporter


class LazyScheduler(Scheduler):
    """Importing bokeh takes longer than starting the rest of the cluster."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.add_plugin(TaskStreamPlugin(self))
        page.install(self)
        loader: Any = _Loader(self)
        self.http_application.add_application(loader)


class _Loader:
    """The scheduler's last web application. At the first request that reaches it, it loads Dask's pages."""

    app_paths = ()

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def find_handler(self, request: Any, **options: Any) -> Any:
        from distributed.dashboard.scheduler import connect

        scheduler, routing = self._scheduler, self._scheduler.http_application
        routing.applications.remove(self)
        # The proxy would let whoever reaches this port reach others through it.
        modules = [
            name for name in dask.config.get("distributed.scheduler.http.routes") if "proxy" not in name
        ]
        routing.add_application(Application(get_handlers(scheduler, modules, prefix="/")))
        connect(routing, scheduler.http_server, scheduler, prefix="/")
        _add_to_menu(scheduler)
        return routing.find_handler(request, **options)


def extend(client: Client, reporter: Reporter) -> bool:
    """Add our page to the dashboard of someone else's cluster, if it has one."""
    if not (address := client.run_on_scheduler(_extend)):
        return False
    listens, port, node = address
    if not _is_loopback(listens):
        listens = urlsplit(scheduler_of(client).address).hostname or node
    reporter.note(directions(listens, port, node))
    return True


def listening_at(scheduler: Scheduler) -> tuple[str, int]:
    server: Any = scheduler.http_server
    return server.address, server.port


def directions(host: str, port: int, node: str | None = None) -> str:
    """How to open a dashboard that listens at `host` and `port` on `node`, by default this machine."""
    node = node or socket.gethostname()
    host = node if host == "0.0.0.0" else f"[{host}]" if ":" in host else host
    login = node
    with suppress(KeyError, OSError):  # A container's user may have no name.
        login = f"{getpass.getuser()}@{node}"
    return (
        f"Dashboard: http://{host}:{port}{page.PATH}\n"
        f"  From another machine: ssh -L {port}:{host}:{port} {login}"
    )


def _extend(dask_scheduler: Scheduler) -> tuple[str, int, str] | None:
    if not getattr(getattr(dask_scheduler, "http_application", None), "applications", None):
        return None
    page.install(dask_scheduler)
    _add_to_menu(dask_scheduler)
    return *listening_at(dask_scheduler), socket.gethostname()


def _add_to_menu(scheduler: Scheduler) -> None:
    if module := sys.modules.get("distributed.dashboard.scheduler"):
        pages = module.template_variables(scheduler)["pages"]
        if page.NAME not in pages:
            pages.insert(1, page.NAME)


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback
