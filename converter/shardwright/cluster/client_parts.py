"""Parts that every open client has, though Dask's annotations say that they may be missing."""

from typing import Any

from distributed import Client


def scheduler_of(client: Client) -> Any:
    """The connection on which the scheduler's handlers are called."""
    return client.scheduler


def loop_of(client: Client) -> Any:
    return client.loop
