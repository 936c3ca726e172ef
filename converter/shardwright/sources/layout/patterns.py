"""Path patterns such as `{split}/{id}/coord.npy`, and the samples that they find."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from shardwright.model.findings import Finding, UsageError
from shardwright.sources.mesh_folder.layouts import SPLIT_NAMES
from shardwright.sources.names import composed

CLOUD, MESH = "pcd", "mesh"
"""The members that make a sample."""

PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_TOKEN = re.compile(rf"{PLACEHOLDER.pattern}|\*\*/|\*|[^{{}}*]+|.")


@dataclass(slots=True)
class Found:
    """A sample, as far as paths and lists show it."""

    id: str
    files: list[tuple[str, str]]
    """Each member's name and path."""
    labels: dict[str, Any] = field(default_factory=dict)
    split: str | None = None
    problems: tuple[Finding, ...] = ()
    row: int | None = None
    """Where its file holds many samples."""


class Pattern:
    def __init__(self, text: str, *, any_depth: Collection[str] = ("id",)) -> None:
        self.text = text
        self.names: list[str] = []
        self._regex = re.compile("".join(self._translated(one, any_depth) for one in _TOKEN.finditer(text)))
        self._longest_literal = max(re.split(r"\{\w+\}|\*\*/|\*", text), key=len)

    def _translated(self, token: re.Match[str], any_depth: Collection[str]) -> str:
        if token[0] in "{}":
            raise UsageError(f"The pattern {self.text!r} has a stray brace. Write a placeholder like {{id}}.")
        if (name := token[1]) is None:
            return {"**/": r"(?:[^/]+/)*?", "*": r"[^/]*"}.get(token[0]) or re.escape(token[0])
        if name in self.names:
            return f"(?P={name})"
        self.names.append(name)
        value = r".+?" if name in any_depth else r"\d{8}" if name == "synset" else r"[^/]+?"
        return f"(?P<{name}>{value})"

    def matches(self, paths: Iterable[str]) -> Iterator[tuple[str, dict[str, str]]]:
        literal, fullmatch = self._longest_literal, self._regex.fullmatch
        for path in paths:
            if literal in path and (match := fullmatch(path)) and not path.rpartition("/")[2].startswith("."):
                yield path, match.groupdict()

    def first(self, paths: Iterable[str]) -> str | None:
        return next((path for path, _ in self.matches(paths)), None)


@cache
def preset(text: str) -> Pattern:
    """A pattern that may begin in any folder of the source. Its id is one name."""
    return Pattern(f"**/{text}", any_depth=())


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Puts in the values that are given, and leaves the other placeholders."""
    return PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), template)


def split_named(cell: object) -> str | None:
    """`Train` and `train` are one split, as they are for folders."""
    name = "" if cell is None else composed(str(cell)).strip()
    return name.lower() if name.lower() in SPLIT_NAMES else name or None


def match_samples(patterns: Mapping[str, Pattern], paths: Collection[str], id_form: str) -> list[Found]:
    """The first pattern finds the samples. The others add files that agree in the placeholders they share.

    A file that names a whole sample makes one even if the first pattern misses it, so that it is reported.
    The placeholders become labels. A member's name may hold one that only its own pattern has.
    """
    keys = next(iter(patterns.values())).names
    samples: dict[tuple[str, ...], Found] = {}
    for member, pattern in patterns.items():
        shared = [name for name in keys if name in pattern.names]
        is_whole, groups = len(shared) == len(keys), defaultdict(list)
        for found in () if is_whole else samples.values():
            groups[tuple(found.labels[name] for name in shared)].append(found)
        for path, values in pattern.matches(paths):
            key = tuple(values[name] for name in shared)
            if is_whole and key not in samples:
                samples[key] = Found(fill(id_form, values), [], dict(zip(keys, key, strict=True)))
            for found in [samples[key]] if is_whole else groups.get(key, ()):
                if all(path != taken for _, taken in found.files):
                    found.files.append((fill(member, values) if "{" in member else member, path))
    for found in samples.values():
        found.labels.pop("id", None)
        found.split = split_named(found.labels.pop("split", None))
    return list(samples.values())
