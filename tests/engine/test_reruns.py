import json
import os
import shutil
import tarfile

import pytest

import shardwright
from shardwright.engine import context as site
from shardwright.storage import LocalLocation
from tests.support import PER_SHARD, codes, digests
from tests.support.shards import tetrahedra, write_tar
from tests.support.sources import (
    all_files,
    change_cloud,
    cloud_file,
    expected,
    identities,
    listed,
    relabel,
    relist,
    spoil_cloud,
)


def written(result):
    return [shard.path for shard in result.shards if shard.action == "write"]


@pytest.mark.parametrize("options", [{}, {"shard_size": "100kB"}, {"geometry": False}])
def test_with_nothing_to_do_no_cluster_starts_and_no_file_changes(convert, out, monkeypatch, options):
    convert(**options)
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*.*") if path.is_file()}
    monkeypatch.setattr(site, "connect", lambda *_, **__: pytest.fail("a cluster was started"))
    assert {shard.action for shard in convert(**options).shards} == {"keep"}
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*.*") if path.is_file()} == before


@pytest.mark.parametrize(
    "edit", [change_cloud, lambda source, name: relabel(source, name, sample_code="[9]")]
)
def test_only_the_shard_of_a_changed_sample_is_rebuilt(convert, source, out, tmp_path, edit):
    convert()
    before = identities(out)
    edit(source, listed(source, "train")[5])
    result = convert()
    assert digests(out) == expected(source, tmp_path)
    assert [path for path, identity in identities(out).items() if identity != before[path]] == written(result)
    assert len(written(result)) == 1


def test_an_edit_that_puts_the_time_back_is_seen(convert, source, out, tmp_path):
    convert()
    name = listed(source, "test")[0]
    status = cloud_file(source, name).stat()
    change_cloud(source, name)
    os.utime(cloud_file(source, name), ns=(status.st_atime_ns, status.st_mtime_ns))
    convert()
    assert digests(out) == expected(source, tmp_path)


def test_a_touched_source_rewrites_nothing(convert, source, out):
    convert()
    before = identities(out)
    for file in source.glob("pcd/*/*"):
        file.touch()
    assert {shard.action for shard in convert().shards} == {"verify"}
    assert {shard.action for shard in convert().shards} == {"keep"}
    assert identities(out) == before


def flip_a_bit(file):
    status, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "damage",
    [flip_a_bit, os.unlink, lambda f: f.write_bytes(b""), lambda f: f.write_bytes(f.read_bytes() + b"\0")],
)
def test_a_damaged_shard_is_rebuilt(convert, out, clean_shards, damage):
    convert()
    damage(out / "train/train-00001.tar")
    assert written(convert()) == ["train/train-00001.tar"]
    assert digests(out) == digests(clean_shards)


@pytest.mark.parametrize("record", ["manifest.json", "samples.parquet"])
@pytest.mark.parametrize("damage", [os.unlink, lambda file: file.write_bytes(file.read_bytes()[:50])])
def test_lost_records_are_made_again_without_rewriting_a_shard(convert, out, record, damage):
    convert()
    before = identities(out)
    damage(out / ".shardwright" / record)
    convert()
    assert identities(out) == before
    assert shardwright.validate(out, quick=True).ok


def test_geometry_is_added_later_without_rewriting(convert, out):
    convert(geometry=False)
    before = identities(out)
    convert()
    assert identities(out) == before
    assert all(
        shard["measured"] for shard in json.loads((out / ".shardwright/manifest.json").read_text())["shards"]
    )


def test_stale_shards_go_and_other_files_stay(convert, source, out, tmp_path):
    convert(samples_per_shard=2)
    (out / "notes.txt").write_text("mine")
    (out / "train/extra.bin").write_text("mine")
    result = convert()
    assert digests(out) == expected(source, tmp_path)
    assert (out / "notes.txt").read_text() == (out / "train/extra.bin").read_text() == "mine"
    assert len(result.removed) == 4
    assert [(f.code, f.file) for f in result.warnings] == [("stray-file", "train/extra.bin")]


def test_dropped_samples_are_named_and_their_split_folder_goes(convert, source, out):
    convert()
    gone = sorted(listed(source, "test"))
    (source / "splits/full/test.txt").unlink()
    assert convert().dropped == gone == (out / ".shardwright/dropped.txt").read_text().split()
    assert not (out / "test").exists()


@pytest.mark.parametrize("how", ["unlisted", "unmounted", "spoilt"])
def test_dropping_most_samples_takes_overwrite(convert, refusal, source, out, clean_shards, how):
    convert()
    ids = listed(source, "train")
    relist(source, "train", ids[:2] if how == "unlisted" else ids)
    for name in ids[2:] if how != "unlisted" else ():
        cloud_file(source, name).unlink() if how == "unmounted" else spoil_cloud(source, name)
    assert "mass-drop" in codes(refusal(on_error="skip"))
    assert digests(out) == digests(clean_shards)
    assert shardwright.validate(out, quick=True).ok
    assert convert(on_error="skip", overwrite=True).samples == 5


def test_the_baselines_shards_are_verified_and_adopted(convert, out, clean_shards):
    shutil.copytree(clean_shards, out)
    (out / "train/train-00002.tar").unlink()
    before = identities(out)
    assert written(convert()) == ["train/train-00002.tar"]
    assert identities(out).items() >= before.items()
    assert digests(out) == digests(clean_shards)


def test_other_peoples_shards_are_replaced_only_with_overwrite(
    convert, refusal, source, out, clean_shards, tmp_path
):
    shutil.copytree(clean_shards, out)
    for _ in range(2):
        assert codes(refusal(seed=1)) == ["foreign-file"]
        assert digests(out) == digests(clean_shards)
    result = convert(samples_per_shard=2 * PER_SHARD, overwrite=True)
    theirs = {"train/train-00002.tar": digests(clean_shards)["train/train-00002.tar"]}
    assert digests(out) == expected(source, tmp_path, 2 * PER_SHARD) | theirs
    assert codes(result.warnings) == ["stray-file"]


def test_a_tar_saved_over_a_stale_shard_is_left_but_a_damaged_one_goes(convert, out):
    convert(samples_per_shard=2)
    *_, damaged, swapped, mine = sorted((out / "train").iterdir())
    shutil.copy(damaged, swapped)
    damaged.write_bytes(damaged.read_bytes()[:700])
    write_tar(mine, tetrahedra([1]))
    saved = mine.read_bytes()
    for _ in range(2):
        assert [(f.code, out / f.file) for f in convert().warnings] == [("stray-file", mine)]
        assert (mine.read_bytes(), damaged.exists(), swapped.exists()) == (saved, False, False)


def test_a_shard_that_someone_added_to_is_replaced_only_with_overwrite(convert, refusal, out, clean_shards):
    convert()
    with tarfile.open(out / "train/train-00001.tar", "a") as archive:
        archive.addfile(tarfile.TarInfo("mine.txt"))
    before = digests(out)
    for _ in range(2):
        (finding,) = refusal()
        assert (finding.code, "'mine'" in finding.cause, digests(out)) == ("foreign-file", True, before)
    convert(overwrite=True)
    assert digests(out) == digests(clean_shards)


def test_mds_shards_written_over_ours_are_replaced_only_with_overwrite(convert, refusal, source, out, client):
    convert(format="mds")
    theirs = out.with_name("theirs")
    shardwright.convert(source, theirs, format="mds", members="json", cluster=client)
    shutil.copytree(theirs / "test", out / "test", dirs_exist_ok=True)
    assert codes(refusal(format="mds")) == ["foreign-file"]
    assert (out / "test/shard.00000.mds").read_bytes() == (theirs / "test/shard.00000.mds").read_bytes()
    convert(format="mds", overwrite=True)
    assert shardwright.validate(out, cluster=client).ok


def test_a_manifest_cannot_make_us_delete_outside_the_dataset(convert, out, tmp_path):
    convert()
    (tmp_path / "precious").write_text("mine")
    manifest = out / ".shardwright/manifest.json"
    manifest.write_text(manifest.read_text().replace("test/test-00000.tar", "../precious"))
    convert()
    assert (tmp_path / "precious").exists()


def test_records_of_a_later_version_are_left_alone(convert, refusal, out):
    convert()
    manifest = out / ".shardwright/manifest.json"
    manifest.write_text(later := manifest.read_text().replace('"version": 2', '"version": 3'))
    assert codes(refusal(overwrite=True)) == ["newer-record"]
    assert manifest.read_text() == later


def test_too_little_space_is_found_before_writing(refusal, out, monkeypatch):
    monkeypatch.setattr(LocalLocation, "free_space", lambda _: 50_000)
    assert codes(refusal()) == ["no-space"]
    assert all_files(out) == [".shardwright/findings.csv"]
