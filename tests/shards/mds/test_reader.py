import hashlib
import io
import struct

import numpy as np
import pytest

import shardwright
from shardwright.shards.mds.encodings import as_member
from shardwright.shards.mds.index import read_index
from shardwright.storage import locate
from tests.support import codes
from tests.support.mds import edit_index, stored, write_folder, write_texts

COLUMNS = {"id": ("str", None), "n": ("int", 8), "v": ("ndarray:float32", None)}
VALUES = [b"ab", struct.pack("<q", 7), bytes.fromhex("080103 0000803f 00000040 00004040")]
SHA256_FROM_MDSWRITER = "8198801883960316b389c209b66f991dd282994553556aa4c00efb4f64b9fdc8"


def test_a_shard_of_mosaics_writer_is_read(tmp_path):
    write_folder(tmp_path, COLUMNS, [[VALUES]])
    assert hashlib.sha256((tmp_path / "shard.00000.mds").read_bytes()).hexdigest() == SHA256_FROM_MDSWRITER
    [sample] = shardwright.open_dataset(tmp_path)
    assert (sample["id.txt"], sample["n.cls"], sample["v.npy"].tolist()) == ("ab", 7, [[1, 2, 3]])


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        (("ndarray", None), "11 08 01 03 0100 0200 0300", np.array([[1, 2, 3]], "i2")),
        (("ndarray:uint8", None), "05 2c01" + "07" * 300, np.full(300, 7, "u1")),
        (("ndarray:int8:2,1", 2), "01 ff", np.array([[1], [-1]], "i1")),
        (("float16", 2), "003c", np.array(1, "f2")),
        (("pil", None), "02000000 01000000 01000000 4c 05 06", np.array([[5, 6]], "u1")),
    ],
    ids=lambda value: str(value)[:16],
)
def test_each_encoding_of_arrays_reads_as_npy(tmp_path, column, value, expected):
    write_folder(tmp_path, {"x": column}, [[[bytes.fromhex(value)]]])
    np.testing.assert_array_equal(shardwright.open_dataset(tmp_path)[0]["x.npy"], expected, strict=True)


@pytest.mark.parametrize("options", [{}, {"zstd": True}, {"zstd": True, "keep_raw": True}])
def test_samples_without_keys_are_named_by_their_place(tmp_path, options):
    write_texts(tmp_path, [["a", ""], ["c"]], **options)
    assert stored(tmp_path) == [
        ("train-00000-000000", {"text": b"a"}),
        ("train-00000-000001", {"text": b""}),
        ("train-00001-000000", {"text": b"c"}),
    ]


def test_a_pickled_column_is_not_loaded(tmp_path):
    write_folder(tmp_path, {"x": ("pkl", None)}, [[[b"N."]]])
    with pytest.raises(shardwright.DataError, match="allow_pickle"):
        list(shardwright.open_dataset(tmp_path))


def test_a_shard_cut_anywhere_is_a_finding(tmp_path):
    write_folder(tmp_path, COLUMNS, [[VALUES, VALUES]])
    file = tmp_path / "shard.00000.mds"
    data = file.read_bytes()
    for size in range(1, len(data), 3):
        file.write_bytes(data[:size])
        edit_index(tmp_path, lambda shards, size=size: shards[0]["raw_data"].update(bytes=size))
        with pytest.raises(shardwright.DataError) as caught:
            stored(tmp_path)
        assert codes(caught.value.findings) == ["cut-shard"]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (("ndarray:float32", None), "08 ff ff 00"),
        (("ndarray", None), "63 04 00"),
        (("ndarray:object", None), "04 00"),
        (("int", None), "01"),
        (("bytes", 4), "01"),
        (("pil", None), "ffff0000 ffff0000 01000000 4c 00"),
        (("list[png]", None), "00000000 ffffffff"),
    ],
)
def test_a_value_that_its_encoding_cannot_explain_is_a_finding(tmp_path, column, value):
    write_folder(tmp_path, {"x": column}, [[[bytes.fromhex(value)]]])
    with pytest.raises(shardwright.DataError) as caught:
        stored(tmp_path)
    assert codes(caught.value.findings) == ["damaged-shard"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"samples": 2}, "its index says 2"),
        ({"samples": -1}, "not a number of samples"),
        ({"format": "csv"}, "only 'mds'"),
        ({"column_sizes": []}, "cannot be read"),
        ({"raw_data": {"basename": "/etc/x", "bytes": 1, "hashes": {}}}, "not a path inside"),
        ({"zip_data": {"basename": "x", "bytes": 1, "hashes": {}}}, "not a compression"),
    ],
)
def test_a_wrong_index_is_a_finding(tmp_path, fields, words):
    write_texts(tmp_path, [["a"]])
    edit_index(tmp_path, lambda shards: shards[0].update(fields))
    with pytest.raises(shardwright.DataError, match=words) as caught:
        stored(tmp_path)
    assert codes(caught.value.findings) == ["damaged-index"]


def test_another_tools_index_is_no_mds_index(tmp_path):
    (tmp_path / "index.json").write_text('{"version": 1, "shards": ["a.tar"]}')
    assert read_index(locate(tmp_path / "index.json")) is None


def test_an_array_is_read_while_something_still_has_a_view_of_it():
    value = bytearray(b"\x01\x02\x03")
    with memoryview(value):
        member = as_member("ndarray:uint8:3", value)
    assert np.load(io.BytesIO(member)).tolist() == [1, 2, 3]
