"""A shard's bytes at any offset, stored plainly or compressed."""

import gzip

import numpy as np
import pyarrow as pa
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from shardwright import DataError
from shardwright.shards.content import Inflated, StoredFile
from shardwright.storage import locate
from tests.support import codes

DATA = np.random.default_rng(0).integers(0, 4, 700_000, "u1").tobytes()
COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, 1),
    "zstd": zstandard.compress,
    "br": lambda data: pa.Codec("brotli", 1).compress(data, asbytes=True),
    "snappy": lambda data: pa.Codec("snappy").compress(data, asbytes=True),
}
STEPS = st.lists(st.tuples(st.booleans(), st.integers(0, 720_000), st.integers(0, 400_000)), max_size=6)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("content")
    for name, compress in COMPRESSORS.items():
        (folder / name).write_bytes(compress(DATA))
    remote = locate(f"memory://{folder.name}/plain")
    remote.write_bytes(DATA)
    yield {name: locate(folder / name) for name in COMPRESSORS} | {"plain": remote}
    remote.remove()


def follow(content, steps):
    for announces, offset, size in steps:
        if announces:
            content.expect(offset, size)
            offset, size = offset + size // 2, size // 4
        assert content.read(offset, size) == DATA[offset : offset + size]


@given(st.sampled_from(list(COMPRESSORS)), STEPS)
def test_a_compressed_file_is_read_in_any_order(files, compression, steps):
    content = Inflated(StoredFile(files[compression]), compression)
    follow(content, steps)
    content.close()


@given(st.sampled_from([0, 1000, 300_000]), STEPS)
def test_the_tap_gets_each_byte_once_in_order(files, read_ahead, steps):
    tapped = bytearray()
    content = StoredFile(files["plain"], read_ahead=read_ahead, tap=tapped.extend)
    follow(content, steps)
    content.tap_up_to(content.size)
    assert tapped == DATA


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_cut_stream_fails_every_time_and_never_looks_like_the_end(tmp_path, compression):
    (tmp_path / "cut").write_bytes(COMPRESSORS[compression](DATA)[:-50])
    content = Inflated(StoredFile(locate(tmp_path / "cut")), compression)
    for _ in range(2):
        with pytest.raises(DataError) as error:
            content.read(len(DATA) - 1, 1)
        assert codes(error.value.findings) in (["cut-shard"], ["damaged-shard"])


def test_a_file_that_shrinks_under_a_reader_is_not_read_short(tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    content = StoredFile(locate(tmp_path / "file"))
    (tmp_path / "file").write_bytes(DATA[:100])
    with pytest.raises(DataError) as error:
        content.read(50, 100)
    assert codes(error.value.findings) == ["shard-changed"]
