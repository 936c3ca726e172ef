from collections import Counter

import pytest

from shardwright.model.findings import UsageError
from shardwright.sources.base import Entry
from shardwright.sources.splits.ratio import parse_split_ratio, split_by_ratio

IDS = [f"chair_{number:04d}" for number in range(5000)]


def split_of(name, ratio):
    (split,) = split_by_ratio([Entry(name, "", None)], ratio)
    return split


@pytest.mark.parametrize(
    "ratio", ["train=0.9,test=0.1", " train = 90%, test = 10% ,", {"train": 0.9, "test": 0.1}]
)
def test_spellings(ratio):
    assert parse_split_ratio(ratio) == {"train": 0.9, "test": 0.1}


@pytest.mark.parametrize(
    "text",
    ["", "0.9,0.1", "train=0.9", "a=0.5,A=0.5", "a=1.5,b=-0.5", "a=nan", "../a=1", "=1", "a=0,9,b=0,1"],
)
def test_wrong_ratios(text):
    with pytest.raises(UsageError, match="Write it like"):
        parse_split_ratio(text)


def test_shares_are_met_in_any_order():
    ratio = {"train": 0.7, "none": 0, "val": 0.1, "test": 0.2}
    splits = [split_of(name, ratio) for name in IDS]
    assert Counter(splits) == pytest.approx({"train": 3500, "val": 500, "test": 1000}, abs=90)
    assert splits == [split_of(name, dict(reversed(ratio.items()))) for name in IDS]


def test_the_hash_never_changes():
    """XXH3-64 of no bytes is published as 0x2D06800538D394C2, which is 0.17588 of the range."""
    assert split_of("", {"a": 0.1758, "b": 0.0001, "c": 0.8241}) == "b"
