"""What one command writes or gives goes into the next."""

import os
import threading

import pytest

import shardwright
from tests.support import run
from tests.support.tars import keys_of

TETRAHEDRON = "v 0 0 0\nv {} 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"
IDS = ["-rf/-rf", "chair/a", "chair/b", "lamp/b", "lamp/c.1"]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    for size, name in enumerate(IDS, 1):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.obj").write_text(TETRAHEDRON.format(size))
    return folder


@pytest.fixture(scope="module")
def dataset(tree, tmp_path_factory, client):
    out = tmp_path_factory.mktemp("dataset") / "out"
    shardwright.convert(tree, out, points=8, cluster=client)
    return out


def labels(path):
    return {one["json"]["id"]: one["json"] for one in shardwright.open_dataset(path, members="json")}


@pytest.mark.parametrize("to", ["obj", "ply"])
def test_extracted_meshes_convert_with_their_labels(dataset, extract, client, tmp_path, out, to):
    extract(dataset, tmp_path / "files", to=to)
    shardwright.convert(tmp_path / "files", out, points=8, cluster=client)
    before, after = (shardwright.stats(path).sort_values("max_x") for path in (dataset, out))
    assert list(after["label.category"]) == list(before["label.category"]) == [n.split("/")[0] for n in IDS]


@pytest.mark.parametrize("to", ["layout", "obj", "files"])
def test_extract_writes_nothing_into_a_folder_of_meshes(dataset, tree, extract, refused, to):
    before = sorted(tree.rglob("*"))
    assert [one.code for one in refused(extract, dataset, tree, to=to)] == ["out-is-source"]
    assert sorted(tree.rglob("*")) == before


def test_the_table_of_stats_goes_back_in_as_labels(dataset, reshard, tmp_path, out):
    table = tmp_path / "stats.csv"
    assert run("stats", dataset, "--output", table).exit_code == 0
    assert "'-rf/-rf" in table.read_text()
    assert "unused-row" not in {one.code for one in reshard(dataset, out, labels=table).warnings}
    assert {name: one["category"] for name, one in labels(out).items()} == {n: n.split("/")[0] for n in IDS}


def test_an_id_may_lack_its_folders_where_that_is_clear(dataset, subset, reshard, refused, tmp_path, out):
    subset(dataset, out, ids=["a", "c.1.obj"])
    assert sorted(labels(out)) == ["chair/a", "lamp/c.1"]
    assert [one.code for one in refused(subset, dataset, tmp_path / "two", ids=["b"])] == ["unknown-id"]
    (tmp_path / "new.csv").write_text("id,legs\na,4\n")
    reshard(dataset, tmp_path / "new", labels=tmp_path / "new.csv")
    assert labels(tmp_path / "new")["chair/a"]["legs"] == 4


def test_ids_come_through_a_pipe(dataset, subset, tmp_path, out):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["lamp/b\n"], daemon=True).start()
    subset(dataset, out, ids=pipe)
    assert list(labels(out)) == ["lamp/b"]


def test_an_open_dataset_stands_for_its_shards(clean_converted, subset, out):
    test = shardwright.open_dataset(clean_converted, "test")
    assert shardwright.stats(test).equals(shardwright.stats(clean_converted, split="test"))
    subset(test, out, take=3)
    assert sorted(keys_of(shardwright.open_dataset(out))) == sorted(test.keys())


def test_the_reader_takes_the_short_names_of_members(dataset):
    assert {*shardwright.open_dataset(dataset, members=["pcd"])[0]} == {"__key__", "__url__", "pcd.npy"}


def test_python_is_told_of_keywords_and_the_command_of_flags(dataset, subset, out):
    with pytest.raises(shardwright.UsageError, match=r"^stratify= says how take= chooses\. Add take=N\.$"):
        subset(dataset, out, stratify="category")
    assert "Add --take N." in run("subset", dataset, out, "--stratify", "category").output
    with pytest.raises(shardwright.DataError, match='With on_error="skip" this'):
        subset(dataset, out, ids=["none"])
