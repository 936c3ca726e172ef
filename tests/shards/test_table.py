import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.codecs.arrow import plain_array
from shardwright.shards.table import Row, concatenate, shard_table

VALUES = {
    pa.string(): st.text(),
    pa.bool_(): st.booleans(),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float64(): st.floats(allow_nan=False),
}


@given(st.data(), st.sampled_from(list(VALUES)))
def test_plain_arrays_equal_pyarrows(data, type_):
    values = data.draw(st.lists(st.none() | VALUES[type_], max_size=20))
    assert plain_array(values, type_).equals(pa.array(values, type_))


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        ([1, None, 2], [1, None, 2]),
        ([1, 2.5], [1.0, 2.5]),
        ([1, "a", True], ["1", "a", "true"]),
        ([[1, 2], {"é": None}], ["[1, 2]", '{"é": null}']),
        ([2**70, 1], [str(2**70), "1"]),
        (["\udc80"], ["\\udc80"]),
    ],
)
def test_a_label_gets_one_type_however_the_samples_are_sharded(labels, column):
    rows = [Row("id", "key", [], {}, {} if label is None else {"x": label}) for label in labels]
    together = shard_table(rows, "train", "a.tar")
    apart = concatenate([shard_table([row], "train", "a.tar") for row in rows])
    assert together["label.x"].to_pylist() == column
    assert together.equals(apart)
