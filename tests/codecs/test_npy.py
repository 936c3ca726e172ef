import io
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from shardwright import DataError
from shardwright.codecs.npy import decode_npy, header_for, member_buffers, member_size, parse_header
from shardwright.codecs.npz import Npz, encode_npz
from shardwright.storage import locate

pytestmark = pytest.mark.filterwarnings("ignore:Stored array in format")

ARRAYS = arrays.arrays(
    arrays.scalar_dtypes() | arrays.array_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=4)
)
MESH = {"vertices": np.arange(30.0).reshape(10, 3), "faces": np.arange(9).reshape(3, 3)}


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(save=np.savez_compressed, **members):
    file = io.BytesIO()
    save(file, **members or MESH)
    return file.getvalue()


def with_header(text, values=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + values


def same(one, other):
    return (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes())


def refusal(read, data):
    with pytest.raises(DataError) as caught:
        read(data)
    return caught.value.findings[0]


def all_arrays(data):
    archive = Npz(data)
    return {name: archive.array(name) for name in archive.names}


@given(ARRAYS)
@example(np.zeros(2, [("Ā", "?")]))
def test_arrays_are_written_as_numpy_writes_them(array):
    assert b"".join(member_buffers(array)) == npy(array)
    assert member_size(array) == len(npy(array))


@given(ARRAYS, st.sampled_from("CF"), st.sampled_from([None, (2, 0), (3, 0)]))
@example(np.zeros(2, [("Ā", "?")]), "C", None)
@example(np.zeros(2, [("é", "?")]), "C", (2, 0))
def test_what_numpy_writes_is_read(array, order, version):
    # Before version 3 a header is Latin-1, and NumPy refuses to write other field names.
    assume(version != (2, 0) or max(map(ord, str(array.dtype.descr))) < 256)
    assert same(decode_npy(npy(np.asarray(array, order=order), version)), array)


def test_a_header_from_python_2_is_read():
    data = with_header("{'shape': (2L, 1L), 'fortran_order': False, 'descr': '>i2'}\n", b"\0\1\0\2")
    assert decode_npy(data).tolist() == [[1], [2]]


def test_every_cut_of_a_file_is_refused():
    for read, data in [(decode_npy, npy(MESH["faces"])), (all_arrays, npz())]:
        assert {refusal(read, data[:size]).code for size in range(len(data))} == {"damaged-array"}


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (npy(np.array([{}], object)), "pickled-array", "pickled"),
        (npy(np.zeros(1, [("a", object)])), "pickled-array", "pickled"),
        (npy(np.zeros(3)) + b"x", "damaged-array", "needs 24 bytes, but 25 follow"),
        (header_for((10**12, 3), np.dtype("f4")), "damaged-array", "but 0 follow"),
        (header_for((0, 10**18, 10**18), np.dtype("f4")), "damaged-array", "larger than any file"),
        (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"), "damaged-array", "header"),
        (with_header("(" * 5000), "damaged-array", "header"),
        (npz(), "damaged-array", ".npz archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "damaged-array", "git lfs pull"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(data, code, words):
    finding = refusal(decode_npy, data)
    assert finding.code == code
    assert words in finding.cause


def test_an_array_over_the_limit_is_refused_by_its_header():
    header = header_for((10**9, 3), np.dtype("f4"))
    assert refusal(lambda data: parse_header(data, len(data) + 12 * 10**9), header).code == "array-too-large"


@given(st.lists(ARRAYS, min_size=1, max_size=3), st.sampled_from([np.savez, np.savez_compressed]))
def test_archives_are_read_as_numpy_reads_them(values, save):
    members = {f"ä{number}": array for number, array in enumerate(values)}
    found = all_arrays(npz(save, **members))
    assert list(found) == list(members)
    assert all(same(found[name], array) for name, array in members.items())


@pytest.mark.parametrize("compressed", [True, False])
def test_numpy_reads_written_archives(compressed):
    loaded = np.load(io.BytesIO(encode_npz(MESH, compressed=compressed)))
    assert all(same(loaded[name], array) for name, array in MESH.items())


def test_headers_are_read_from_a_file_with_a_comment_and_zip64_records(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 50)
    np.savez_compressed(tmp_path / "a.npz", **MESH)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.comment = b"exported"
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()
    with locate(tmp_path / "a.npz").open() as file:
        assert Npz(file).header("vertices").shape == (10, 3)
        assert same(Npz(file).array("faces"), MESH["faces"])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_flipped_bit_changes_an_array(save):
    data, refused = npz(save), 0
    for place in range(len(data)):
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        try:
            found = all_arrays(damaged)
        except DataError:
            refused += 1
        else:
            assert all(same(found[name], MESH[name]) for name in found.keys() & MESH.keys())
    assert refused > len(data) / 2


def test_a_size_that_the_file_cannot_hold_is_refused_before_memory_is_taken():
    data = bytearray(npz(vertices=np.random.default_rng(0).random(40_000)))
    for claimed in (200_000_000, 3_000_000_000):
        struct.pack_into("<L", data, data.rindex(b"PK\1\2") + 24, claimed)
        tracemalloc.start()
        try:
            assert refusal(all_arrays, data).code == "damaged-array"
            assert tracemalloc.get_traced_memory()[1] < 1_000_000
        finally:
            tracemalloc.stop()
