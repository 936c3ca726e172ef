"""A URL in parts, so that its secrets can be kept out of sight."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

WEB = ("http", "https")
AZURE = ("abfs", "abfss", "az")

# A password may hold a slash. Digits between a colon and a slash are a port, not a password.
_LOGIN = re.compile(r"(?:[^/?:\[@]+:(?!\d*[/?])[^@]*)?[^/?]*@")


class Url(NamedTuple):
    scheme: str
    login: str
    """`user:password@`, or empty."""
    host: str
    """The server, or the bucket."""
    path: str
    """Without a slash at either end. Only web addresses are percent-encoded."""
    query: str
    """With its question mark. It often holds a token, and is passed on to every file below."""

    @classmethod
    def parse(cls, text: str) -> Url:
        scheme, _, rest = text.partition("://")
        scheme = scheme.lower()
        login = match[0] if (match := _LOGIN.match(rest)) else ""
        if scheme in AZURE and ":" not in login:
            login = ""  # In abfs://container@account, it is the container.
        rest = rest.removeprefix(login)
        rest, mark, query = rest.partition("?") if scheme in WEB else (rest, "", "")
        host, _, path = rest.partition("/")
        return cls(scheme, login, host, path.rstrip("/"), mark + query)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self._tail}"

    def __repr__(self) -> str:
        return str(self)

    @property
    def with_secrets(self) -> str:
        return f"{self.scheme}://{self.login}{self.host}{self._tail}{self.query}"

    @property
    def name(self) -> str:
        name = self.path.rpartition("/")[2] or self.host
        return unquote(name) if self.scheme in WEB else name

    @property
    def parent(self) -> Url:
        return self._replace(path=self.path.rpartition("/")[0])

    def __truediv__(self, relative: str) -> Url:
        relative = quote(relative, errors="surrogateescape") if self.scheme in WEB else relative
        return self._replace(path="/".join(filter(None, [self.path, relative.rstrip("/")])))

    @property
    def _tail(self) -> str:
        return self.path and f"/{self.path}"
