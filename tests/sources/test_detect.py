import pytest

import shardwright
from shardwright.sources.detect import choose_source
from shardwright.sources.source import Listing
from shardwright.storage import locate


def detect(root):
    return choose_source(Listing(root)).name


def folder_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return locate(root)


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["obj/a.npz", "pcd/a.npy", "splits/train.txt"], "obj_pcd"),
        (["PCD/0/a.npy"], "obj_pcd"),
        (["obj/a.obj", "notes.txt"], "mesh_folder"),
        (["train/train-00000.tar", "README.txt"], "shards"),
        (["books/a.TXT", "._b.ply"], "text"),
    ],
)
def test_the_kind_of_source_follows_from_its_files(tmp_path, names, kind):
    assert detect(folder_of(tmp_path, *names)) == kind


def test_a_folder_of_something_else_is_a_finding(tmp_path):
    with pytest.raises(shardwright.DataError, match="no meshes"):
        detect(folder_of(tmp_path, "a.docx"))


@pytest.mark.parametrize(("name", "words"), [("typo", "does not exist"), ("a.txt", "is a file")])
def test_a_source_must_be_a_folder(tmp_path, name, words):
    with pytest.raises(shardwright.UsageError, match=words):
        detect(folder_of(tmp_path, "a.txt") / name)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tokenizer": "gpt2"}, "tokenizer= does not apply"),
        ({"splits": "x", "split_ratio": "train=1"}, "one of the two"),
        ({"encoding": "rot13"}, "not a text encoding"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(clean_source, tmp_path, options, words):
    with pytest.raises(shardwright.UsageError, match=words):
        shardwright.convert(clean_source, tmp_path / "out", **options)
