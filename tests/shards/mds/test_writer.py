import hashlib
import io
import json

import numpy as np
import pytest
import xxhash
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import shardwright
from shardwright.model.sample import Sample
from shardwright.shards.content import StoredFile
from shardwright.shards.mds import writer
from shardwright.shards.mds.format import MdsFormat
from shardwright.shards.mds.reader import MdsArchive
from shardwright.storage import locate
from tests.support import PER_SHARD, tar_members
from tests.support.mds import shard, stored


def write(folder, samples, **options):
    file = folder / "shard.00000.mds"
    with open(file, "wb") as output:
        shard_writer = MdsFormat(**options).writer(output.writelines, locate(folder))
        try:
            for key, members in samples.items():
                shard_writer.add(Sample(key, key, members))
            return file, shard_writer.finish()
        finally:
            shard_writer.close()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_the_bytes_are_those_of_the_format(tmp_path):
    members = {"v.npy": np.array([[1, 2, 3]], "f4"), "n.cls": b"7", "json": b'{"id": "ab"}'}
    file, _ = write(tmp_path, {"ab": members})
    columns = {"json": ("json", None), "n": ("int", 8), "v": ("ndarray:float32", None)}
    values = [b'{"id": "ab"}', bytes([7, *[0] * 7]), bytes.fromhex("080103 0000803f 00000040 00004040")]
    assert file.read_bytes() == shard(columns, [values], size_limit=None)[0]


SUFFIXES = ["a.npy", "npy", "a", "a.json", "json", "a.txt", "text", "a.cls", "cls", "a.png", "b.jpg", "A.NPY"]
ARRAYS = arrays.arrays(
    st.sampled_from(["f4", "i8", "u1", ">i2", "?"]), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
)
FILES = st.one_of(
    st.binary(max_size=6),
    st.sampled_from([b"7", b"-0", b"007", b"null", b'{"id": "k0"}', b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"]),
    ARRAYS.map(npy),
    ARRAYS.map(lambda array: npy(array.T)),
    ARRAYS,
)
SAMPLES = st.dictionaries(
    st.sampled_from(["k0", "k1", "é%2E", "folder.x/k"]),
    st.dictionaries(st.sampled_from(SUFFIXES), FILES, min_size=1, max_size=4),
    min_size=1,
)


@given(SAMPLES)
def test_any_members_come_back_with_their_names_and_bytes(tmp_path_factory, samples):
    file, written = write(tmp_path_factory.getbasetemp(), samples)
    files = {
        f"{key}.{suffix}": npy(member) if isinstance(member, np.ndarray) else member
        for key, members in samples.items()
        for suffix, member in members.items()
    }
    content = StoredFile(locate(file))
    archive = MdsArchive(content, "unnamed")
    assert {entry.name: archive.read(entry.offset, entry.size) for entry in archive.entries()} == files
    for key, records in zip(samples, written.members, strict=True):
        assert all(archive.read(one.offset, one.size) == files[f"{key}.{one.suffix}"] for one in records)
    content.close()


def test_hashes_cover_the_raw_and_the_compressed_file(tmp_path):
    samples = {str(n): {"bin": np.random.default_rng(n).bytes(400_001)} for n in range(3)}
    file, written = write(tmp_path, samples, compression="zstd:1", hashes=["xxh64", "sha256"])
    packed = file.read_bytes()
    raw = zstandard.decompress(packed)
    assert all(members["bin"] in raw for members in samples.values())
    for field, data in {"raw_data": raw, "zip_data": packed}.items():
        hashes = {"sha256": hashlib.sha256(data).hexdigest(), "xxh64": xxhash.xxh64_hexdigest(data)}
        assert written.details[field] == {"bytes": len(data), "hashes": hashes}


@pytest.mark.parametrize("samples", [{"a": {"__key__": b""}}, {"\udcff": {"txt": b""}}])
def test_a_name_that_mds_cannot_hold_is_a_finding(tmp_path, samples):
    with pytest.raises(shardwright.DataError, match="write WebDataset shards"):
        write(tmp_path, samples)


def test_a_shard_too_large_for_its_offsets_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "LARGEST_SHARD", 1000)
    with pytest.raises(shardwright.UsageError, match="shard_size="):
        write(tmp_path, {"a": {"bin": bytes(990)}})


@pytest.mark.parametrize("options", [{"compression": "zstd:23"}, {"compression": "gz"}, {"hashes": ["crc"]}])
def test_unknown_settings_are_refused(options):
    with pytest.raises(shardwright.UsageError, match="for MDS"):
        MdsFormat(**options)


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_a_conversion_holds_the_members_of_the_tar_shards(
    clean_source, clean_shards, tmp_path, client, compression
):
    options = {"samples_per_shard": PER_SHARD, "compression": compression, "hashes": ["md5"]}
    shardwright.convert(clean_source, tmp_path, format="mds", cluster=client, **options)
    assert shardwright.validate(tmp_path, strict=True, cluster=client).ok
    found = {
        (split, f"{key}.{suffix}"): data
        for split in ("test", "train")
        for key, members in stored(tmp_path, split=split)
        for suffix, data in members.items()
    }
    assert list(found.items()) == list(tar_members(clean_shards).items())
    entries = json.loads((tmp_path / "train/index.json").read_text())["shards"]
    assert [entry["column_names"] for entry in entries] == [["faces", "json", "pcd", "vertices"]] * 3


def test_the_plan_knows_each_size_to_the_byte(clean_source, tmp_path, client):
    options = {"format": "mds", "shard_size": "50kB", "cluster": client}
    planned = shardwright.convert(clean_source, tmp_path, dry_run=True, **options)
    shardwright.convert(clean_source, tmp_path, **options)
    sizes = {str(file.relative_to(tmp_path)): file.stat().st_size for file in tmp_path.glob("*/*.mds")}
    assert {one.path: one.size for one in planned.shards} == sizes
    assert max(sizes.values()) <= 50_000
