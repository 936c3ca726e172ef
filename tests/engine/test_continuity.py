"""A rerun or an append with a source that is no longer what made the dataset."""

import shutil

import pytest

import shardwright
from tests.support import codes, digests, meshes
from tests.support.sources import listed, relist


@pytest.mark.parametrize("part", ["obj", "pcd", "metadata.csv", "splits"])
def test_a_lost_part_does_not_strip_the_shards(convert, refusal, source, out, part):
    convert()
    before = digests(out)
    (source / part).rename(source.parent / "away")
    assert codes(refusal()) == codes(refusal(dry_run=True)) == ["part-lost"]
    assert digests(out) == before
    convert(overwrite=True)
    assert digests(out) != before
    assert {shard.action for shard in convert().shards} == {"keep"}


def test_a_ratio_may_take_the_place_of_lists(convert, source):
    convert()
    shutil.rmtree(source / "splits")
    assert convert(split_ratio="train=0.5,test=0.5").samples == 15


def test_a_batch_must_have_the_members_of_the_dataset(convert, refusal, source):
    (source / "pcd").rename(source.parent / "away")
    convert()
    (source.parent / "away").rename(source / "pcd")
    assert codes(refusal(append=True)) == ["unlike-members"]


@pytest.mark.parametrize(("column", "cell"), [("code", "007"), ("other", "3")])
def test_a_batch_with_other_labels_is_a_warning(convert, source, column, cell):
    def batch(ids, column, cell):
        relist(source, "train", ids)
        (source / "metadata.csv").write_text(f"id,{column}\n" + "".join(f"{name},{cell}\n" for name in ids))
        return set(codes(convert(append=True).warnings)) - {"unlisted-file"}

    ids = listed(source, "train")
    (source / "splits/full/test.txt").unlink()
    assert batch(ids[:4], "code", "3") == batch(ids[4:8], "code", "4") == set()
    assert batch(ids[8:], column, cell) == {"unlike-labels"}


@pytest.mark.parametrize("stray", ["extra.off", "desk/test/chair_0.off"])
@pytest.mark.parametrize("append", [False, True])
def test_one_file_does_not_rename_every_sample(tmp_path, out, client, stray, append):
    def add(path):
        (tmp_path / "tree" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / path).write_bytes(meshes.off())

    for number in range(3):
        add(f"chair/train/chair_{number}.off")
    shardwright.convert(tmp_path / "tree", out, points=8, cluster=client)
    add(stray)
    with pytest.raises(shardwright.DataError, match=stray) as caught:
        shardwright.convert(tmp_path / "tree", out, points=8, append=append, cluster=client)
    assert codes(caught.value.findings) == ["ids-changed"]
