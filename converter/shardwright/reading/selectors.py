"""Which files and members the caller of `open_dataset` wants."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from shardwright.model.findings import UsageError
from shardwright.reading.shards import Rename

Selector = str | Iterable[str] | Callable[[str], bool]
"""A function of the name, or literals and globs of which one must match."""
Renamer = Callable[[str], str] | Iterable[Callable[[str], str]]


@dataclass(frozen=True)
class _Patterns:
    patterns: tuple[str, ...]
    short_names: bool
    """Whether `pcd` stands for `pcd.npy`, as in `--members`."""

    def __call__(self, name: str) -> bool:
        # A suffix may be written with its dot, so `*.npy` also means a bare `npy`.
        if self.short_names and name.rpartition(".")[0] in self.patterns:
            return True
        return any(
            spelling == pattern or fnmatchcase(spelling, pattern)
            for pattern in self.patterns
            for spelling in (name, "." + name)
        )


@dataclass(frozen=True)
class _Naming:
    renames: tuple[Callable[[str], str], ...]
    keep: Callable[[str], bool] | None

    def __call__(self, name: str) -> str | None:
        for rename in self.renames:
            if not isinstance(renamed := rename(name), str):
                raise UsageError(f"rename= gave {renamed!r} for {name!r}. To leave files out, use files=.")
            name = renamed
        return name if self.keep is None or self.keep(name) else None


def as_predicate(selector: Selector | None, argument: str) -> Callable[[str], bool] | None:
    if selector is None or callable(selector):
        return selector
    patterns = (
        tuple(selector) if isinstance(selector, Iterable) and not isinstance(selector, str) else (selector,)
    )
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise UsageError(f"{argument}= takes a function, or a list of names and globs, not {selector!r}.")
    return _Patterns(patterns, short_names=argument == "members")


def renames_files(rename: Rename | None) -> bool:
    """Whether it does more than select them."""
    return isinstance(rename, _Naming) and bool(rename.renames)


def as_rename(rename: Renamer | None, files: Selector | None) -> Rename | None:
    """Renaming, then selecting, as the one function that a scan takes."""
    if rename is None and files is None:
        return None
    renames = () if rename is None else tuple(rename) if isinstance(rename, Iterable) else (rename,)
    if not all(map(callable, renames)):
        raise UsageError(f"rename= takes a function or a list of functions, not {rename!r}.")
    return _Naming(renames, as_predicate(files, "files"))
