import json
import os
import shutil
import subprocess
import sys

import pytest

import shardwright
from shardwright import DataError, UsageError, merge_shard_groups
from shardwright.commands.merge_mds_groups import MergedGroups
from shardwright.engine.lease import Lease
from shardwright.storage import locate
from tests.support import codes
from tests.support.mds import edit_index, write_texts

TEXTS = list("abcdefg")

# Forks a merge for each step, and kills it just before that change to the file system.
KILL_AT_EACH_STEP = """
import itertools, os, shutil, signal, sys
from shardwright import merge_shard_groups

for step in itertools.count():
    root = shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{step}")
    if not (child := os.fork()):
        changes = itertools.count()
        def hook(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(changes) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        merge_shard_groups(root)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    write_texts(root / "0", ["ab", "c"])
    write_texts(root / "1", [])
    write_texts(root / "10", ["de"], zstd=True)
    write_texts(root / "2", ["f", "g"], zstd=True, keep_raw=True)
    return root


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def texts(root):
    return [sample["text"] for sample in shardwright.open_dataset(root)]


def test_groups_become_one_dataset(root):
    before = tree(root)
    assert merge_shard_groups(root) == MergedGroups(shards=5, samples=7, groups=4, left=())
    after = tree(root)
    index = json.loads(after.pop("index.json"))
    assert after == {
        "shard.00000.mds": before["0/shard.00000.mds"],
        "shard.00001.mds": before["0/shard.00001.mds"],
        "shard.00002.mds.zstd": before["10/shard.00000.mds.zstd"],
        "shard.00003.mds": before["2/shard.00000.mds"],
        "shard.00003.mds.zstd": before["2/shard.00000.mds.zstd"],
        "shard.00004.mds": before["2/shard.00001.mds"],
        "shard.00004.mds.zstd": before["2/shard.00001.mds.zstd"],
    }
    third = index["shards"][2]
    names = third["raw_data"]["basename"], third["zip_data"]["basename"]
    assert (index["version"], names) == (2, ("shard.00002.mds", "shard.00002.mds.zstd"))
    assert texts(root) == TEXTS


def test_a_second_call_changes_nothing(root):
    merge_shard_groups(root)
    merged = tree(root)
    assert merge_shard_groups(root) == MergedGroups(shards=5, samples=7, groups=0, left=())
    assert tree(root) == merged


def test_stray_files_stay_where_they_are(root):
    strays = ["0/log.txt", "2/shard.00009.mds", "logs/0.out", "notes.txt"]
    (root / "logs").mkdir()
    for name in strays:
        (root / name).write_text(name)
    for _ in range(2):
        assert merge_shard_groups(root).left == tuple(strays[:3])
        assert [(root / name).read_text() for name in strays] == strays


def test_groups_that_are_all_empty_give_an_empty_index(tmp_path):
    write_texts(tmp_path / "0", [])
    assert merge_shard_groups(tmp_path).shards == 0
    assert tree(tmp_path) == {"index.json": b'{"shards": [], "version": 2}'}


def test_a_group_may_keep_its_shards_in_folders_of_its_own(root):
    (root / "0/a/b").mkdir(parents=True)
    (root / "0/shard.00001.mds").rename(root / "0/a/b/x.mds")
    edit_index(root / "0", lambda shards: shards[1]["raw_data"].update(basename="a/b/x.mds"))
    assert merge_shard_groups(root).left == ()
    assert texts(root) == TEXTS


@pytest.mark.parametrize("names", [["train", "test"], ["Train"], ["train_0", "val_0"], ["0", "test-ood"]])
def test_splits_are_refused(tmp_path, names):
    for name in names:
        write_texts(tmp_path / name, ["a"])
    before = tree(tmp_path)
    with pytest.raises(UsageError, match="holds splits"):
        merge_shard_groups(tmp_path)
    assert tree(tmp_path) == before


def test_the_numbered_groups_of_one_split_are_merged(tmp_path):
    for name in ("train_0", "train_1"):
        write_texts(tmp_path / name, ["a"])
    assert merge_shard_groups(tmp_path).groups == 2


def test_a_converted_dataset_is_refused_whatever_its_splits_are_called(clean_source, tmp_path, client):
    shardwright.convert(clean_source, tmp_path, format="mds", split_ratio="a=0.5,b=0.5", cluster=client)
    with pytest.raises(UsageError, match="its splits"):
        merge_shard_groups(tmp_path)


def link_group(root):
    (root / "2").rename(root.parent / "elsewhere")
    (root / "2").symlink_to("../elsewhere")


def escape(shards):
    shards[0]["raw_data"]["basename"] = "../0/shard.00000.mds"


FAULTS = {
    "a missing shard": ("missing-shard", lambda root: (root / "10/shard.00000.mds.zstd").unlink()),
    "a cut shard": ("cut-shard", lambda root: (root / "2/shard.00001.mds").write_bytes(b"x")),
    "an unfinished group": ("damaged-index", lambda root: (root / "2/index.json").unlink()),
    "a cut index": ("damaged-index", lambda root: (root / "2/index.json").write_text('{"shards": [')),
    "a path out of the group": ("damaged-index", lambda root: edit_index(root / "2", escape)),
    "a shard listed twice": ("damaged-index", lambda root: edit_index(root / "2", lambda s: s.append(s[0]))),
    "other columns": ("cannot-merge", lambda root: write_texts(root / "3", ["h"], column="body")),
    "a name that is taken": ("cannot-merge", lambda root: (root / "shard.00002.mds").touch()),
    "an index of other shards": ("cannot-merge", lambda root: write_texts(root, [])),
    "another tool's index": ("cannot-merge", lambda root: (root / "index.json").write_text("{}")),
    "shards one folder down": ("cannot-merge", lambda root: write_texts(root / "3/train", ["h"])),
    "a linked group": ("cannot-merge", link_group),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_nothing_moves_unless_all_can(root, fault):
    code, spoil = FAULTS[fault]
    spoil(root)
    before = tree(root.parent)
    with pytest.raises(DataError) as caught:
        merge_shard_groups(root)
    assert codes(caught.value.findings) == [code]
    assert tree(root.parent) == before


def test_a_folder_without_groups_is_refused(tmp_path):
    with pytest.raises(DataError, match="no subfolder is an MDS dataset"):
        merge_shard_groups(tmp_path)
    with pytest.raises(UsageError, match="not a folder"):
        merge_shard_groups(tmp_path / "typo")


def test_a_folder_in_use_is_refused(root):
    with Lease(locate(root)), pytest.raises(DataError, match="in use"):
        merge_shard_groups(root)


def test_a_merge_that_is_killed_at_any_step_is_finished_by_the_next(root, tmp_path):
    subprocess.run([sys.executable, "-c", KILL_AT_EACH_STEP, root, tmp_path / "killed"], check=True)
    merge_shard_groups(root)
    unfinished = 0
    for killed in (tmp_path / "killed").iterdir():
        if (killed / ".shardwright/merge.json").exists():
            unfinished += 1
            assert "unfinished" in codes(shardwright.validate(killed, quick=True).findings)
        else:
            assert sorted(texts(killed)) == TEXTS
        merge_shard_groups(killed)
        assert tree(killed) == tree(root)
    assert unfinished > 15


@pytest.fixture
def broken_off(root, monkeypatch):
    def refuse(*_):
        raise OSError("the disk is gone")

    with monkeypatch.context() as patch:
        patch.setattr(Lease, "confirm", refuse)
        with pytest.raises(DataError, match="the disk is gone"):
            merge_shard_groups(root)
    return root


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("cannot-merge", lambda root: write_texts(root / "0", ["ab", "c", "h"])),
        ("cannot-merge", lambda root: write_texts(root / "3", ["h"])),
        ("missing-shard", lambda root: (root / "shard.00001.mds").unlink()),
        ("damaged-record", lambda root: (root / ".shardwright/merge.json").write_text("[]")),
    ],
)
def test_a_change_after_a_merge_was_broken_off_is_noticed(broken_off, code, spoil):
    spoil(broken_off)
    with pytest.raises(DataError) as caught:
        merge_shard_groups(broken_off)
    assert codes(caught.value.findings) == [code]


@pytest.mark.slow
def test_a_hundred_thousand_shards_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    root, count = tmp_path / "root", 50_001
    for group in range(2):
        write_texts(root / str(group), [[str(group * count + number)] for number in range(count)])
    assert merge_shard_groups(root).shards == 2 * count
    names = [
        entry["raw_data"]["basename"] for entry in json.loads((root / "index.json").read_text())["shards"]
    ]
    assert names[99_999:] == ["shard.99999.mds", "shard.100000.mds", "shard.100001.mds"]
    assert all((root / name).read_bytes().endswith(b"\0%d" % number) for number, name in enumerate(names))
    shutil.rmtree(root)


@pytest.mark.slow
def test_groups_are_merged_in_an_object_store(root, s3, tmp_path):
    assert merge_shard_groups(s3.upload(root, "groups")) == merge_shard_groups(root)
    assert tree(s3.download("groups", tmp_path / "fetched")) == tree(root)


@pytest.mark.parametrize("names", [("trainset", "testset"), ("trainval", "holdout"), ("seen", "unseen")])
def test_splits_under_other_names_are_not_mixed(tmp_path, names):
    for name in names:
        write_texts(tmp_path / name, [[name]])
    with pytest.raises(UsageError, match="holds splits"):
        merge_shard_groups(tmp_path)
