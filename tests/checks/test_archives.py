"""Whole, cut and odd tar files, compressed or not."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from shardwright import validate
from tests.support import codes
from tests.support.shards import files_of, flipped, places, tar_bytes, tetrahedra, write_tar

TEXTS = {f"k{number}": {"txt": b"word " * 150, "cls": b"7"} for number in range(3)}
COMPRESSORS = {
    "tar.gz": gzip.compress,
    "tgz": gzip.compress,
    "tar.bz2": bz2.compress,
    "tar.xz": lzma.compress,
    "tar.zst": zstandard.ZstdCompressor(write_checksum=True).compress,
}


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")

    def check(data, extension="tar", **options):
        (file := folder / f"shard.{extension}").write_bytes(data)
        return validate(file, **options)

    return check


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("prefix", ["", "./", "d" * 120 + "/", "形/é "])
def test_every_dialect_is_sound(check, format, prefix):
    files = [(prefix + name, data) for name, data in files_of(tetrahedra(range(3)))]
    result = check(tar_bytes(files, format))
    assert (result.findings, result.samples) == ([], 3)


@pytest.mark.parametrize("dialect", ["gnu", "oldgnu", "pax", "ustar", "v7"])
def test_what_the_tar_program_packs_is_sound(tmp_path, dialect):
    (tmp_path / "in/sub").mkdir(parents=True)
    for name, data in files_of(TEXTS):
        (tmp_path / "in/sub" / name).write_bytes(data)
    names = sorted(f"./sub/{name}" for name, _ in files_of(TEXTS))
    command = ["tar", f"--format={dialect}", "--no-recursion", "-cf", "../a.tar", ".", "./sub", *names]
    subprocess.run(command, cwd=tmp_path / "in", check=True)
    result = validate(tmp_path / "a.tar")
    assert (result.findings, result.samples) == ([], 3)


@pytest.mark.parametrize("quick", [False, True])
def test_a_cut_anywhere_before_the_end_marker_is_complete_is_found(check, quick):
    data = tar_bytes(TEXTS, tarfile.PAX_FORMAT)
    marker_end = -(-len(data.rstrip(b"\0")) // 512) * 512 + 1024
    for size in [*range(512, marker_end, 512), *range(200, marker_end, 251), marker_end - 1]:
        assert codes(check(data[:size], quick=quick).findings) == ["cut-shard"], size
    assert check(data[:marker_end], quick=quick).ok


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_a_compressed_shard_is_sound_until_it_is_cut_or_changed(check, extension):
    data = COMPRESSORS[extension](tar_bytes(tetrahedra(range(3))))
    assert (check(data, extension).findings, check(data, extension).samples) == ([], 3)
    for size in [*range(12, len(data), len(data) // 7), len(data) - 1]:
        assert "cut-shard" in codes(check(data[:size], extension, quick=True).findings), size
    for position in range(40, len(data) - 1, len(data) // 7):
        assert not check(flipped(data, position), extension).ok, position


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_a_whole_stream_around_a_cut_archive_and_a_stream_in_parts(check, extension):
    data, compress = tar_bytes(TEXTS), COMPRESSORS[extension]
    assert codes(check(compress(data[:2560]), extension).findings) == ["cut-shard"]
    assert check(compress(data[:3000]) + compress(data[3000:]), extension).findings == []


def test_the_bytes_and_not_the_name_say_whether_it_is_compressed(check):
    assert check(gzip.compress(tar_bytes(TEXTS)), "tar").ok
    assert check(tar_bytes(TEXTS), "tar.gz").ok


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "empty-shard"),
        (bytes(10240), "empty-shard"),
        (gzip.compress(b""), "empty-shard"),
        (b"<html>403 Forbidden</html>", "not-a-tar"),
        (b"version https://git-lfs.github.com/spec/v1\n" * 30, "not-a-tar"),
        (tar_bytes(TEXTS) + tar_bytes({"late": TEXTS["k0"]}), "data-after-end"),
        (flipped(tar_bytes(TEXTS), 1536 + 3), "damaged-shard"),
        (tar_bytes(TEXTS)[:1536] + bytes(512) + tar_bytes(TEXTS)[2048:], "damaged-shard"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_whole_archive(check, data, code):
    result = check(data, quick=True)
    assert codes(result.findings) == [code]
    assert result.findings[0].file.endswith("shard.tar")


def test_a_size_that_the_file_cannot_hold_is_refused_unread(check):
    header = tarfile.TarInfo("a.bin")
    for size, code in [(7 * 10**9, "cut-shard"), (2**60, "shard-over-limit")]:
        header.size = size
        assert codes(check(header.tobuf(tarfile.GNU_FORMAT) + bytes(2048)).findings) == [code]


@pytest.mark.parametrize("name", ["../up.txt", "/etc/a.txt", "a/../../b.txt", "C:\\a.txt", "a\x1b[2J.txt"])
def test_unsafe_names(check, name):
    assert check(tar_bytes([("a..b/fine.txt", b"")])).findings == []
    assert "unsafe-name" in codes(check(tar_bytes([(name, b"")]), quick=True).errors)


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE])
def test_links_and_devices(check, kind):
    entry = tarfile.TarInfo("k9.txt")
    entry.type, entry.linkname = kind, "k0.txt"
    assert codes(check(tar_bytes([*files_of(TEXTS), entry])).findings) == ["not-a-file"]


@pytest.mark.parametrize("name", ["README", "._k1.txt", ".DS_Store", "__MACOSX/._k1.txt"])
def test_a_stray_file_is_a_warning_and_splits_no_sample(check, name):
    files = files_of(TEXTS)
    result = check(tar_bytes([*files[:3], (name, b"x"), *files[3:]]))
    assert (places(result.findings), result.samples, result.ok) == ([("stray-entry", None, None)], 3, True)


@given(st.lists(st.tuples(st.integers(0, 12_000), st.binary(min_size=1, max_size=8)), min_size=1, max_size=4))
def test_what_passes_after_any_overwrite_is_read_in_full_by_tarfile(check, changes):
    data = bytearray(tar_bytes(tetrahedra(range(2))))
    for position, patch in changes:
        data[position : position + len(patch)] = patch
    if check(data).ok:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            files = {file.name: archive.extractfile(file).read() for file in archive}
        assert len(files) == 8
        assert all(np.isfinite(np.load(io.BytesIO(files[name]))).all() for name in files if "npy" in name)


def numbered(folder, names):
    for number, name in enumerate(names):
        write_tar(folder / name, {f"k{number}": {"txt": b""}})
    return folder


@pytest.mark.parametrize(
    ("names", "causes"),
    [
        (["a-000.tar", "a-001.tar", "a-003.tar"], ["a-002 is missing"]),
        (["0.tar", "1.tar", "5.tar"], ["3 shards are missing: 2 to 4"]),
        (["a-000.tar", "a-001.tar.gz", "a-002.tar"], []),
        (["a-1.tar", "a-2.tar", "b-0.tar"], []),
        (["a-00-of-03.tar", "a-01-of-03.tar"], ["a-02-of-03 is missing"]),
        (["a-002.tar", "a-003.tar"], ["the numbering begins at a-002"]),
        (["train/00.tar", "train/01.tar", "test/00.tar", "test/02.tar"], ["01 is missing"]),
        (["crawl-20240101.tar", "crawl-20240301.tar"], []),
        (["from-0.tar", "from-1000.tar", "from-2000.tar"], []),
        (["a-000.tar", "a-001.tar.tmp"], ["it was not checked"]),
    ],
)
def test_numbering(tmp_path, names, causes):
    assert [finding.cause for finding in validate(numbered(tmp_path, names)).findings] == causes


def test_a_pattern_may_pass_over_shards_but_not_name_one_that_is_missing(tmp_path):
    numbered(tmp_path, ["a-0.tar", "a-1.tar", "a-2.tar", "a-4.tar"])
    assert validate(f"{tmp_path}/a-{{0,2}}.tar").findings == []
    assert codes(validate(f"{tmp_path}/a-{{0..4}}.tar").findings) == ["missing-shard"]
    assert codes(validate(f"{tmp_path}/a-*.tar").findings) == ["numbering-gap"]
