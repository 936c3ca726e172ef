"""Where compressed tars are inflated for the length of a run."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import Self

import xxhash

from shardwright.model.findings import UsageError
from shardwright.shards.manifest import RECORDS
from shardwright.storage import Buffer, Location, locate

_FOLDER = f"{RECORDS}/inflated"


class Scratch:
    """It lies in OUT, which all workers can see. Without OUT it is a temporary folder."""

    def __init__(self, src: Location, out: Location | None) -> None:
        self._src, self._out, self._is_used = src, out, False
        self._cleanup = ExitStack()

    @cached_property
    def _folder(self) -> Location:
        if self._out is None:
            return locate(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="shardwright-")))
        if self._src.contains(self._out):
            raise UsageError(f"Name a folder for the shards that lies apart from {self._src}.")
        for folder in (self._out, self._out / RECORDS, self._out / _FOLDER):
            if not folder.exists():
                self._cleanup.callback(folder.remove_if_empty)
        return self._out / _FOLDER

    def file(self, key: str, pieces: Iterable[Buffer]) -> Location:
        """The file for this key. `pieces` are not read if a run that was killed has left it."""
        self._is_used = True
        file = self._folder / f"{xxhash.xxh3_128_hexdigest(key.encode(errors='replace'))}.inflated"
        if file.info() is None:
            self._cleanup.callback(file.remove)
            with file.create() as sink:
                for piece in pieces:
                    sink.write([piece])
                sink.commit()
        return file

    def clear(self) -> None:
        """Also removes what earlier runs left. Call it only while holding OUT's lease."""
        if self._is_used:
            self._folder.remove_tree()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
