"""Splits by chance, under which a sample keeps its split whatever other samples come and go."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

import xxhash

from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.wording import counted
from shardwright.sources.base import Entry
from shardwright.sources.entries import grouped

SPLITS_OVERRIDDEN = FindingKind(
    "splits-overridden",
    Severity.NOTE,
    "The source has splits of its own, and `--split-ratio` deals all their samples out anew.",
    "To keep them, leave the option out. `shardwright split --from train` divides one split alone.",
)
MODEL_IN_TWO_SPLITS = FindingKind(
    "model-in-two-splits",
    Severity.NOTE,
    "One model id stands under two classes, and `--split-ratio` has put its samples into two splits.",
    "If they are one shape, it leaks. `shardwright split --group duplicates` keeps them together.",
)

# What stands around a model's id: a class as a folder or as a WordNet number, and ShapeNet's file names.
_AROUND_MODEL = re.compile(r"(?:/(?:models?|model_normalized|mesh))+$")
_CLASS_NUMBER = re.compile(r"^\d{8}[-_]")
_SHORTEST_NUMERIC_ID = 6
_NAME = re.compile(r"\w[\w.-]{0,49}")
_EXAMPLE = "Write it like train=0.9,test=0.1."


def parse_split_ratio(ratio: str | Mapping[str, float], option: str = "--split-ratio") -> dict[str, float]:
    """The checked shares of `train=0.9,test=0.1`, of `train=90%,test=10%`, or of a mapping."""
    if isinstance(ratio, str):
        pairs = [_pair(text, option) for text in ratio.strip(", ").split(",")]
    elif isinstance(ratio, Mapping):
        pairs = list(ratio.items())
    else:
        raise UsageError(f"{option} takes text or a dict, not {ratio!r:.80}. {_EXAMPLE}")
    for name, share in pairs:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise UsageError(f"{option}: {name!r} cannot name a split. {_EXAMPLE}")
        if not isinstance(share, int | float) or not 0 <= share <= 1:
            raise UsageError(f"{option}: the share of {name} is {share!r}, not from 0 to 1. {_EXAMPLE}")
    if len({name.casefold() for name, _ in pairs}) < len(pairs):
        raise UsageError(f"{option} names a split twice. {_EXAMPLE}")
    total = math.fsum(share for _, share in pairs)
    # Thirds are typed as 0.333.
    if abs(total - 1) > 0.0011:
        raise UsageError(f"{option}: the shares add up to {total:g}, not 1. {_EXAMPLE}")
    return {name: float(share) for name, share in pairs}


def split_by_ratio(entries: Sequence[Entry], ratio: Mapping[str, float]) -> dict[str, Sequence[Entry]]:
    """The entries of each split that gets any, in their order. The tiles of a scene go where the scene would.

    Neither the seed nor the order of the shares changes an id's split: a new seed reshuffles the shards,
    and must not move samples from testing into training.
    """
    names = sorted(name for name, share in ratio.items() if share)
    ends = list(accumulate(ratio[name] for name in names))

    def split_of(entry: Entry) -> str:
        draw = xxhash.xxh3_64_intdigest(entry.source_id.encode(errors="surrogatepass")) / 2**64
        return names[bisect_right(ends, draw * ends[-1], hi=len(names) - 1)]

    splits = grouped(entries, split_of)
    return {name: splits[name] for name in ratio if name in splits}


def overridden(what: str) -> Finding:
    return SPLITS_OVERRIDDEN.finding(f"--split-ratio takes the place of the source's {what}")


def models_in_two_splits(splits: Mapping[str, Iterable[Entry]]) -> Iterator[Finding]:
    """One note for all of them. Short numbers are passed over, since each class may count from 1."""
    homes: dict[str, tuple[str, str]] = {}
    leaks: dict[str, str] = {}
    for split, entries in splits.items():
        for name in (entry.source_id for entry in entries):
            model = _CLASS_NUMBER.sub("", _AROUND_MODEL.sub("", name).rpartition("/")[2])
            if model != name and not (model.isdigit() and len(model) < _SHORTEST_NUMERIC_ID):
                other, home = homes.setdefault(model, (name, split))
                if home != split:
                    leaks.setdefault(model, f"{other} in {home} and {name} in {split}")
    if leaks:
        yield MODEL_IN_TWO_SPLITS.finding(f"{counted(len(leaks), 'model id')}, such as {min(leaks.values())}")


def _pair(text: str, option: str) -> tuple[str, float]:
    name, _, share = map(str.strip, text.partition("="))
    try:
        return name, float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    except ValueError:
        raise UsageError(f"{option}: {text.strip()!r} is not NAME=SHARE. {_EXAMPLE}") from None
