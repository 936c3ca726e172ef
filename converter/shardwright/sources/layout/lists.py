"""The lists that come with a dataset: of its splits' ids, and of its classes' names."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from shardwright.codecs.text import read_saved_text
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.sources.gather import LISTED_TWICE, MISSING_FILE, UNLISTED_FILE
from shardwright.sources.layout.catalog import Layout
from shardwright.sources.layout.patterns import Found
from shardwright.sources.source import Request
from shardwright.sources.splits.lists import ONLY_SPLIT, find_split_lists

BAD_DATASET_LIST = FindingKind(
    "bad-dataset-list",
    Severity.ERROR,
    "A list of ids or classes that comes with a dataset is damaged, or is not in that dataset's form.",
    "Download the file again.",
)
LISTS_ABSENT = FindingKind(
    "lists-absent",
    Severity.WARNING,
    "A dataset that is published with lists of its splits has none, so its test samples would be trained on.",
    "Download the lists too, or choose the splits with --splits or --split-ratio.",
)


class Lists:
    """Reads them, and remembers which it has read."""

    def __init__(self, request: Request, samples: list[Found]) -> None:
        self._request, self._read = request, list[str]()
        self.layout = Layout(samples, also_read=self._read)

    def text(self, path: str) -> str:
        self._read.append(path)
        text, warnings = read_saved_text(self._request.root / path, self._request.options.encoding)
        self.layout.findings += warnings
        return text

    def lines(self, path: str) -> list[str]:
        return [line.strip() for line in self.text(path).splitlines() if line.strip()]

    def from_json(self, path: str, pick: Callable[[Any], Any]) -> Any:
        """What `pick` takes from the file's JSON. It may assume the dataset's form."""
        text = self.text(path)
        try:
            return pick(json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"it is not the JSON that the dataset comes with ({type(error).__name__}: {error!s:.80})"
            raise BAD_DATASET_LIST.error(cause, file=self._request.root / path) from None

    def split(self, lists: Iterable[tuple[str, str, Iterable[str]]], *, expects_all: bool = True) -> Layout:
        """Keep the listed samples, each in its split. A list is its split, its path and its ids."""
        layout, root = self.layout, self._request.root
        if self._request.splits:
            return layout
        if not (lists := list(lists)):
            if self._request.options.split_ratio is None and not find_split_lists(root, None).files:
                cause = f"its lists of splits are not there, so every sample is in {ONLY_SPLIT}"
                layout.findings.append(LISTS_ABSENT.finding(cause, file=root))
            return layout
        layout.has_lists = True
        samples = {found.id: found for found in layout.samples}
        listed: dict[str, str] = {}
        for split, path, ids in lists:
            for name in ids:
                if name not in samples:
                    cause = "the list names it, and there is no such file"
                    problem = MISSING_FILE.finding(cause, sample=name, file=root / path)
                    layout.samples.append(samples.setdefault(name, Found(name, [], problems=(problem,))))
                samples[name].split = listed.setdefault(name, split)
                if listed[name] != split:
                    cause = f"the id is in {listed[name]} and in {split}"
                    samples[name].problems += (LISTED_TWICE.finding(cause, sample=name, file=root / path),)
        unlisted = [found for found in layout.samples if found.id not in listed]
        layout.samples = [found for found in layout.samples if found.id in listed]
        layout.passed_over = [*layout.passed_over, *(path for one in unlisted for _, path in one.files)]
        if unlisted and expects_all:
            cause = f"no list names {counted(len(unlisted), 'sample')}, such as {unlisted[0].id}"
            layout.findings.append(UNLISTED_FILE.finding(cause))
        layout.said.append("splits from its lists")
        return layout

    def name_synsets(self, names: Mapping[str, str]) -> None:
        """A synset that has no name is its own category."""
        for found in self.layout.samples:
            if synset := found.labels.get("synset"):
                found.labels["category"] = names.get(synset, synset)
        self.layout.said.append("class names from its list" if names else "synsets as classes")
