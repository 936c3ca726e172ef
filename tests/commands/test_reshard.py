import json
import os

import numpy as np
import pytest

import shardwright
from shardwright.shards import content
from tests.support import codes, digests, run, tar_members
from tests.support.mds import stored, write_texts
from tests.support.sources import all_files, expected, identities
from tests.support.tars import all_keys, flip_a_byte, keys, npy, write_tar


@pytest.mark.parametrize("fixture", ["clean_converted", "clean_shards"])
def test_another_size_gives_what_the_baseline_gives_at_that_size(
    reshard, request, clean_source, out, tmp_path, fixture
):
    path = request.getfixturevalue(fixture)
    reshard(path, out, samples_per_shard=5)
    assert digests(out) == expected(clean_source, tmp_path, 5)
    before = identities(out)
    assert {shard.action for shard in reshard(path, out, samples_per_shard=5).shards} == {"keep"}
    assert identities(out) == before


@pytest.mark.parametrize("fixture", ["clean_converted", "clean_shards"])
def test_with_no_option_shards_and_table_are_the_same(reshard, request, clean_converted, out, fixture):
    reshard(request.getfixturevalue(fixture), out)
    assert digests(out) == digests(clean_converted)
    ours, theirs = (shardwright.stats(path).set_index("id").sort_index() for path in (out, clean_converted))
    assert ours.equals(theirs)


def test_a_seed_shuffles_each_split(reshard, clean_converted, out):
    reshard(clean_converted, out, seed=3, samples_per_shard=99)
    before = all_keys(clean_converted)[3:]
    assert keys(out)["train-00000"] == [before[n] for n in np.random.default_rng(3).permutation(12)]
    assert tar_members(out) == tar_members(clean_converted)


@pytest.mark.parametrize("format", ["webdataset", "mds"])
def test_a_size_in_bytes_is_kept_to_and_handed_on(reshard, clean_converted, out, tmp_path, format):
    limit = max(path.stat().st_size for path in clean_converted.glob("*/*.tar")) * 2 // 3
    shards = reshard(clean_converted, out, shard_size=limit, format=format).shards
    assert limit / 2 < max((out / shard.path).stat().st_size for shard in shards) <= limit
    assert reshard(out, tmp_path / "again").shards == shards


def test_mds_settings_are_inherited_until_others_are_named(reshard, clean_converted, out, tmp_path):
    def settings(name, **options):
        reshard(out, tmp_path / name, **options)
        entry = json.loads((tmp_path / name / "train/index.json").read_text())["shards"][0]
        return entry["compression"], entry["hashes"], entry["samples"]

    reshard(clean_converted, out, format="mds", compression="zstd:5", hashes=["sha1"])
    assert settings("same") == ("zstd:5", ["sha1"], 4)
    assert settings("plain", compression="none", hashes=[]) == (None, [], 4)


def test_mds_from_tar_equals_mds_from_the_source(reshard, convert, clean_converted, out, tmp_path):
    convert(format="mds")
    reshard(clean_converted, tmp_path / "copy", format="mds")
    files = [path for path in all_files(out) if not path.startswith(".")]
    assert len(files) == 6
    assert all((out / path).read_bytes() == (tmp_path / "copy" / path).read_bytes() for path in files)


@pytest.mark.parametrize("options", [{"seed": 1, "samples_per_shard": 10}, {"samples_per_shard": 2}])
@pytest.mark.parametrize("format", ["tar.gz", "mds.zstd"])
def test_a_compressed_shard_is_not_inflated_for_each_output(
    reshard, out, tmp_path, monkeypatch, format, options
):
    groups = [[f"text {shard} {n}" for n in range(20)] for shard in range(2)]
    if format == "mds.zstd":
        write_texts(tmp_path / "in", groups, zstd=True)
    for number, texts in enumerate(groups if format == "tar.gz" else []):
        write_tar(tmp_path / f"in/{number}.tar.gz", {f"{text}.txt": text.encode() for text in texts})
    before, inflate, passes = stored(tmp_path / "in"), content.inflate, []
    monkeypatch.setattr(content, "inflate", lambda *arguments: passes.append(1) or inflate(*arguments))
    reshard(tmp_path / "in", out, format="webdataset", **options)
    assert len(passes) == 2 * len(groups)  # Once for the index, and once for the copy.
    assert sorted(stored(out)) == sorted(before)
    assert not (out / ".shardwright/tmp").exists()


@pytest.mark.parametrize("geometry", [True, False])
def test_damage_is_not_copied(subset, convert, refused, out, tmp_path, geometry):
    convert(geometry=geometry)
    victim = keys(out)["train-00001"][1]
    flip_a_byte(out / "train/train-00001.tar", f"{victim}.pcd.npy")
    [finding] = refused(subset, out, tmp_path / "copy", where="genus >= 0")
    assert (finding.code, finding.sample) == ("member-changed", victim)
    assert finding.file == str(out / "train/train-00001.tar")
    subset(out, tmp_path / "copy", where="genus >= 0", on_error="skip")
    assert all_keys(tmp_path / "copy") == [key for key in all_keys(out) if key != victim]


@pytest.mark.parametrize("fixture", ["converted", "shards"])
def test_a_cut_shard_is_never_a_shorter_copy(reshard, refused, request, out, fixture):
    path = request.getfixturevalue(fixture)
    os.truncate(path / "train/train-00001.tar", 20_000)
    assert codes(refused(reshard, path, out, on_error="skip")) == ["cut-shard"]
    assert not out.exists()


def test_unsound_arrays_are_copied_only_without_geometry(reshard, refused, out, tmp_path):
    members = {"a.pcd.npy": npy(np.full((4, 3), np.nan))}
    shard = write_tar(tmp_path / "in.tar", members)
    assert "--no-geometry" in refused(reshard, shard, out)[0].remedy
    reshard(shard, out, geometry=False)
    assert tar_members(out) == {("train", name): data for name, data in members.items()}


def test_a_repeated_key_is_refused_or_its_first_is_kept(reshard, refused, out, tmp_path):
    shard = write_tar(tmp_path / "in.tar", [("a.txt", b"1"), ("b.txt", b"2"), ("a.txt", b"3")])
    assert codes(refused(reshard, shard, out)) == ["ambiguous-sample"]
    reshard(shard, out, on_error="skip")
    assert tar_members(out) == {("train", "a.txt"): b"1", ("train", "b.txt"): b"2"}


def test_odd_names_come_through_as_they_are(reshard, out, tmp_path):
    names = ["./a.txt", "d.x/b.seg.txt", "caf\udce9.t\udce9", "é" * 90 + ".TXT", "a%2Eb.txt"]
    reshard(write_tar(tmp_path / "in.tar", dict.fromkeys(names, b"x")), out)
    assert [name for _, name in tar_members(out)] == names


def test_a_split_in_the_records_cannot_lead_out_of_the_output(reshard, refused, converted, out, tmp_path):
    manifest = converted / ".shardwright/manifest.json"
    manifest.write_text(manifest.read_text().replace('"split": "test"', '"split": "../test"'))
    assert "bad-split-name" in codes(refused(reshard, converted, out))
    assert not (tmp_path / "test").exists()


def test_the_sources_options_are_handed_on_so_that_append_holds_to_them(
    reshard, convert, source, out, tmp_path
):
    convert(points=16)
    reshard(out, tmp_path / "copy")
    with pytest.raises(shardwright.UsageError, match="points"):
        shardwright.convert(source, tmp_path / "copy", append=True)


def test_the_command(clean_converted, out):
    result = run("reshard", clean_converted, out, "--format", "MDS", "--shuffle", "--dashboard", "off")
    assert "15 samples, 4 shards" in result.stdout
    assert stored(out) != stored(clean_converted)
    assert sorted(stored(out)) == sorted(stored(clean_converted))
