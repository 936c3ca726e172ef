"""A row names its own sample, and not a namesake in another dataset or split."""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import shardwright
from tests.support import codes, run
from tests.support.shapes import lump, write_objs, write_shapes

TRAIN = {f"00{number}": lump(number, 1) for number in range(3)}
TEST = {"000": lump(2, 1), "001": lump(9, 1)}
ALL = {"train/000", "train/001", "train/002", "test/000", "test/001"}


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shapes(Path("training"), train=TRAIN)
    write_shapes(Path("benchmark"), train=TEST)
    write_shapes(Path("both"), train=TRAIN, test=TEST)


@pytest.fixture
def kept(client):
    def kept(path, command=shardwright.subset, warnings=(), **selection):
        shutil.rmtree("kept", ignore_errors=True)
        found = codes(command(path, "kept", **selection, cluster=client).warnings)
        assert [code for code in found if code.startswith(("unclear", "unknown"))] == list(warnings)
        return {f"{split}/{name}" for split, name in shardwright.stats("kept")[["split", "id"]].to_numpy()}

    return kept


def refused(command, path, **arguments):
    with pytest.raises(shardwright.DataError) as error:
        command(path, "refused", **arguments, workers=1)
    return codes(error.value.findings)


@pytest.mark.parametrize("file", ["groups.csv", "groups.parquet"])
def test_rows_of_the_other_dataset_are_ignored(kept, file, monkeypatch):
    run("duplicates", "training", "benchmark", "--output", file, "--workers", "1")
    assert kept("training", shardwright.convert, exclude=file) == {"train/000", "train/001"}
    assert kept("training", ids=file) == {"train/002"}
    assert kept("benchmark", exclude=file) == {"train/001"}
    for command, option in (
        ("subset", "exclude"),
        ("subset", "ids"),
        ("convert", "exclude"),
        ("reshard", "labels"),
    ):
        assert refused(
            getattr(shardwright, command), "benchmark" if option == "labels" else "both", **{option: file}
        ) == ["other-dataset"]
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert kept("../training", exclude=f"../{file}") == {"train/000", "train/001"}


def test_a_frame_means_what_its_file_does(kept, client):
    groups = shardwright.duplicates("training", "benchmark", cluster=client)
    groups.to_csv("groups.csv", sep=";")
    for table in groups, groups.set_index("id"), pa.table(groups), "groups.csv":
        assert kept("training", exclude=table) == {"train/000", "train/001"}
    theirs = groups[groups["dataset"] == "benchmark"]
    assert refused(shardwright.subset, "training", exclude=theirs) == ["other-dataset"]


def test_a_relative_path_is_not_taken_for_the_dataset_it_was_compared_with(monkeypatch, client):
    monkeypatch.chdir("training")
    groups = shardwright.duplicates(".", "../benchmark", cluster=client)
    monkeypatch.chdir("../benchmark")
    with pytest.raises(shardwright.DataError, match="its rows are about"):
        shardwright.subset(".", "../refused", exclude=groups, cluster=client)


def test_two_shards_of_one_folder_are_two_datasets(kept, client):
    first, second = sorted(write_shapes(Path("training"), train=TEST).rglob("*.tar"))
    groups = shardwright.duplicates(first, second, cluster=client)
    assert kept(first, exclude=groups) == {"train/000", "train/001"}


def test_a_source_takes_the_table_of_one_dataset_only(kept, client):
    write_objs(Path("meshes"), TRAIN)
    groups = shardwright.duplicates("training", "benchmark", cluster=client)
    groups.to_csv("two.csv", index=False)
    groups[groups["dataset"] == "training"].to_csv("one.csv", index=False)
    assert refused(shardwright.convert, "meshes", exclude="two.csv") == ["other-dataset"]
    assert kept("meshes", shardwright.convert, exclude="one.csv") == {"train/000", "train/001"}


@pytest.mark.parametrize(
    "text",
    [
        "test/000\n",
        "split,id\ntest,000\n",
        "id,key,split,shard\n000,000,test,x\n",
        "severity,code,sample,file,member\nerror,x,000,both/test/test-0000.tar,\n",
    ],
)
def test_a_row_is_for_its_own_split(kept, text):
    Path("list.csv").write_text(text)
    assert kept("both", exclude="list.csv") == ALL - {"test/000"}
    assert kept("both", ids="list.csv") == {"test/000"}


def test_an_unclear_row_is_never_excluded_by_a_guess(kept):
    moved = pd.DataFrame({"id": ["002"], "split": ["test"]})
    for rows, taken in (["000"], {"train/000", "test/000"}), (moved, {"train/002"}):
        assert refused(shardwright.subset, "both", exclude=rows) == ["unclear-split"]
        assert kept("both", ids=rows, warnings=["unclear-split"]) == taken


def test_a_label_called_dataset_does_not_hinder_ids(kept):
    Path("list.csv").write_text("id,dataset\n001,shapenet\n")
    assert kept("training", ids="list.csv") == {"train/001"}


def test_convert_takes_an_id_without_its_folders_where_that_is_clear(kept):
    for name in ("x/a", "x/b", "x/c", "x/d", "y/d"):
        Path("clouds", name).parent.mkdir(parents=True, exist_ok=True)
        Path("clouds", f"{name}.xyz").write_text("0 0 0\n1 2 3\n")
    Path("list.txt").write_text("a\nb.xyz\nd\n")
    left = kept("clouds", shardwright.convert, ["unknown-exclusion"], exclude="list.txt")
    assert left == {"train/x/c", "train/x/d", "train/y/d"}
