import io
import json
import logging
import os
import pickle
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import webdataset
import zstandard

import shardwright
from shardwright import DataError, UsageError, open_dataset
from shardwright.reading import reading
from tests.support import PER_SHARD, SAMPLES, codes, tar_members
from tests.support.tars import keys_of, members_touched, numbered_shards, plain, watch_reads, write_tar


@pytest.fixture(scope="module")
def expected(clean_shards):
    """By key, as tarfile, NumPy and json read them."""
    samples = {}
    for (_, name), data in tar_members(clean_shards).items():
        key, suffix = name.split(".", 1)
        value = json.loads(data) if suffix == "json" else np.load(io.BytesIO(data))
        samples.setdefault(key, {"__key__": key})[suffix] = plain(value)
    return samples


@pytest.fixture(scope="module", params=["manifest", "bare", "gz", "bz2", "xz", "zst", "mds", "mds.zstd"])
def stored(request, clean_source, clean_shards, clean_converted, client, tmp_path_factory):
    kind, out = request.param, tmp_path_factory.mktemp("stored")
    if kind in ("manifest", "bare"):
        return clean_converted if kind == "manifest" else clean_shards
    if kind.startswith("mds"):
        options = {"format": "mds", "compression": "zstd" if "zstd" in kind else None}
        shardwright.convert(clean_source, out, samples_per_shard=PER_SHARD, cluster=client, **options)
        if "zstd" in kind:
            shutil.rmtree(out / ".shardwright")
        return out
    for file in clean_shards.glob("*/*.tar"):
        target = out / f"{file.relative_to(clean_shards)}.{kind}"
        with tarfile.open(file) as archive:
            files = {one.name: archive.extractfile(one).read() for one in archive}
        write_tar(target, files, "" if kind == "zst" else kind)
        if kind == "zst":
            target.write_bytes(zstandard.compress(target.read_bytes()))
    return out


def test_every_way_of_storing_gives_the_same_samples(stored, expected):
    dataset = open_dataset(stored)
    in_order = [expected[key] for key in dataset.keys()]  # noqa: SIM118
    assert len(dataset) == SAMPLES
    assert sorted(dataset.keys()) == sorted(expected)
    assert plain(list(dataset)) == in_order
    assert [plain(dataset[position]) for position in reversed(range(SAMPLES))] == in_order[::-1]
    assert {key: plain(dataset[key]) for key in expected} == expected
    assert plain(dataset.read([7, 0, 7, -1])) == [in_order[position] for position in (7, 0, 7, -1)]
    assert plain(dataset[2:9:3]) == in_order[2:9:3]
    assert len(open_dataset(stored, "test")) == len(open_dataset(stored / "test")) == 3


def test_arrays_are_writable_and_safe_to_keep(stored, expected):
    with open_dataset(stored) as dataset:
        kept = list(dataset)
        for sample in (*dataset, dataset[0], *dataset.read([0, 1])):
            for name in ("vertices.npy", "faces.npy", "pcd.npy"):
                assert sample[name].flags.aligned
                sample[name][:] = 0
        assert plain(dataset[0]) == expected[dataset.keys()[0]]
    assert {sample["__key__"]: plain(sample) for sample in kept} == expected


def test_a_shard_reads_as_webdataset_reads_it(clean_converted):
    shard = str(clean_converted / "train/train-00001.tar")
    theirs = list(webdataset.WebDataset(shard, shardshuffle=False).decode())
    for sample in theirs:
        sample.pop("__local_path__", None)
    ours = list(open_dataset(shard))
    assert plain(ours) == plain(theirs)
    assert {sample["__url__"] for sample in ours} == {shard}


@pytest.mark.parametrize("records", [True, False])
def test_members_that_were_not_asked_for_are_not_read(records, clean_converted, clean_shards, monkeypatch):
    folder = clean_converted if records else clean_shards
    reads = watch_reads(monkeypatch)
    dataset = open_dataset(folder, members=["pcd.npy", "json"])
    for sample in (*dataset, dataset[3]):
        assert list(sample) == ["__key__", "__url__", "pcd.npy", "json"]
    assert {name.split(".", 1)[1] for name in members_touched(folder, reads)} == {"pcd.npy", "json"}


def test_the_table_answers_length_keys_and_labels(clean_converted, expected, monkeypatch):
    reads = watch_reads(monkeypatch)
    dataset = open_dataset(clean_converted, "train")
    assert (len(dataset), dataset.shard_starts) == (12, [0, 4, 8, 12])
    assert dataset.table()["label.genus"].to_pylist() == [
        expected[key]["json"]["genus"]
        for key in dataset.keys()  # noqa: SIM118
    ]
    assert reads == []


def test_an_index_is_built_once_and_again_when_a_shard_changes(tmp_path, monkeypatch):
    numbered_shards(tmp_path, [3, 2])
    assert len(open_dataset(tmp_path)) == 5
    reads = watch_reads(monkeypatch)
    assert len(open_dataset(tmp_path)) == 5
    assert reads == []
    write_tar(tmp_path / "part-1.tar", {"new.cls": b"9"})
    assert open_dataset(tmp_path).keys() == ["0", "1", "2", "new"]
    assert {shard for shard, *_ in reads} == {"part-1.tar"}
    assert sorted(os.listdir(tmp_path)) == ["part-0.tar", "part-1.tar"]


def test_a_damaged_or_unwritable_index_cache_costs_only_time(tmp_path, monkeypatch):
    data = numbered_shards(tmp_path / "data", [3])
    monkeypatch.setenv("SHARDWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    assert len(open_dataset(data)) == 3
    (entry,) = (tmp_path / "cache/index").iterdir()
    entry.write_bytes(entry.read_bytes()[:-40])
    assert open_dataset(data)["2"]["cls"] == 2
    monkeypatch.setenv("SHARDWRIGHT_CACHE_DIR", str(entry))
    assert open_dataset(data)["2"]["cls"] == 2


@pytest.mark.parametrize(
    ("path", "shards"),
    [
        (".", range(12)),
        ("part-3.tar", [3]),
        ("part-*.tar", range(12)),
        ("**/part-1?.tar", [10, 11]),
        ("part-{9..11}.tar", [9, 10, 11]),
        ("part-{4,2}.tar", [4, 2]),
        (["part-5.tar", "part-{0..1}.tar", "part-5.tar"], [5, 0, 1]),
    ],
)
def test_ways_to_name_shards(path, shards, tmp_path, monkeypatch):
    monkeypatch.chdir(numbered_shards(tmp_path, [1] * 12))
    (tmp_path / "README.md").write_text("notes")
    (tmp_path / "._part-0.tar").write_text("left by a Mac")
    assert [sample["cls"] for sample in open_dataset(path)] == list(shards)


def test_a_folder_whose_name_looks_like_a_pattern(tmp_path):
    assert len(open_dataset(numbered_shards(tmp_path / "run [1] {a,b}", [2]))) == 2


def test_the_same_name_in_two_folders(tmp_path):
    dataset = open_dataset([numbered_shards(tmp_path / name, [size]) for name, size in (("b", 2), ("a", 3))])
    assert dataset.keys() == keys_of(dataset) == ["0", "1", "0", "1", "2"]
    assert dataset["2"]["cls"] == 2
    with pytest.raises(UsageError, match=r"2 samples have the key '1', in b/part-0.tar, a/part-0.tar"):
        dataset["1"]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("nowhere", {}, "nowhere does not exist"),
        ("*.tgz", {}, "Nothing matches"),
        ([], {}, "empty"),
        (".", {"split": "val"}, "no split 'val'. It has: t"),
        (".", {"members": ["pdc"]}, "selects nothing. The samples have: vertices.npy"),
        (".", {"members": 3}, "members= takes"),
        (".", {"decode": "pil"}, "decode= takes"),
        (".", {"on_error": "ignore"}, "on_error= takes"),
        (".", {"cache_dir": "cache"}, "needs a bound"),
        (".", {"cache_size": "much"}, "not a size"),
        ("x-{0..9999}-{0..9999}.tar", {}, "more than 1,000,000 names"),
    ],
)
def test_wrong_calls(path, options, message, clean_converted, monkeypatch):
    monkeypatch.chdir(clean_converted)
    with pytest.raises(UsageError, match=message):
        open_dataset(path, **options)


def test_a_gap_in_a_brace_pattern_is_an_error(tmp_path):
    with pytest.raises(DataError, match=r"part-2\.tar") as caught:
        open_dataset(f"{numbered_shards(tmp_path, [1, 1])}/part-{{0..2}}.tar")
    assert codes(caught.value.findings) == ["missing-shard"]


def test_unknown_keys_and_positions(tmp_path):
    dataset = open_dataset(write_tar(tmp_path / "a.tar", {"./a.cls": b"1", "v1%2E2.cls": b"2"}))
    assert (dataset["a"]["cls"], dataset["v1.2"]["cls"], dataset[np.int64(-1)]["cls"]) == (1, 2, 2)
    assert "a" in dataset
    assert "b" not in dataset
    with pytest.raises(KeyError):
        dataset["b"]
    with pytest.raises(IndexError, match="no position 2 among 2 samples"):
        dataset[2]


def test_threads_and_pickles_share_a_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_OPEN_SHARDS", 2)
    dataset = open_dataset(numbered_shards(tmp_path, [5] * 6, "gz"))
    positions = np.random.default_rng(0).integers(30, size=300).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert [sample["cls"] for sample in pool.map(dataset.__getitem__, positions)] == positions
    assert pickle.loads(pickle.dumps(dataset))["17"]["cls"] == 17


def test_no_file_stays_open(tmp_path):
    def open_shards():
        return [file.path for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path))]

    dataset = open_dataset(numbered_shards(tmp_path, [1] * 70))
    assert max(len(open_shards()) for _ in dataset) == 1
    dataset.read(range(70))
    assert len(open_shards()) == 64
    dataset.close()
    assert open_shards() == []


def test_opening_and_finishing_a_shard_is_logged(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "shardwright"):
        list(open_dataset(numbered_shards(tmp_path, [2])))
    shard = tmp_path / "part-0.tar"
    assert caplog.messages == [f"opening {shard}", f"finished {shard}: 2 samples"]


def test_a_misspelt_member_among_others_gets_a_warning(clean_converted, caplog):
    open_dataset(clean_converted, members=["json", "pdc"])
    assert "'pdc' selects nothing. The samples have: vertices.npy" in caplog.text


def test_renaming_agrees_with_and_without_a_manifest(clean_converted, clean_shards):
    def rename(name):
        return name.replace(".pcd", "-cloud") if name[1] < "8" else name

    options = {"split": "train", "rename": rename, "files": lambda name: "faces" not in name}
    recorded, scanned = open_dataset(clean_converted, **options), open_dataset(clean_shards, **options)
    assert len(recorded) > 12
    assert plain(list(recorded)) == plain(recorded[:]) == plain(list(scanned))
    assert recorded.table()["key"].to_pylist() == recorded.keys()


def test_an_mds_index_spares_scanning_the_other_shards(clean_source, client, tmp_path, monkeypatch):
    shardwright.convert(clean_source, tmp_path, samples_per_shard=PER_SHARD, cluster=client, format="mds")
    recorded = plain(open_dataset(tmp_path, "train")[:])
    shutil.rmtree(tmp_path / ".shardwright")
    reads = watch_reads(monkeypatch)
    dataset = open_dataset(tmp_path, "train")
    assert (len(dataset), reads) == (12, [])
    assert plain(dataset[5]) == recorded[5]
    assert {shard for shard, *_ in reads} == {"shard.00001.mds"}
    assert plain(dataset[:]) == recorded


def test_large_samples_that_are_read_in_threads_keep_their_order(tmp_path):
    sizes = [600_000, 600_001, 5, 600_002, 600_003, 600_004, 6]
    dataset = open_dataset(
        write_tar(tmp_path / "a.tar", {f"k{n}.bin": bytes([n]) * size for n, size in enumerate(sizes)})
    )
    assert [one["bin"] for one in dataset[:]] == [bytes([n]) * size for n, size in enumerate(sizes)]
