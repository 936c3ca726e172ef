"""Makes one system call fail, at a chosen place in our code."""

import builtins
import os
import sys
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

_BY_PATH = ("stat", "scandir", "replace", "unlink", "mkdir")
_BY_DESCRIPTOR = ("pread", "preadv", "writev", "fsync")
WRITES = {"replace", "mkdir", "writev", "fsync", "create"}


class Faults:
    """Counts the calls that touch `root`. A site is a call together with the lines of ours that led to it."""

    def __init__(self, root, site=None, number=0, error=0):
        self.calls, self.has_failed = Counter(), False
        self._root, self._target, self._error, self._lock = str(root), (site, number), error, threading.Lock()

    @contextmanager
    def watching(self):
        with pytest.MonkeyPatch.context() as patch:
            for name in (*_BY_PATH, *_BY_DESCRIPTOR):
                patch.setattr(os, name, self._watched(name, getattr(os, name)))
            patch.setattr(builtins, "open", self._watched("open", open))
            yield self

    def _watched(self, name, function):
        def call(where, *arguments, **options):
            path = os.readlink(f"/proc/self/fd/{where}") if isinstance(where, int) else os.fsdecode(where)
            if path.startswith(self._root):
                creates = name == "open" and "r" not in (*arguments, options.get("mode", "r"))[0]
                self._count("create" if creates else name, path)
            return function(where, *arguments, **options)

        return call

    def _count(self, name, path):
        frame, lines = sys._getframe(), []
        while frame := frame.f_back:
            if frame.f_globals.get("__name__", "").startswith("shardwright."):
                lines.append(f"{frame.f_globals['__name__']}:{frame.f_lineno}")
        site = (name, *lines[:5])
        with self._lock:
            number = self.calls[site]
            self.calls[site] += 1
        if (site, number) == self._target:
            self.has_failed = True
            raise OSError(self._error, os.strerror(self._error), path)
