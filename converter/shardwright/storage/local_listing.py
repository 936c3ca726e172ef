"""Lists local folders. Where each look at a file waits for a server, as on Lustre, many look at once."""

from __future__ import annotations

import errno
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain
from operator import attrgetter
from time import perf_counter
from typing import NamedTuple, Self

from shardwright.storage.base import BROKEN, FileInfo, is_litter
from shardwright.storage.errors import broken_link_in

NOT_THERE = (errno.ENOENT, errno.ELOOP, errno.ENOTDIR)

_THREADS = 32
_SLOW_LOOK_SECONDS = 100e-6
"""A cached look takes a few microseconds, and there threads would only fight over the GIL."""
_LOOKS_TIMED = 9
_LOOKS_A_BATCH = 4096


class Folder(NamedTuple):
    identity: tuple[int, int]
    is_link: bool


Child = tuple[str, FileInfo | Folder]


def file_info(status: os.stat_result) -> FileInfo:
    # The change time catches edits by tools that put the modification time back.
    return FileInfo(status.st_size, f"{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}")


class Lister:
    """Its threads start only once looks have proved slow."""

    def __init__(self) -> None:
        self._looks = deque[float](maxlen=_LOOKS_TIMED)
        self._is_slow = False
        self._for_files, self._for_folders = (ThreadPoolExecutor(_THREADS, "shardwright-list") for _ in "ab")
        self._ahead: dict[str, Future[list[Child]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in (self._for_folders, self._for_files):
            pool.shutdown(wait=False, cancel_futures=True)

    def children(self, folder: str) -> Iterator[Child]:
        """By name, through links, and without pipes or devices. A link to nothing is a `BROKEN` file."""
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=attrgetter("name"), reverse=True)
        except (FileNotFoundError, NotADirectoryError):
            if broken_link_in(folder):
                raise
            return
        while entries:
            # An entry keeps its status, so each is let go once it has been looked at.
            batch = entries[: -_LOOKS_A_BATCH - 1 : -1]
            del entries[-_LOOKS_A_BATCH:]
            yield from self._timed(batch[:_LOOKS_TIMED])
            if (rest := batch[_LOOKS_TIMED:]) and self._is_slow:
                size = -(-len(rest) // _THREADS)
                runs = (rest[start : start + size] for start in range(0, len(rest), size))
                yield from chain.from_iterable(self._for_files.map(_looked_at, runs))
            else:
                yield from _looked_at(rest)

    def walk(self, top: str) -> Iterator[tuple[str, FileInfo]]:
        status = os.stat(top)
        seen, linked = {(status.st_dev, status.st_ino)}, deque[tuple[str, Folder]]()
        waiting = [("", self._soon(f"{top}/"))]

        def enter(path: str, folder: Folder) -> None:
            if folder.identity not in seen:
                seen.add(folder.identity)
                waiting.append((f"{path}/", self._soon(f"{top}/{path}/")))

        while waiting or linked:
            # Links come last, so that a folder which also has a link is listed under its real name.
            if not waiting:
                enter(*linked.popleft())
                continue
            prefix, children = waiting.pop()
            for name, child in children():
                if isinstance(child, FileInfo):
                    if not is_litter(name):
                        yield prefix + name, child
                elif _is_passed_over(name):
                    continue
                elif child.is_link:
                    linked.append((prefix + name, child))
                else:
                    enter(prefix + name, child)

    def _soon(self, folder: str) -> Callable[[], Iterator[Child]]:
        if folder not in self._ahead and not self._is_slow:
            return partial(self.children, folder)
        listed = self._ahead.pop(folder, None) or self._for_folders.submit(self._list_ahead, folder)
        return lambda: iter(listed.result())

    def _list_ahead(self, folder: str) -> list[Child]:
        """Also starts to list its subfolders, or the walk would wait for each as it goes down."""
        children = list(self.children(folder))
        for name, child in children:
            if isinstance(child, Folder) and not (child.is_link or _is_passed_over(name)):
                inner = f"{folder}{name}/"
                self._ahead[inner] = self._for_folders.submit(self._list_ahead, inner)
        return children

    def _timed(self, entries: Sequence[os.DirEntry[str]]) -> list[Child]:
        children = []
        for entry in entries:
            started = perf_counter()
            children += _looked_at([entry])
            self._looks.append(perf_counter() - started)
        looks = sorted(self._looks.copy())
        self._is_slow = looks[len(looks) // 2] > _SLOW_LOOK_SECONDS
        return children


def _is_passed_over(folder: str) -> bool:
    return folder.startswith(".") or is_litter(folder)


def _looked_at(entries: Sequence[os.DirEntry[str]]) -> list[Child]:
    children: list[Child] = []
    for entry in entries:
        try:
            status = entry.stat()
        except OSError as error:
            if error.errno not in NOT_THERE:
                raise
            # Editors lock files with hidden links to nothing.
            if entry.is_symlink() and not entry.name.startswith("."):
                children.append((entry.name, BROKEN))
            continue
        if stat.S_ISREG(status.st_mode):
            children.append((entry.name, file_info(status)))
        elif stat.S_ISDIR(status.st_mode):
            children.append((entry.name, Folder((status.st_dev, status.st_ino), entry.is_symlink())))
    return children
