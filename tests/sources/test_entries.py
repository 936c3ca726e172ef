import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.sources.base import Entry
from shardwright.sources.entries import PackedEntries, PickedEntries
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
    picked = PickedEntries(PACKED, [2_046, 3])
    assert pickle.loads(pickle.dumps(picked)) == [ENTRIES[2_046], ENTRIES[3]]
    assert len(pickle.dumps(picked)) < 1_000
