"""What each kind of remote store does, and how its failures are retried and worded."""

from __future__ import annotations

import errno
import logging
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from time import sleep
from typing import IO, TypeVar
from urllib.parse import unquote

from shardwright.storage.base import FileInfo, Sink
from shardwright.storage.remote.url import Url

_Result = TypeVar("_Result")

RETRY_SECONDS = (0.1, 0.3, 1.0, 2.0, 4.0, 8.0, 16.0)
# A store that has never answered is more likely misspelled than busy.
_RETRIES_BEFORE_CONTACT = 3

_log = logging.getLogger(__name__)


class Transient(OSError):
    """A failure that may pass: the store is busy, or the connection broke."""

    def __init__(self, cause: str, *, answered: bool = False) -> None:
        super().__init__(cause)
        self.answered = answered


class NoRanges(Exception):
    """The server sends only whole files."""


class Store(ABC):
    """One process's connection to a store. Threads share it. Failures are `OSError`s without secrets."""

    _has_answered = False

    @abstractmethod
    def info(self, url: Url) -> FileInfo | None: ...

    @abstractmethod
    def is_dir(self, url: Url) -> bool: ...

    @abstractmethod
    def children(self, url: Url) -> dict[str, FileInfo | None]: ...

    @abstractmethod
    def files_below(self, url: Url) -> Iterator[tuple[str, FileInfo]]: ...

    @abstractmethod
    def read(self, url: Url) -> bytes: ...

    @abstractmethod
    def read_range(self, url: Url, info: FileInfo, start: int, end: int) -> bytes:
        """Bytes within the file that `info` describes. Raises if another has taken its name."""

    @abstractmethod
    def create(self, url: Url, scratch: Url | None) -> Sink: ...

    @abstractmethod
    def move(self, url: Url, target: Url) -> None: ...

    @abstractmethod
    def remove(self, url: Url) -> None: ...

    @abstractmethod
    def remove_tree(self, url: Url) -> None: ...

    def remove_if_empty(self, url: Url) -> None:  # noqa: B027
        """Most stores have no folders of their own."""

    def download(self, url: Url, file: IO[bytes]) -> None:
        file.write(self.read(url))

    @abstractmethod
    def explain(self, error: Exception) -> OSError:
        """A library's exception in our terms: `Transient` if it is worth another try."""

    def call(self, url: Url, request: Callable[[], _Result]) -> _Result:
        """Make a request that may be repeated, and repeat it with growing pauses while that may help."""
        for tries, pause in enumerate((*RETRY_SECONDS, None), 1):
            try:
                result = request()
            except NoRanges:
                raise
            except Exception as error:
                failure = self.explain(error)
            else:
                self._has_answered = True
                return result
            cause = _scrubbed(failure.strerror or str(failure), url)
            if not isinstance(failure, Transient):
                self._has_answered = True
                raise type(failure)(failure.errno or errno.EIO, cause, str(url))
            self._has_answered |= failure.answered
            if pause is None or (tries > _RETRIES_BEFORE_CONTACT and not self._has_answered):
                break
            _log.info("retrying %s after: %s", url, cause)
            sleep(pause * random.SystemRandom().uniform(0.5, 1))
        raise OSError(errno.EIO, f"{cause} (tried {tries} times)", str(url))


def not_found() -> OSError:
    return FileNotFoundError(errno.ENOENT, "No such file or directory")


def replaced() -> OSError:
    return OSError(errno.ESTALE, "it was replaced while it was being read")


def is_busy(status: int) -> bool:
    return status in (408, 429, 500, 502, 503, 504)


def _scrubbed(text: str, url: Url) -> str:
    password = url.login.rstrip("@").rpartition(":")[2]
    for secret in filter(None, (url.query[1:], unquote(url.query[1:]), password, unquote(password))):
        text = text.replace(secret, "...")
    return " ".join(text.split())
