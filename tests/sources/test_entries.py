import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.sources.base import Entry
from shardwright.sources.entries import PackedEntries, grouped, joined, picked
from shardwright.sources.gather import MISSING_FILE

ENTRIES = [
    Entry(
        f"é\udc80{n}", f"stamp{n}", b"\0" * (n % 5), (MISSING_FILE.finding(str(n)),) * (n % 341 == 0), n << 30
    )
    for n in range(2_500)
]
PACKED = PackedEntries(iter(ENTRIES))


def test_packed_entries_come_back_with_their_problems():
    assert list(PACKED) == ENTRIES
    assert (PACKED[-1], list(PackedEntries([]))) == (ENTRIES[-1], [])
    with pytest.raises(IndexError):
        PACKED[len(ENTRIES)]


@given(st.slices(len(ENTRIES)), st.slices(100))
def test_slices_are_those_of_a_list(outer, inner):
    assert list(PACKED[outer][inner]) == ENTRIES[outer][inner]


def test_picked_entries_travel_without_the_others():
    some = picked(PACKED, [2_046, 3])
    assert pickle.loads(pickle.dumps(some)) == [ENTRIES[2_046], ENTRIES[3]]
    assert len(pickle.dumps(some)) < 1_000


def test_groups_keep_their_order_and_join_end_to_end():
    groups = grouped(PACKED, lambda entry: str(len(entry.address)))
    assert {name: list(own) for name, own in groups.items()} == {str(n): ENTRIES[n::5] for n in range(5)}
    whole = joined({"first": [], **groups, "last": []})
    assert list(whole) == sorted(ENTRIES, key=lambda entry: len(entry.address))
    assert (whole[500], whole[-1], list(joined({}))) == (ENTRIES[1], ENTRIES[-1], [])
