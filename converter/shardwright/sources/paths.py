"""Any layout, told by the path patterns of `--paths` or of the settings file's `[paths]`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from shardwright.model.findings import UsageError
from shardwright.sources.base import Naming
from shardwright.sources.layout.catalog import Layout
from shardwright.sources.layout.patterns import CLOUD, MESH, PLACEHOLDER, Found, Pattern, match_samples
from shardwright.sources.layout.table import PathTable
from shardwright.sources.options import SourceOptions
from shardwright.sources.source import Fit, Listing, Request
from shardwright.storage import stays_inside

_EXAMPLE = 'such as pcd = "{split}/{id}/coord.npy"'
_SPELLINGS = {"pcd.npy": CLOUD, "points": CLOUD, "coord": CLOUD, "cloud": CLOUD}
_MEMBER = re.compile(r"[a-z0-9_]+(?:\.[a-z0-9_]+)*")


class Paths(PathTable):
    title = "files named by path patterns"
    takes = PathTable.takes | {"paths"}

    def fit(self, listing: Listing) -> Fit:
        return Fit.NONE

    def fit_with(self, listing: Listing, options: SourceOptions) -> Fit:
        if options.paths is None:
            return Fit.NONE
        first = next(iter(_patterns(options).values()))
        anywhere = Pattern(first, any_depth=PLACEHOLDER.findall(first))
        return Fit.EXACT if anywhere.first(listing.files) else Fit.NONE

    def find(self, request: Request) -> Layout:
        texts = _patterns(request.options)
        patterns = {member: Pattern(text) for member, text in texts.items()}
        first = next(iter(patterns.values()))
        if "id" not in first.names:
            return self.from_table(request, request.table, texts)
        for member, pattern in patterns.items():
            if unnamed := {*pattern.names} - {*first.names, *PLACEHOLDER.findall(member)}:
                raise UsageError(
                    f"The pattern for {member} has {{{min(unnamed)}}}, which the shape's pattern lacks. "
                    f'Write * for it, or make it part of the member\'s name: "{member}_{{{min(unnamed)}}}".'
                )
        samples, scheme = match_samples(patterns, request.listing.files, "{id}"), "{id}"
        if len({found.id for found in samples}) < len(samples):
            scheme = "/".join(f"{{{name}}}" for name in first.names)
            samples = match_samples(patterns, request.listing.files, scheme)
        _refuse_idle(patterns, samples, request)
        said = [f"ids are {scheme}", *["splits from paths"] * ("split" in first.names)]
        return Layout(samples, said, naming=Naming(scheme, "" if scheme == "{id}" else "an {id} repeats"))

    def parts(self, layout: Layout) -> list[str]:
        """A pattern that finds nothing is refused, so a member goes only if the user takes it out."""
        return []


def _refuse_idle(patterns: Mapping[str, Pattern], samples: list[Found], request: Request) -> None:
    used = [path for found in samples for _, path in found.files]
    for member, pattern in patterns.items():
        if pattern.first(used) is None:
            some = next(iter(request.listing.files), None)
            raise UsageError(
                f"The pattern for {member}, {pattern.text!r}, matches no file of a sample in {request.root}. "
                + (f"It must match a whole path from there, such as {some!r}." if some else "That is empty.")
            )


def _patterns(options: SourceOptions) -> dict[str, str]:
    """By member, the shape's first."""
    given: Any = options.paths
    if isinstance(given, str):
        pairs = (pair.partition("=") for pair in re.split(r",\s*(?=[^,/=]+=)", given))
        given = _unique((name.strip(), text.strip().strip("\"'")) for name, _, text in pairs)
    if not isinstance(given, Mapping):
        raise UsageError(f"--paths takes a pattern for each member, {_EXAMPLE}.")
    patterns = _unique(_checked(name, text) for name, text in _flat(given))
    shapes = [member for member in (MESH, CLOUD) if member in patterns]
    if not shapes:
        raise UsageError(f"--paths needs a pattern for pcd or for mesh, {_EXAMPLE}.")
    return {shapes[0]: patterns[shapes[0]]} | patterns


def _unique(pairs: Iterator[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, text in pairs:
        if name in found:
            raise UsageError(f"--paths has two patterns for {name}.")
        found[name] = text
    return found


def _flat(table: Mapping[Any, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `colors.npy = ...` as a table in a table."""
    for name, value in table.items():
        yield from (
            _flat(value, f"{above}{name}.") if isinstance(value, Mapping) else [(f"{above}{name}", value)]
        )


def _checked(name: str, text: Any) -> tuple[str, str]:
    if not _MEMBER.fullmatch(PLACEHOLDER.sub("x", name).lower()):
        raise UsageError(
            f"--paths: {name!r:.80} cannot name a member. Use letters, digits and _, {_EXAMPLE}."
        )
    if not isinstance(text, str) or not stays_inside(path := text.replace("\\", "/").removeprefix("./")):
        raise UsageError(f"--paths: the pattern for {name} must be a path inside SRC, {_EXAMPLE}.")
    if lacking := {*PLACEHOLDER.findall(name)} - {*Pattern(path).names}:
        raise UsageError(f"--paths: the member {name} has {{{min(lacking)}}}, and its pattern does not.")
    return _SPELLINGS.get(name.lower(), name if "{" in name else name.lower()), path


SOURCE = Paths
