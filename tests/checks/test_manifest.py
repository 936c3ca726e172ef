"""Shards against the manifest that was written with them."""

import shutil
import tarfile

import numpy as np
import pytest

from shardwright import validate
from tests.support import SAMPLES, codes
from tests.support.shards import flipped, places, write_tar

SHARD = "train/train-00001.tar"


def read(path):
    with tarfile.open(path) as archive:
        return [(file.name, archive.extractfile(file).read()) for file in archive]


@pytest.mark.parametrize("quick", [False, True])
def test_a_copy_of_a_conversion_is_sound_whole_and_in_parts(converted, quick):
    for path, samples in [(converted, SAMPLES), (converted / "test", 3), (converted / SHARD, 4)]:
        result = validate(path, quick=quick)
        assert (result.findings, result.samples, result.has_manifest) == ([], samples, True)


def test_a_flipped_bit_is_traced_to_its_member_from_header_to_padding(converted):
    path, rng = converted / SHARD, np.random.default_rng(0)
    data = path.read_bytes()
    with tarfile.open(path) as archive:
        files = archive.getmembers()
    for file in files:
        end = file.offset_data + file.size
        spans = [(0, 100), (100, 148), (148, 156), (156, 512), (512, 512 + min(file.size, 128))]
        positions = [file.offset + rng.integers(*span) for span in spans]
        for position in [*positions, end - 1, *([end] if end % 512 else [])]:
            path.write_bytes(flipped(data, position, rng.integers(8)))
            findings = validate(path).errors
            named = {f"{finding.sample}.{finding.member}" for finding in findings}
            assert named == {file.name}, (position - file.offset, findings)


def test_a_flipped_bit_after_the_last_member_is_found(converted):
    path = converted / SHARD
    data = path.read_bytes()
    end = -(-len(data.rstrip(b"\0")) // 512) * 512
    for position in (end, end + 600, len(data) - 1):
        path.write_bytes(flipped(data, position))
        assert places(validate(path).findings) == [("damaged-shard", None, None)]


def test_quick_reads_no_member(converted):
    path = converted / SHARD
    data = bytearray(path.read_bytes())
    with tarfile.open(path) as archive:
        for file in archive:
            data[file.offset_data : file.offset_data + file.size] = bytes(file.size)
    path.write_bytes(data)
    assert validate(converted, quick=True).findings == []
    assert len([f for f in validate(converted).findings if f.code == "checksum-mismatch"]) == 16


@pytest.mark.parametrize("quick", [False, True])
def test_a_rewritten_shard_is_told_by_what_it_lacks_and_adds(converted, quick):
    files = read(converted / SHARD)
    keys = [name.partition(".")[0] for name, _ in files[::4]]
    renamed = [("new" + name.removeprefix(keys[3]), data) for name, data in files[12:]]
    write_tar(converted / SHARD, [*files[:4], (f"{keys[0]}.txt", b""), *files[4:6], *files[7:12], *renamed])
    found = [place for place in places(validate(converted, quick=quick).errors) if place[1]]
    assert sorted(found) == [
        ("extra-member", keys[0], "txt"),
        ("missing-member", keys[1], "pcd.npy"),
        ("missing-sample", keys[3], None),
        ("unlisted-sample", "new", None),
    ]


@pytest.mark.parametrize("quick", [False, True])
def test_the_same_samples_in_another_order(converted, quick):
    files = read(converted / SHARD)
    write_tar(converted / SHARD, files[4:] + files[:4])
    assert codes(validate(converted, quick=quick).errors) == [
        "shard-changed" if quick else "checksum-mismatch"
    ]


def test_a_missing_last_shard_and_a_missing_split(converted):
    (converted / "train/train-00002.tar").unlink()
    shutil.rmtree(converted / "test")
    findings = validate(converted, quick=True).findings
    assert sorted((f.code, f.file.rpartition("/")[2]) for f in findings) == [
        ("missing-shard", "test-00000.tar"),
        ("missing-shard", "train-00002.tar"),
    ]


def test_a_stale_shard_is_checked_with_the_rest(converted):
    shutil.copy(converted / SHARD, converted / "train/train-00003.tar")
    result = validate(converted, quick=True)
    assert (codes(result.findings), result.has_manifest) == (["duplicate-key", "unlisted-shard"], False)


def test_a_cut_shard_names_the_samples_that_are_lost(converted):
    path = converted / SHARD
    with tarfile.open(path) as archive:
        files = archive.getmembers()
    path.write_bytes(path.read_bytes()[: files[9].offset_data + 10])
    findings = validate(converted).findings
    assert codes(findings) == ["cut-shard", "missing-sample"]
    assert [f.sample + ".vertices.npy" for f in findings if f.code == "missing-sample"] == [
        file.name for file in files[8::4]
    ]


@pytest.mark.parametrize("record", ["manifest.json", "samples.parquet"])
def test_a_damaged_record_is_an_error_and_the_shards_are_still_checked(converted, record):
    file = converted / ".shardwright" / record
    file.write_bytes(file.read_bytes()[:-20])
    result = validate(converted)
    assert (codes(result.findings), result.samples, result.has_manifest) == (
        ["damaged-record"],
        SAMPLES,
        False,
    )
