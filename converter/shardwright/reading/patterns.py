"""Globs and brace patterns, over any store."""

import math
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from shardwright.model.findings import UsageError
from shardwright.storage import Location, is_litter, locate

MOST_NAMES = 1_000_000

_WILDCARD = re.compile(r"[*?]|\[[^/]+\]")
_BRACES = re.compile(r"\{[^{}]*(?:,|\.\.)[^{}]*\}")
_RANGE = re.compile(r"\{(-?\d{1,30})\.\.(-?\d{1,30})")
_DIGITS = re.compile(r"([0-9]+)")


def natural_order(name: str) -> list[tuple[str, int, str]]:
    """A sort key under which `shard-2` comes before `shard-10`."""
    parts = [*_DIGITS.split(name), ""]
    return [(text, int(digits or -1), digits) for text, digits in zip(parts[::2], parts[1::2], strict=True)]


def has_braces(text: str) -> bool:
    return bool(_BRACES.search(text))


def has_wildcards(text: str) -> bool:
    # In a web address a question mark begins the query.
    return bool(_WILDCARD.search(text.partition("?")[0] if text.startswith(("http:", "https:")) else text))


def expand_braces(pattern: str) -> list[str]:
    from braceexpand import braceexpand

    ranges = math.prod(abs(int(last) - int(first)) + 1 for first, last in _RANGE.findall(pattern))
    choices = math.prod(group.count(",") + 1 for group in _BRACES.findall(pattern))
    if ranges * choices > MOST_NAMES:
        raise UsageError(f"{pattern} stands for more than {MOST_NAMES:,} names.")
    try:
        return list(braceexpand(pattern, escape=False))
    except ValueError:
        raise UsageError(f"The braces in {pattern} do not pair up.") from None


def expand_glob(pattern: str) -> list[Location]:
    """The files and folders that match, in natural order. `**` stands for any number of folders."""
    parts = pattern.rstrip("/").split("/")
    plain = next(position for position, part in enumerate(parts) if _WILDCARD.search(part))
    base = locate("/".join([*parts[:plain], ""]) or ".")
    names = set(_matches(base, "", parts[plain:], set()))
    return [base / name.rstrip("/") for name in sorted(names, key=natural_order)]


def _matches(folder: Location, prefix: str, parts: list[str], seen: set[str]) -> Iterator[str]:
    if not parts:
        yield prefix
        return
    part, rest = parts[0], parts[1:]
    if part == "**":
        if folder.resolved() in seen:
            return
        seen.add(folder.resolved())
        yield from _matches(folder, prefix, rest or ["*"], seen)
    for name, file in folder.children().items():
        if name == part or (fnmatchcase(name, part) and not name.startswith(".") and not is_litter(name)):
            if file is None:
                yield from _matches(folder / name, f"{prefix}{name}/", parts if part == "**" else rest, seen)
            elif not rest:
                yield prefix + name
