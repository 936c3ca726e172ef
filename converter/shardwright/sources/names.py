"""How an id is recognised in another spelling, and how any id becomes a file's name."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import cached_property

import xxhash

from shardwright.model.sample import key_for

Resolver = Callable[[str], str | None]
"""Gives the id that some text in a table or list stands for, or None if it knows no such sample."""

_LONGEST_STEM = 240
"""Most file systems allow 255 bytes, and the suffix needs some."""
_NUMBER = re.compile(r"\d{1,30}(?:[.,]\d{0,30})?(?:e[-+]?\d{1,3})?")


def composed(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def file_stem(sample_id: str) -> str:
    """A file name, less its suffix, that stays in its folder and that `convert` matches with this id."""
    stem = key_for(sample_id)
    encoded = stem.encode(errors="surrogatepass")
    # A stem that macOS would respell could land on another id's file.
    if 0 < len(encoded) <= _LONGEST_STEM and (
        stem.isascii() or (stem.isprintable() and composed(stem) == stem)
    ):
        return stem
    start = composed(stem).encode(errors="ignore")[: _LONGEST_STEM - 33].decode(errors="ignore")
    return f"{start}~{xxhash.xxh3_128_hexdigest(encoded)}"


class Spellings:
    """A collection of names, searched in either Unicode normal form."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def find(self, name: str) -> str | None:
        """The name as the collection spells it."""
        if name in self._names:
            return name
        return None if name.isascii() else self._by_form.get(composed(name))

    def lookalike(self, name: str) -> str | None:
        """A name that may be this one, changed by a spreadsheet or a slip. Good for hints only."""
        return self._by_look.get(_look(name))

    @cached_property
    def _by_form(self) -> dict[str, str]:
        return {composed(name): name for name in sorted(self._names) if not name.isascii()}

    @cached_property
    def _by_look(self) -> dict[str, str]:
        return {_look(name): name for name in sorted(self._names)}


def _look(name: str) -> str:
    look = composed(name).casefold().strip(" '\"")
    return f"{float(look.replace(',', '.')):.15g}" if _NUMBER.fullmatch(look) else look
