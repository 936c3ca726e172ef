"""Files on an SSH server, through fsspec's SFTP file system."""

from __future__ import annotations

import errno
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import fsspec.config
import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from shardwright.storage.remote.other import FsspecStore
from shardwright.storage.remote.store import Transient
from shardwright.storage.remote.url import Url

_SECONDS_TO_CONNECT = 10
_SECONDS_TO_ANSWER = 60


class _FileSystem(SFTPFileSystem):  # type: ignore[misc]
    def _connect(self) -> None:
        """Unlike fsspec, read `known_hosts`, so that a server whose key has changed gets no password."""
        self.client = paramiko.SSHClient()
        self.client.load_system_host_keys()
        self.client.set_missing_host_key_policy(getattr(self, "host_key_policy", paramiko.AutoAddPolicy()))
        self.client.connect(self.host, **{"timeout": _SECONDS_TO_CONNECT} | self.ssh_kwargs)
        self.ftp = self.client.open_sftp()
        self.ftp.get_channel().settimeout(_SECONDS_TO_ANSWER)

    def cat_file(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        """fsspec would wait for each 32 kB before it asks for the next."""
        with self.ftp.open(path) as file:
            size = file.stat().st_size
            length = min(size if end is None else end, size) - start
            return b"".join(file.readv([(start, length)])) if length > 0 else b""

    def ls(self, path: str, detail: bool = True) -> list[dict[str, Any]]:
        """Describe what links lead to. fsspec would also take a broken connection for the list's end."""
        entries = []
        for entry in self.ftp.listdir_attr(path):
            entries.append(self._decode_stat(entry, path))
            if stat.S_ISLNK(entry.st_mode):
                with suppress(FileNotFoundError):
                    entries[-1] = self.info(entries[-1]["name"])
        return entries


class SftpStore(FsspecStore):
    """One connection, which threads use in turn, because paramiko can hang if they share it."""

    def __init__(self, root: Url) -> None:
        self._lock = threading.RLock()
        super().__init__(root)

    def run(self, method: str, url: Url, *arguments: Any, **options: Any) -> Any:
        def request() -> Any:
            with self._lock:
                try:
                    if self._fs.ftp.get_channel().closed:
                        self._fs.client.close()
                        self._fs._connect()
                    return getattr(self._fs, method)(self._path(url), *arguments, **options)
                except (TimeoutError, EOFError, paramiko.SSHException):
                    self._fs.ftp.get_channel().close()
                    raise

        return self.call(url, request)

    def once(self, url: Url, action: Callable[[], object]) -> None:
        with self._lock:
            super().once(url, action)

    def explain(self, error: Exception) -> OSError:
        if isinstance(error, paramiko.BadHostKeyException):
            return PermissionError(errno.EACCES, "the server's key is not the one in ~/.ssh/known_hosts")
        if isinstance(error, paramiko.AuthenticationException) or "No authentication methods" in str(error):
            return PermissionError(errno.EACCES, "the server refused the user name, password or key")
        broke = EOFError | paramiko.SSHException | paramiko.ssh_exception.NoValidConnectionsError
        if isinstance(error, broke) or str(error) == "Socket is closed":
            return Transient(str(error) or "the connection broke")
        return super().explain(error)

    def _connect(self, root: Url) -> Any:
        options = fsspec.config.conf.get("sftp", {}) | SFTPFileSystem._get_kwargs_from_urls(root.with_secrets)
        return _FileSystem(skip_instance_cache=True, **options)

    def _path(self, url: Url) -> str:
        return f"/{url.path}"
