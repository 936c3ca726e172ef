"""One writer at a time in a folder, without file locks."""

import json
import logging
import os
import random
import socket
import threading
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.shards.manifest import LEASES, RECORDS
from shardwright.storage import Location

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 120
_HEARTBEATS_AWAITED = 2.5
_ATTEMPTS = 3
_START_TIME_SLACK = 5

IN_USE = FindingKind(
    "in-use",
    Severity.ERROR,
    "Another run is writing to this folder.",
    f"Wait for it or stop it. A run that died on another host gives way after {EXPIRY_SECONDS} s.",
)
LINKED_RECORDS = FindingKind(
    "linked-records",
    Severity.ERROR,
    "`.shardwright/` is or holds a link to a folder. A run deletes files there, which may be someone else's.",
    "Delete the link, or put the folder itself in its place.",
)

_log = logging.getLogger("shardwright")


class _Holder(NamedTuple):
    """What a lease file says about the process that wrote it."""

    host: str
    pid_space: str
    pid: int
    started: float
    heartbeat: float

    @classmethod
    def this_process(cls) -> Self:
        return cls(
            socket.gethostname(), _pid_space(), os.getpid(), psutil.Process().create_time(), time.time()
        )

    def command_pid(self) -> int:
        """The process that the user started, which may have forked this one."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if self.is_running() and (parent := process.parent()) and parent.cmdline() == process.cmdline():
                return parent.pid
        return self.pid

    def is_running(self) -> bool | None:
        """None if the system cannot say, because the process is on another host or is hidden from us."""
        if (self.host, self.pid_space) != (socket.gethostname(), _pid_space()):
            return None
        try:
            process = psutil.Process(self.pid)
            # Process numbers are reused, so the start time must match too.
            same = abs(process.create_time() - self.started) < _START_TIME_SLACK
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.AccessDenied:
            return None
        except psutil.NoSuchProcess:
            return False

    def seems_alive(self) -> bool:
        if (is_running := self.is_running()) is not None:
            return is_running
        return abs(time.time() - self.heartbeat) < EXPIRY_SECONDS


class Lease:
    """Holds `root` for the length of a `with` block, or raises `DataError`.

    Each contender writes a file of its own and then looks for others. Two cannot both miss each other,
    and the store needs no exclusive create.
    """

    def __init__(self, root: Location) -> None:
        self._root = root
        self._folder = root / LEASES
        self._file = self._folder / f"{os.urandom(8).hex()}.json"
        self.follows_a_death = False
        """Whether the run before this one was killed, or crashed."""
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="shardwright-lease", daemon=True)

    def __enter__(self) -> Self:
        _refuse_linked_folders(self._root / RECORDS)
        self._root_existed = not self._root.is_local or self._root.is_dir()
        try:
            self._acquire()
        except BaseException:
            with suppress(OSError):
                self._withdraw()
            raise
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heart.join()
        self._withdraw()

    def confirm(self) -> None:
        """Raise if another run took over, which can happen if this process was suspended for minutes."""
        if self._file.info() is None:
            raise IN_USE.error("another run has taken this folder over", file=self._root)

    def _acquire(self) -> None:
        for attempt in range(_ATTEMPTS):
            time.sleep(random.SystemRandom().uniform(0, 0.1 * attempt))
            self._write()
            others = [self._folder / name for name in self._folder.children() if name != self._file.name]
            holders = {file: holder for file in others if (holder := _read_holder(file))}
            rival = next(filter(_Holder.seems_alive, holders.values()), None)
            if rival is None:
                self._await_silence({file: one for file, one in holders.items() if one.is_running() is None})
                for other in others:
                    other.remove()
                self.follows_a_death = bool(others)
                return
            self._file.remove()
        assert rival is not None
        raise self._in_use(rival, f"last heard from {max(0, time.time() - rival.heartbeat):.0f} s ago")

    def _await_silence(self, holders: dict[Location, _Holder]) -> None:
        """A lease looks old if its host's clock differs from ours, so see whether it is still renewed."""
        if not holders:
            return
        seconds = _HEARTBEATS_AWAITED * HEARTBEAT_SECONDS
        hosts = ", ".join(holder.host for holder in holders.values())
        _log.info("Waiting %.0f s to be sure that the earlier run on %s has ended.", seconds, hosts)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 10)
            for file, holder in holders.items():
                if _read_holder(file) not in (holder, None):
                    raise self._in_use(holder, "whose clock differs from this machine's")

    def _in_use(self, holder: _Holder, detail: str) -> DataError:
        cause = f"it is in use by process {holder.command_pid()} on {holder.host}, {detail}"
        return IN_USE.error(cause, file=self._root)

    def _write(self) -> None:
        data = json.dumps(_Holder.this_process()._asdict()).encode()
        try:
            self._file.write_bytes(data)
        except FileNotFoundError:
            # Another run removed the empty folder at the same moment.
            self._file.write_bytes(data)

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                if self._file.info() is None:
                    return
                self._write()

    def _withdraw(self) -> None:
        self._file.remove()
        self._folder.remove_if_empty()
        self._folder.parent.remove_if_empty()
        if not self._root_existed:
            self._root.remove_if_empty()


def _refuse_linked_folders(records: Location) -> None:
    """Links to files do no harm, since deleting or replacing one leaves its target alone."""
    if not records.is_local:
        return
    top = Path(records.address)
    # Below this depth lie only the point store's chunks, which are too many to look at in every run.
    for folder in chain([top], *(top.glob(pattern) for pattern in ("*/", "*/*/", "*/*/*/"))):
        if folder.is_symlink() and folder.is_dir():
            link = records.parent / os.path.relpath(folder, records.parent.address)
            raise LINKED_RECORDS.error(f"it is a link to {os.readlink(folder)}", file=link)


def _read_holder(file: Location) -> _Holder | None:
    try:
        host, pid_space, pid, started, heartbeat = _Holder(**json.loads(file.read_bytes()))
        return _Holder(str(host), str(pid_space), abs(int(pid)), float(started), float(heartbeat))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _pid_space() -> str:
    """Containers may share a host name and still number their processes apart."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
