"""Whether a worker is fit for the work: it has our version, and sees the same files as we do."""

from __future__ import annotations

import asyncio
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from distributed import Client, Worker

from shardwright._version import __version__
from shardwright.cluster.client_parts import scheduler_of
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.storage import Location, io_finding

WRONG_VERSION = FindingKind(
    "worker-version",
    Severity.ERROR,
    "A worker or the scheduler has another version of shardwright, or none.",
    "Start the cluster from the same environment as this command.",
)
OUT_OF_REACH = FindingKind(
    "worker-cannot-reach",
    Severity.ERROR,
    "A worker cannot read the source or write the output.",
    "Keep both on a file system that every node mounts at the same path, or in an object store.",
)

_MARKER = ".shardwright-probe-"


@dataclass(frozen=True)
class Needs:
    version: str
    reads: tuple[Location, ...]
    markers: tuple[Location, ...]
    """A file in each output folder. If a worker cannot see it, that folder is not shared with its node."""

    def require(self, worker: Worker) -> None:
        """Call this on a worker. Each worker's first task calls it too, in case the worker joined late."""
        name = f"worker {worker.name} on {socket.gethostname()}"
        if self.version != __version__:
            raise DataError([_wrong_version(name, __version__, self.version)])
        problems = [(place, _problem(_read, place)) for place in self.reads]
        problems += [(marker.parent, _problem(_write_beside, marker)) for marker in self.markers]
        findings = [OUT_OF_REACH.finding(f"{name} {text}", file=place) for place, text in problems if text]
        if findings:
            raise DataError(findings)


@contextmanager
def posted_needs(reads: Sequence[Location], writes: Sequence[Location]) -> Iterator[Needs]:
    """What workers must be able to do. During the block, each output folder holds a marker file."""
    with ExitStack() as stack:
        markers = tuple(stack.enter_context(_marker_in(folder)) for folder in writes)
        yield Needs(__version__, tuple(place for place in reads if place.exists()), markers)


def check_scheduler(client: Client) -> None:
    """The scheduler unpickles our tasks, so it needs the same shardwright."""
    _, version = client.run_on_scheduler(_version_probe())
    if version != __version__:
        raise DataError([_wrong_version(f"the scheduler at {scheduler_of(client).address}", version)])


def check_workers(client: Client, needs: Needs) -> None:
    """Raise a `DataError` that names every unfit worker. One that dies meanwhile is passed over."""
    versions = client.run(_version_probe(), on_error="ignore")
    findings = [
        _wrong_version(name, version) for name, version in versions.values() if version != __version__
    ]
    if fit := [address for address, (_, version) in versions.items() if version == __version__]:
        for found in client.run(_unmet, needs, workers=fit, on_error="ignore").values():
            findings += found.findings if found else []
    if findings:
        raise DataError(findings)


def _version_probe() -> Callable[..., tuple[str, str | None]]:
    # A nested function is sent as code, so it runs where shardwright is missing.
    def probe(dask_worker: Worker | None = None) -> tuple[str, str | None]:
        import socket

        name = f"worker {getattr(dask_worker, 'name', '')} on {socket.gethostname()}"
        try:
            import shardwright
        except ImportError:
            return name, None
        return name, getattr(shardwright, "__version__", None)

    return probe


def _wrong_version(who: str, theirs: str | None, ours: str = __version__) -> Finding:
    has = f"has shardwright {theirs}" if theirs else "cannot import shardwright"
    return WRONG_VERSION.finding(f"{who} {has}, and this is {ours}")


async def _unmet(needs: Needs, dask_worker: Worker) -> DataError | None:
    try:
        await asyncio.to_thread(needs.require, dask_worker)
    except DataError as error:
        return error
    return None


def _problem(trial: Callable[[Location], str | None], place: Location) -> str | None:
    try:
        return trial(place)
    except OSError as error:
        return f"cannot use it: {io_finding(error).cause}"
    except Exception as error:  # Such as a missing extra for this kind of URL.
        return f"cannot use it: {error}"


def _read(place: Location) -> str | None:
    if not place.exists():
        return "cannot see it"
    return "may not read it" if place.is_local and not os.access(place.address, os.R_OK) else None


def _write_beside(marker: Location) -> str | None:
    if marker.info() is None:
        return "cannot see it, or sees another folder of that name"
    trial = marker.parent / f"{marker.name}-{os.urandom(6).hex()}"
    trial.write_bytes(b"")
    trial.remove()
    return None


@contextmanager
def _marker_in(folder: Location) -> Iterator[Location]:
    made, missing = [], folder
    while missing.is_local and not missing.is_dir():
        made.append(missing)
        missing = missing.parent
    _sweep(folder)
    marker = folder / f"{_MARKER}{os.urandom(6).hex()}"
    marker.write_bytes(b"")
    try:
        yield marker
    finally:
        _sweep(folder)
        for empty in made:
            empty.remove_if_empty()


def _sweep(folder: Location) -> None:
    """Remove markers, also those that a killed run or worker left."""
    for name in folder.children():
        if name.startswith(_MARKER):
            (folder / name).remove()
