"""A published dataset as a few path patterns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from shardwright.sources.layout.catalog import Layout, LayoutSource
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.patterns import match_samples, preset
from shardwright.sources.source import Fit, Listing, Request


class Preset(LayoutSource):
    """Its patterns may begin in any folder of the source."""

    patterns: ClassVar[Mapping[str, str]]
    """By member, the shape's first."""
    id_form: ClassVar[str] = "{id}"
    marker: ClassVar[str | None] = None
    """A further file that only this dataset has."""
    passes_over: ClassVar[tuple[str, ...]] = ()
    """Its files that are left out on purpose."""

    def fit(self, listing: Listing) -> Fit:
        return Fit.LAYOUT if all(preset(text).first(listing.files) for text in self._signs) else Fit.NONE

    def shows_archive(self, path: str) -> bool:
        return any(preset(text).first([path]) for text in self._signs)

    @property
    def _signs(self) -> list[str]:
        return [*filter(None, [self.marker]), next(iter(self.patterns.values()))]

    def find(self, request: Request) -> Layout:
        paths, patterns = request.listing.files, {m: preset(text) for m, text in self.patterns.items()}
        lists = Lists(request, match_samples(patterns, paths, self.id_form))
        lists.layout.passed_over = [
            path for text in self.passes_over for path, _ in preset(text).matches(paths)
        ]
        self.complete(lists, request)
        return lists.layout

    def complete(self, lists: Lists, request: Request) -> None:
        """Give the samples their categories and splits."""


def named(request: Request, pattern: str) -> list[tuple[str, dict[str, str]]]:
    """The paths that match, with the values of their placeholders."""
    return list(preset(pattern).matches(request.listing.files))
