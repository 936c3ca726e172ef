"""Joining a cluster that is already running, and noticing that its scheduler is gone."""

import asyncio
import json
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Security

from shardwright.model.findings import FindingKind, Severity, ShardwrightError, UsageError

UNREACHABLE = FindingKind(
    "scheduler-unreachable",
    Severity.ERROR,
    "No Dask scheduler answered at the address, or it refused us.",
    "Check the address, that the scheduler is running, and distributed.comm.tls in Dask's configuration.",
)
SCHEDULER_LOST = FindingKind(
    "scheduler-lost",
    Severity.ERROR,
    "The Dask scheduler went away, or cancelled the run's tasks.",
    "Check that the cluster is up, then run the same command again.",
)

_DASKS_TIMEOUT, _OUR_TIMEOUT = "30s", "10s"


class _ClosableClient(Client):
    async def _ensure_connected(self, timeout: float | None = None) -> None:
        # Tornado raises ValueError when a dying scheduler accepts a TLS connection and drops it.
        # Dask expects only OSError as it reconnects, and could then never close the client.
        try:
            await super()._ensure_connected(timeout)  # type: ignore[no-untyped-call]
        except ValueError as error:
            raise OSError(str(error)) from error


@contextmanager
def join(where: str) -> Iterator[Client]:
    """A client of the scheduler at this address or in this scheduler file, with TLS as Dask is configured."""
    address = _address_in(where) if os.path.isfile(where) else where
    timeout = dask.config.get("distributed.comm.timeouts.connect")
    try:
        security: Any = Security()
        if address.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
            raise UsageError(
                f"{address} needs a certificate. In Dask's configuration, set ca-file, client.cert "
                "and client.key under distributed.comm.tls."
            )
        client: Client = _ClosableClient(  # type: ignore[no-untyped-call]
            address, timeout=_OUR_TIMEOUT if timeout == _DASKS_TIMEOUT else timeout, set_as_default=False
        )
    except UsageError:
        raise
    except (OSError, RuntimeError, ValueError, TypeError, ImportError) as error:
        reason = " ".join(str(error.__cause__ or error).split()).rpartition(">: ")[2]
        raise UNREACHABLE.error(f"cannot connect to {address}: {reason or 'no answer'}") from None
    try:
        yield client
    finally:
        client.close()


@contextmanager
def scheduler_watched(client: Client) -> Iterator[None]:
    """Whatever Dask raises in the block for want of a scheduler becomes one `DataError`."""
    try:
        yield
    except ShardwrightError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        if isinstance(error, CancelledError | asyncio.CancelledError) or not _answers(client):
            raise SCHEDULER_LOST.error("the scheduler is gone, or it cancelled our tasks") from None
        raise


def _answers(client: Client) -> bool:
    """Ask the scheduler, because the client's status may still say running after it is gone."""
    try:
        return client.status == "running" and client.nthreads() is not None
    except Exception:
        return False


def _address_in(file: str) -> str:
    try:
        return str(json.loads(Path(file).read_bytes())["address"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(
            f"{file} is not a scheduler file, as `dask scheduler --scheduler-file FILE` writes it."
        ) from None
