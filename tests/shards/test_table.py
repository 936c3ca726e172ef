from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from shardwright.codecs.arrow import plain_array
from shardwright.shards.table import Row, concatenate, encode_table, read_table, shard_table
from shardwright.storage import locate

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


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("columns", [None, ["area", "id"]])
def test_a_table_of_several_row_groups_is_read_whole(tmp_path, in_pieces, columns):
    table = pa.table({"id": np.arange(200_000), "area": np.random.default_rng(0).random(200_000)})
    (tmp_path / "table").write_bytes(data := encode_table(table))
    manifest = SimpleNamespace(table_xxh3=xxhash.xxh3_64_hexdigest(data))
    read = read_table(locate(tmp_path), manifest, columns, name="table", in_pieces=in_pieces)
    assert read.equals(table.select(columns or table.column_names))
    assert read["id"].num_chunks == (4 if in_pieces else 1)
