"""What each kind of remote store does, and how its failures are retried and worded."""

from __future__ import annotations

import errno
import logging
import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import IO, TypeVar
from urllib.parse import unquote

from shardwright.model.wording import format_duration
from shardwright.storage.base import FileInfo, Sink
from shardwright.storage.remote.url import Url

_Result = TypeVar("_Result")

RETRY_SECONDS = (0.1, 0.3, 1.0, 2.0, 4.0, 8.0, 16.0)
# A store that has never answered is more likely misspelled than busy.
_RETRIES_BEFORE_CONTACT = 3
_LONGEST_ASKED_PAUSE = 900

_log = logging.getLogger(__name__)


class Transient(OSError):
    """A failure that may pass: the store is busy, or the connection broke."""

    def __init__(self, cause: str, *, headers: Mapping[str, str] | None = None) -> None:
        """`headers` are those of the store's answer, if there was one, looked up by lower-case name."""
        super().__init__(cause)
        self.answered = headers is not None
        self.asked_pause = _asked_pause(headers or {})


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
        """Bytes within the file that `info` describes. Raises if the file has since been replaced."""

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
            cause = worded(failure, url).strerror
            if not isinstance(failure, Transient):
                self._has_answered = True
                raise worded(failure, url)
            self._has_answered |= failure.answered
            if pause is None or (tries > _RETRIES_BEFORE_CONTACT and not self._has_answered):
                break
            asked = failure.asked_pause
            if asked > _LONGEST_ASKED_PAUSE:
                raise OSError(errno.EIO, f"{cause}, and asks us to wait {format_duration(asked)}", str(url))
            if asked > RETRY_SECONDS[-1]:
                _log.warning("Waiting %s, as %s asks: %s", format_duration(asked), url.host, cause)
            _log.info("retrying %s after: %s", url, cause)
            sleep(asked + pause * random.SystemRandom().uniform(0.5, 1))
        raise OSError(errno.EIO, f"{cause} (tried {tries} times)", str(url))


def worded(failure: OSError, url: Url) -> OSError:
    """The same failure, naming `url` and holding none of its secrets."""
    kind = OSError if isinstance(failure, Transient) else type(failure)
    return kind(failure.errno or errno.EIO, _without_secrets(failure.strerror or str(failure), url), str(url))


def not_found(url: Url | None = None) -> OSError:
    return FileNotFoundError(errno.ENOENT, "No such file or directory", url and str(url))


def replaced() -> OSError:
    return OSError(errno.ESTALE, "it was replaced while it was being read")


def is_busy(status: int) -> bool:
    return status in (408, 429, 500, 502, 503, 504)


def http_time(text: str | None) -> float | None:
    """A date from an HTTP header as a Unix time, or None if it is not one."""
    with suppress(ValueError):
        return parsedate_to_datetime(text or "").timestamp()
    return None


def _asked_pause(headers: Mapping[str, str]) -> float:
    """Seconds, from `Retry-After` or from the `RateLimit` header that Hugging Face sends."""
    text = headers.get("retry-after", "").strip()
    if text.isdecimal():
        return float(text)
    if until := http_time(text):
        return max(0.0, until - (http_time(headers.get("date")) or time()))
    used_up = re.search(r";\s*r=0;\s*t=(\d+)", headers.get("ratelimit", ""))
    return float(used_up[1]) if used_up else 0.0


def _without_secrets(text: str, url: Url) -> str:
    password = url.login.rstrip("@").rpartition(":")[2]
    for secret in filter(None, (url.query[1:], unquote(url.query[1:]), password, unquote(password))):
        text = text.replace(secret, "...")
    return " ".join(text.split())
