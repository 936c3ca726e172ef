import json
import shutil

import pytest

import shardwright
from benchmarks.baseline import write_all
from tests.support import PER_SHARD, codes, tar_members
from tests.support.mds import stored
from tests.support.sources import change_cloud, identities, listed, relist
from tests.support.tars import keys


@pytest.fixture
def ids(source):
    """All of train. The source starts with the first six."""
    everything = listed(source, "train")
    relist(source, "train", everything[:6])
    return everything


@pytest.mark.parametrize("first", ["ours", "records lost", "the baseline's"])
def test_old_shards_stay_and_reruns_keep_the_arrangement(convert, source, out, ids, clean_shards, first):
    write_all(source, out, PER_SHARD) if first == "the baseline's" else convert()
    if first == "records lost":
        shutil.rmtree(out / ".shardwright")
    before = identities(out)
    relist(source, "train", sorted(ids))
    result = convert(append=True)
    assert [shard.samples for shard in result.splits["train"]] == [4, 2, 4, 2]
    assert identities(out).items() >= before.items()
    assert tar_members(out) == tar_members(clean_shards)
    appended = identities(out)
    for options in ({}, {"append": True}):
        assert {shard.action for shard in convert(**options).shards} == {"keep"}
    assert identities(out) == appended


def test_the_source_may_hold_only_the_new_samples(convert, source, out, ids, clean_shards):
    convert()
    relist(source, "train", ids[6:])
    (source / "splits/full/test.txt").unlink()
    assert convert(append=True).dropped == []
    assert tar_members(out) == tar_members(clean_shards)


def test_a_changed_old_sample_waits_for_a_run_without_append(convert, source, out, ids):
    convert()
    before = identities(out)
    relist(source, "train", ids)
    change_cloud(source, ids[0])
    assert codes(convert(append=True).warnings) == ["old-shard-kept"]
    assert identities(out).items() >= before.items()
    assert [shard.action for shard in convert().shards].count("write") == 1


def test_a_lost_old_shard_is_not_passed_over(convert, refusal, source, out, ids):
    convert()
    (out / "train/train-00000.tar").unlink()
    relist(source, "train", ids[6:])
    assert "cannot-append" in codes(refusal(append=True))


def test_another_seed_arranges_everything_anew(convert, source, ids):
    convert()
    relist(source, "train", ids)
    convert(append=True)
    assert [shard.samples for shard in convert(seed=1).splits["train"]] == [4, 4, 4]


def test_appended_samples_must_look_like_the_old(convert, ids):
    convert()
    with pytest.raises(shardwright.UsageError, match="members"):
        convert(append=True, members=["json"])


def test_a_new_source_that_reuses_an_old_id_is_told_of(convert, source, out, ids):
    convert()
    before = tar_members(out)
    same, other, *_ = keys(out)["train-00000"]
    relist(source, "train", [same, other, *ids[6:]])
    change_cloud(source, other)
    result = convert(append=True)
    assert [(one.code, one.sample) for one in result.warnings if one.code != "unlisted-file"] == [
        ("not-appended", other)
    ]
    assert tar_members(out).items() >= before.items()
    assert len(result.splits["train"]) == 4


def test_an_old_sample_does_not_leak_into_another_split(convert, source, out, ids):
    convert()
    relist(source, "train", ids[1:])
    relist(source, "test", [*listed(source, "test"), ids[0]])
    assert [(one.code, one.sample) for one in convert(append=True).warnings] == [("not-appended", ids[0])]
    assert {split for split, name in tar_members(out) if name.startswith(ids[0])} == {"train"}


def test_mds_is_appended_to_and_its_index_grows(convert, source, out, ids, clean_shards):
    convert(format="mds", compression="zstd")
    old = {path: path.stat().st_ino for path in out.glob("*/*.zstd")}
    relist(source, "train", ids)
    convert(format="mds", compression="zstd", append=True)
    assert {path: path.stat().st_ino for path in old} == old
    index = json.loads((out / "train/index.json").read_text())
    assert [shard["samples"] for shard in index["shards"]] == [4, 2, 4, 2]
    assert dict(stored(out)) == dict(stored(clean_shards))


def test_samples_that_grow_after_an_append_still_keep_to_the_shard_size(convert, source, out, ids):
    limit = {"samples_per_shard": None, "shard_size": 80_000}
    convert(**limit)
    relist(source, "train", ids)
    convert(append=True, **limit)
    for name in ids:
        change_cloud(source, name, lambda points: points.repeat(25, axis=0))
    assert convert(**limit).samples == 15
    assert max(file.stat().st_size for file in out.glob("*/*.tar")) <= 80_000
    assert {shard.action for shard in convert(**limit).shards} == {"keep"}
