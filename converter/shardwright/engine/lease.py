"""One writer at a time in a folder, without file locks."""

import json
import os
import random
import socket
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Self

import psutil

from shardwright.model.findings import FindingKind, Severity
from shardwright.shards.manifest import LEASES
from shardwright.storage import Location

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 120
_ATTEMPTS = 3
_START_TIME_SLACK = 5

IN_USE = FindingKind(
    "in-use",
    Severity.ERROR,
    "Another run is writing to this folder.",
    f"Wait for it or stop it. A run that died on another host gives way after {EXPIRY_SECONDS} s.",
)


class _Holder(NamedTuple):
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

    def is_alive(self) -> bool:
        if (self.host, self.pid_space) != (socket.gethostname(), _pid_space()):
            return time.time() - self.heartbeat < EXPIRY_SECONDS
        try:
            process = psutil.Process(self.pid)
            # The start time tells a reused process number from the holder.
            same = abs(process.create_time() - self.started) < _START_TIME_SLACK
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.AccessDenied:
            return time.time() - self.heartbeat < EXPIRY_SECONDS
        except psutil.NoSuchProcess:
            return False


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
        """Raise if another run took over, which it may after this one stood still for long."""
        if self._file.info() is None:
            raise IN_USE.error("another run has taken this folder over", file=self._root)

    def _acquire(self) -> None:
        for attempt in range(_ATTEMPTS):
            time.sleep(random.SystemRandom().uniform(0, 0.1 * attempt))
            self._write()
            others = [self._folder / name for name in self._folder.children() if name != self._file.name]
            rival = next((h for h in map(_read_holder, others) if h and h.is_alive()), None)
            if rival is None:
                for other in others:
                    other.remove()
                self.follows_a_death = bool(others)
                return
            self._file.remove()
        assert rival is not None
        age = max(0, time.time() - rival.heartbeat)
        cause = f"it is in use by process {rival.pid} on {rival.host}, last heard from {age:.0f} s ago"
        raise IN_USE.error(cause, file=self._root)

    def _write(self) -> None:
        data = json.dumps(_Holder.this_process()._asdict()).encode()
        try:
            self._file.write_bytes(data)
        except FileNotFoundError:
            # A rival tidied the folder in the same instant.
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
