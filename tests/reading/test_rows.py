"""`Loader(rows=)`: some rows of a large array, without reading the rest."""

import gzip
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright import DataError, Loader, UsageError, open_dataset, write_dataset
from shardwright.reading.loader.rows import RUNS, _runs
from tests.support.tars import npy, plain, watch_reads, write_tar

ROWS = 40_000


def sample(number):
    """Each row tells its own number and its sample's."""
    points = np.column_stack([np.arange(ROWS), np.full(ROWS, number), np.zeros(ROWS)]).astype("f4")
    return {"pcd.npy": points, "segment.npy": np.arange(ROWS, dtype="u2"), "cls": number}


@pytest.fixture(scope="module", params=["webdataset", "mds"])
def folder(request, tmp_path_factory, client):
    out = tmp_path_factory.mktemp("rows") / "out"
    write_dataset(map(sample, range(4)), out, format=request.param, cluster=client)
    return out


def drawn(dataset, batch_size=2, **options):
    loader = Loader(dataset, batch_size, rows={"pcd": 1000}, collate=list, **options)
    return [one for batch in loader for one in batch]


def test_only_the_drawn_rows_are_read_and_attributes_go_with_them(folder, monkeypatch):
    dataset, reads = open_dataset(folder), watch_reads(monkeypatch)
    samples = drawn(dataset)
    for one in samples:
        rows = one["segment.npy"]
        assert len(set(rows)) == 1000
        assert np.array_equal(one["pcd.npy"], sample(one["cls"])["pcd.npy"][rows])
        assert np.bincount(rows // (ROWS // 4)).tolist() == [250] * 4
    assert len({one["segment.npy"].tobytes() for one in samples}) == 4
    # The labels are small, and so are read whole.
    assert sum(size for *_, size in reads) < 4 * (2 * ROWS + 20_000)


def test_the_rows_follow_from_the_seed_the_epoch_and_the_global_batch(folder):
    dataset = open_dataset(folder)
    whole, halves = drawn(dataset, 4), [drawn(dataset, rank=rank, world_size=2) for rank in (0, 1)]
    assert plain(whole) == plain(halves[0] + halves[1])
    loader = Loader(dataset, 4, shuffle=False, rows={"segment.npy": 10})
    (first,), (second,) = list(loader), list(loader)
    assert first["pcd.npy"].shape == (4, 10, 3)
    assert not np.array_equal(first["pcd.npy"], second["pcd.npy"])


def test_a_shard_that_must_be_read_whole_gives_the_same_rows(tmp_path):
    points = sample(0)["pcd.npy"]
    shard = write_tar(tmp_path / "plain.tar", {"a.pcd.npy": npy(points)})
    (tmp_path / "packed.tar.gz").write_bytes(gzip.compress(shard.read_bytes(), 1))
    write_tar(tmp_path / "columns.tar", {"a.pcd.npy": npy(np.asfortranarray(points.astype(">f4")))})
    first, *others = (drawn(open_dataset(file), 1)[0]["pcd.npy"] for file in tmp_path.iterdir())
    assert [np.array_equal(first, other) for other in others] == [True, True]


def test_a_touched_shard_is_checked_and_a_rewritten_one_refused(folder, tmp_path):
    dataset = open_dataset(shutil.copytree(folder, tmp_path / "copy"), members="pcd.npy")
    before, shard = drawn(dataset), dataset.shards[0].location.address
    os.utime(shard, (1, 1))
    assert plain(drawn(dataset)) == plain(before)
    with open(shard, "r+b") as file:
        file.seek(100_000)
        file.write(b"other bytes")
    with pytest.raises(DataError, match="changed"):
        drawn(dataset)


def test_attributes_of_another_length_are_a_fault_of_their_sample(tmp_path):
    lengths = {"a": 9, "b": 9, "c": 8}
    files = {f"{key}.pcd.npy": npy(np.zeros((9, 3))) for key in lengths}
    files |= {f"{key}.label.npy": npy(np.arange(count)) for key, count in lengths.items()}
    dataset = open_dataset(write_tar(tmp_path / "a.tar", dict(sorted(files.items()))), on_error="skip")
    assert [len(one["label.npy"]) for one in drawn(dataset, 3)] == [9, 9, 9]
    assert [(one.sample, one.code) for one in dataset.skipped] == [("c", "row-mismatch")]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["pcd"], "takes a count for each member"),
        ({"sdf": 5}, "no member 'sdf'"),
        ({"json": 5}, "takes .npy members"),
        ({"pcd": 0}, "at least 1"),
        ({"vertices": 5}, "faces.npy numbers the rows"),
    ],
)
def test_wrong_calls(clean_converted, rows, words):
    with pytest.raises(UsageError, match=words):
        Loader(open_dataset(clean_converted), 2, rows=rows)


@given(st.integers(0, 300), st.integers(1, 300), st.floats(0, 1, exclude_max=True))
def test_runs_give_distinct_rows(length, count, shift):
    rows = [row for run in _runs(length, count, [shift] * RUNS) for row in range(*run)]
    assert len(rows) == len({*rows} & {*range(length)}) == min(count, length)


def test_no_row_is_favoured():
    runs = (run for shift in range(10) for run in _runs(640, 128, [(shift + 0.25) / 10] * RUNS))
    assert set(np.bincount([row for run in runs for row in range(*run)])) == {2}
