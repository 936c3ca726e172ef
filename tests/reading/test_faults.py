"""The reader on damaged shards and failing disks."""

import errno
import gzip
import os

import numpy as np
import pytest

from shardwright import DataError, Loader, open_dataset, validate
from shardwright.shards import content
from tests.support import codes
from tests.support.tars import keys_of, npy, numbered_shards, plain, watch_reads, write_tar


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(content, "RETRY_SECONDS", (0, 0, 0))


@pytest.mark.parametrize("compression", ["", "gz"])
def test_a_shard_cut_anywhere_is_an_error_even_when_skipping(compression, tmp_path):
    (shard,) = numbered_shards(tmp_path, [3], compression).iterdir()
    whole, data = plain(list(open_dataset(shard))), shard.read_bytes()
    end = len(data) if compression else 9 * 1024 + 1024
    for size in range(0, end, 7 if compression else 128):
        shard.write_bytes(data[:size])
        dataset, given = open_dataset(shard, on_error="skip"), []
        with pytest.raises(DataError, match=shard.name):
            given.extend(iter(dataset))
        assert plain(given) == whole[: len(given)]
        with pytest.raises(DataError, match=shard.name):
            len(dataset)


@pytest.mark.parametrize(
    ("harm", "code"), [(os.unlink, "missing-shard"), (lambda file: os.truncate(file, 10240), "cut-shard")]
)
def test_the_manifest_shows_harm_before_the_first_sample(harm, code, converted):
    harm(converted / "train/train-00002.tar")
    with pytest.raises(DataError, match="train-00002") as caught:
        open_dataset(converted)
    assert codes(caught.value.findings) == [code]
    assert len(open_dataset(converted, "test")) == 3


def test_a_flipped_bit_is_caught_and_can_be_skipped(converted):
    shard, everyone = converted / "train/train-00000.tar", open_dataset(converted, "train").keys()
    data = bytearray(shard.read_bytes())
    data[512 + 200] ^= 1
    shard.write_bytes(data)
    with pytest.raises(DataError, match=rf"{everyone[0]}.*train-00000\.tar: vertices\.npy"):
        list(open_dataset(converted))
    dataset = open_dataset(converted, "train", on_error="skip")
    assert keys_of(dataset) == everyone[1:]
    assert [(one.code, one.sample) for one in dataset.skipped] == [("member-changed", everyone[0])]


def test_the_caller_is_told_which_samples_were_skipped(tmp_path, caplog):
    files = [("a.cls", b"x"), ("b.cls", b"1"), ("c.json", b"{"), ("d.cls", b"1"), ("d.cls", b"1")]
    shard, told = write_tar(tmp_path / "a.tar", [*files, ("e.cls", b"0")]), []
    decode = [True, lambda sample: sample | {"inverse": 1 / sample["cls"]}]
    assert keys_of(open_dataset(shard, decode=decode, on_error=told.append)) == ["b"]
    assert [(one.sample, one.code, one.file) for one in told] == [
        ("a", "undecodable-member", str(shard)),
        ("c", "invalid-json", str(shard)),
        ("d", "duplicate-member", str(shard)),
        ("e", "decoder-failed", str(shard)),
    ]
    caplog.clear()
    with caplog.at_level("WARNING", "shardwright"):
        list(open_dataset(shard, decode=decode, on_error="skip"))
    assert caplog.messages == [f"skipped {finding}" for finding in told]
    with pytest.raises(ZeroDivisionError, match="for the sample e of"):
        open_dataset(shard, decode=decode)["e"]


@pytest.mark.parametrize("kind", ["manifest", "", "gz"])
def test_a_transient_error_is_retried_from_where_it_happened(kind, clean_converted, tmp_path, monkeypatch):
    folder = clean_converted if kind == "manifest" else numbered_shards(tmp_path, [4, 4], kind)
    with monkeypatch.context() as patch:
        undisturbed = watch_reads(patch)
        expected = list(map(plain, open_dataset(folder)))
    attempts = []

    def fail_two_of_three(*read):
        attempts.append(read)
        if len(attempts) % 3:
            raise OSError(errno.ESTALE, "Stale file handle")

    reads = watch_reads(monkeypatch, fail_two_of_three)
    assert list(map(plain, open_dataset(folder))) == expected
    assert reads == undisturbed
    assert len(attempts) == 3 * len(reads)


def test_a_lasting_error_names_the_shard(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    watch_reads(monkeypatch, fail)
    with pytest.raises(DataError, match=r"part-0\.tar: Input/output error"):
        list(open_dataset(numbered_shards(tmp_path, [1]), on_error="skip"))


def test_a_shard_may_be_touched_but_not_rewritten_under_an_index(tmp_path):
    shard = write_tar(tmp_path / "a.tar", {"a.cls": b"1", "b.cls": b"2"})
    dataset = open_dataset(shard)
    assert dataset[0]["cls"] == 1
    os.utime(shard, (1, 1))
    assert dataset[1]["cls"] == 2
    write_tar(shard, {"b.cls": b"2", "a.cls": b"1"})
    with pytest.raises(DataError, match="changed since it was indexed"):
        dataset[0]


@pytest.mark.parametrize(
    "error", [OSError(errno.EIO, "I/O"), PermissionError(), TimeoutError(), MemoryError()]
)
def test_a_decoder_that_meets_a_failing_machine_skips_nothing(tmp_path, error):
    def fail(sample):
        raise error

    dataset = open_dataset(numbered_shards(tmp_path, [2]), decode=fail, on_error="skip")
    for samples in (dataset, Loader(dataset, 2)):
        with pytest.raises(type(error)):
            next(iter(samples))
    assert dataset.skipped == []


def test_shards_that_a_rerun_has_replaced_are_not_skipped_sample_by_sample(convert, out):
    convert()
    dataset = open_dataset(out, on_error="skip")
    convert(seed=5)
    for use in (lambda: list(iter(dataset)), lambda: dataset.read(range(15)), dataset.table):
        with pytest.raises(DataError):
            use()
    assert dataset.skipped == []


def test_labels_of_a_rewritten_shard_never_go_with_the_old_positions(tmp_path):
    shard = write_tar(tmp_path / "a.tar", {"a.cls": b"1", "b.cls": b"2"})
    dataset = open_dataset(shard)
    assert dataset.keys() == ["a", "b"]
    write_tar(shard, {"b.cls": b"2", "a.cls": b"1"})
    with pytest.raises(DataError, match="changed"):
        dataset.table()


@pytest.mark.parametrize(
    "use", [lambda one: list(iter(one)), len, lambda one: one[0], lambda one: Loader(one, 1)]
)
def test_scattered_members_are_not_taken_for_samples(tmp_path, use):
    shard = write_tar(tmp_path / "a.tar", {"a.cls": b"1", "b.cls": b"2", "a.txt": b"", "b.txt": b""})
    with pytest.raises(DataError, match=r"a: .*a\.tar: txt: other samples lie between"):
        use(open_dataset(shard, on_error="skip"))


def test_gzipped_members_decode_as_in_webdataset(tmp_path):
    import webdataset

    files = {"a.json.gz": b'{"n": 1}', "a.x.npy.gz": npy(np.arange(3)), "a.txt.gz": "é".encode()}
    shard = write_tar(tmp_path / "a.tar", {name: gzip.compress(data) for name, data in files.items()})
    [theirs] = webdataset.WebDataset(str(shard), shardshuffle=False).decode()
    ours = open_dataset(shard, gunzip=True)[0]
    for name in ("json.gz", "x.npy.gz", "txt.gz"):
        np.testing.assert_equal(ours[name], theirs[name])
    assert open_dataset(shard, gunzip=True, decode=False)[0]["json.gz"] == files["a.json.gz"]
    assert gzip.decompress(open_dataset(shard)[0]["json.gz"]) == files["a.json.gz"]


@pytest.mark.parametrize(
    "data", [gzip.compress(b"[1]", mtime=0)[:-3], b"", b"[1]", gzip.compress(b"[1", mtime=0)]
)
def test_a_cut_gzipped_member_is_found(tmp_path, client, data):
    shard = write_tar(tmp_path / "a.tar", {"a.json.gz": data})
    assert [(one.sample, one.member) for one in validate(shard, cluster=client).errors] == [("a", "json.gz")]
    with pytest.raises(DataError, match=r"a\.tar: json\.gz"):
        open_dataset(shard, gunzip=True)[0]
