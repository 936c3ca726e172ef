"""Splits by chance, under which a sample keeps its split whatever other samples come and go."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate

import xxhash

from shardwright.model.findings import UsageError
from shardwright.sources.base import Entry

_NAME = re.compile(r"\w[\w.-]{0,49}")
_EXAMPLE = "Write it like train=0.9,test=0.1."


def parse_split_ratio(ratio: str | Mapping[str, float]) -> dict[str, float]:
    """The checked shares of `train=0.9,test=0.1`, of `train=90%,test=10%`, or of a mapping."""
    pairs = list(map(_pair, ratio.strip(", ").split(",")) if isinstance(ratio, str) else ratio.items())
    for name, share in pairs:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise UsageError(f"--split-ratio: {name!r} cannot name a split. {_EXAMPLE}")
        if not isinstance(share, int | float) or not 0 <= share <= 1:
            raise UsageError(f"--split-ratio: the share of {name} is {share!r}, not from 0 to 1. {_EXAMPLE}")
    if len({name.casefold() for name, _ in pairs}) < len(pairs):
        raise UsageError(f"--split-ratio names a split twice. {_EXAMPLE}")
    total = math.fsum(share for _, share in pairs)
    # Thirds are typed as 0.333.
    if abs(total - 1) > 0.0011:
        raise UsageError(f"--split-ratio: the shares add up to {total:g}, not 1. {_EXAMPLE}")
    return {name: float(share) for name, share in pairs}


def split_of(sample_id: str, ratio: Mapping[str, float]) -> str:
    """The split of an id. Neither the seed nor the order of the shares changes it.

    A new seed reshuffles the shards, and must not move samples from testing into training.
    """
    names = sorted(name for name, share in ratio.items() if share)
    ends = list(accumulate(ratio[name] for name in names))
    draw = xxhash.xxh3_64_intdigest(sample_id.encode(errors="surrogatepass")) / 2**64
    return names[bisect_right(ends, draw * ends[-1], hi=len(names) - 1)]


def split_by_ratio(entries: Iterable[Entry], ratio: Mapping[str, float]) -> dict[str, list[Entry]]:
    """The entries of each split that gets any, in their order."""
    splits: dict[str, list[Entry]] = {name: [] for name in ratio}
    for entry in entries:
        splits[split_of(entry.id, ratio)].append(entry)
    return {name: members for name, members in splits.items() if members}


def _pair(text: str) -> tuple[str, float]:
    name, _, share = map(str.strip, text.partition("="))
    try:
        return name, float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    except ValueError:
        raise UsageError(f"--split-ratio: {text.strip()!r} is not NAME=SHARE. {_EXAMPLE}") from None
