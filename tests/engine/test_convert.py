import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import xxhash

import shardwright
from tests.support import PER_SHARD, codes, digests, tar_members
from tests.support.known_meshes import assert_known_topology, known_meshes
from tests.support.sources import all_files, change_cloud, expected, listed, mesh_file


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_the_bytes_are_the_baselines_for_any_number_of_workers(convert, out, clean_shards, workers):
    convert(cluster=None, workers=workers)
    assert digests(out) == digests(clean_shards)


@pytest.mark.parametrize(("per_shard", "seed", "geometry"), [(None, 0, True), (1, 0, False), (5, 7, True)])
def test_the_bytes_are_the_baselines_for_other_options(
    convert, source, out, tmp_path, per_shard, seed, geometry
):
    convert(samples_per_shard=per_shard, seed=seed, geometry=geometry)
    assert digests(out) == expected(source, tmp_path, per_shard or 600, seed)


def test_the_bytes_are_the_reference_scripts(source, client, shared, tmp_path):
    theirs = shutil.copytree(source, tmp_path / "theirs")
    script = shutil.copytree(shared / "reference", theirs / "scripts") / "donut_to_webdataset.py"
    subprocess.run([sys.executable, script], check=True, capture_output=True)
    shardwright.convert(source, cluster=client)
    assert digests(source) == digests(theirs) != {}


def test_only_shards_and_records_are_left(clean_converted, clean_shards):
    records = [".shardwright/manifest.json", ".shardwright/samples.parquet", ".shardwright/settings.toml"]
    assert all_files(clean_converted) == [".huggingface.yaml", *records, *all_files(clean_shards)]


def test_the_records_lead_to_every_member_and_hold_no_absolute_path(clean_converted):
    text = (clean_converted / ".shardwright/manifest.json").read_text()
    assert str(clean_converted.parents[1]) not in text
    for shard in json.loads(text)["shards"]:
        data = (clean_converted / shard["path"]).read_bytes()
        assert (shard["size"], shard["xxh3"]) == (len(data), xxhash.xxh3_64_hexdigest(data))
    found = {}
    for row in pq.read_table(clean_converted / ".shardwright/samples.parquet").to_pylist():
        for member in row["members"]:
            data = (clean_converted / row["shard"]).read_bytes()[member["offset"] :][: member["size"]]
            assert member["xxh3"] == xxhash.xxh3_64_intdigest(data)
            found[row["split"], f"{row['key']}.{member['suffix']}"] = data
        assert (row["genus"], row["components"]) == (row["label.genus"], row["label.components"])
    assert found == tar_members(clean_converted)


@pytest.mark.parametrize("limit", [1, 61_440, 61_439, 100_000])
def test_shards_are_as_full_as_the_size_allows(convert, out, clean_shards, limit):
    result = convert(samples_per_shard=None, shard_size=limit)
    assert list(tar_members(out).items()) == list(tar_members(clean_shards).items())
    table = pq.read_table(out / ".shardwright/samples.parquet").to_pylist()
    ends = {}
    for row in table:
        end = row["members"][-1]["offset"] + row["members"][-1]["size"]
        ends.setdefault(row["shard"], []).append(end + -end % 512)
    for shards in result.splits.values():
        assert all((out / s.path).stat().st_size <= limit or s.samples == 1 for s in shards)
        for shard, following in zip(shards, shards[1:], strict=False):  # noqa: RUF007
            with_one_more = ends[shard.path][-1] + ends[following.path][0] + 1024
            assert with_one_more + -with_one_more % 10240 > limit


def test_a_dry_run_gives_the_true_sizes_and_writes_nothing(convert, out, clean_shards):
    plan = convert(dry_run=True)
    assert not out.exists()
    assert {s.path: s.size for s in plan.shards} == {
        p: (clean_shards / p).stat().st_size for p in digests(clean_shards)
    }


def test_members_can_be_chosen(convert, out, clean_shards):
    convert(members=["json", "pcd"])
    wanted = {
        key: data for key, data in tar_members(clean_shards).items() if key[1].endswith(("pcd.npy", "json"))
    }
    assert list(tar_members(out).items()) == list(wanted.items())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"samples_per_shard": 0}, "samples_per_shard="),
        ({"shard_size": "big"}, "500MB"),
        ({"seed": -1}, "seed="),
        ({"on_error": "ignore"}, "fail or skip"),
        ({"members": ["cloud"]}, "pcd.npy"),
        ({"compression": "zstd"}, 'format="mds"'),
        ({"normals": True}, "normals=True does not apply"),
        ({"append": True, "overwrite": True}, "one of the two"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(convert, out, options, words):
    with pytest.raises(shardwright.UsageError, match=words):
        convert(**options)
    assert not out.exists()


def test_nothing_is_written_into_the_source(source, client):
    before = all_files(source)
    with pytest.raises(shardwright.UsageError, match="overlap"):
        shardwright.convert(source, source / "obj/shards", cluster=client)
    (source / "splits/full/test.txt").rename(source / "splits/full/pcd.txt")
    with pytest.raises(shardwright.UsageError, match="overlap"):
        shardwright.convert(source, cluster=client)
    assert len(all_files(source)) == len(before)


def test_each_list_is_a_split(convert, source, out):
    ids = listed(source, "train")
    (source / "lists").mkdir()
    (source / "lists/hold out.txt").write_text("\n".join(ids[:PER_SHARD]))
    convert(splits=source / "lists")
    assert list(digests(out)) == ["hold out/hold out-00000.tar"]


def test_public_meshes_get_their_known_values(shared, out, client):
    shardwright.convert(shared / "packed-meshes", out, cluster=client)
    rows = {row["id"]: row for row in pq.read_table(out / ".shardwright/samples.parquet").to_pylist()}
    surfaces = [known for known in known_meshes(shared) if known["triangles"] != "0"]
    assert len(rows) == len(surfaces)
    for known in surfaces:
        row = rows[known["file"].rpartition(".")[0]]
        assert_known_topology(row, known)
        assert row["area"] == pytest.approx(float(known["area"]), rel=float(known["area_rtol"]))


def test_shards_in_memory_are_written_by_this_process(clean_source):
    """With this many workers there would be several processes, each with a memory of its own."""
    shardwright.convert(clean_source, "memory://many-workers", samples_per_shard=2, workers=20)
    assert len(list(shardwright.open_dataset("memory://many-workers"))) == 15


@pytest.mark.parametrize("normalize", [None, "sphere"])
def test_a_shape_that_float32_makes_coarse_is_a_warning(convert, source, normalize):
    far, large = listed(source, "train")[:2]
    for name, move in {
        far: lambda at: (at + np.array([500_000, 5_400_000, 0])).astype(np.float32),
        large: lambda at: at * 1e6,
    }.items():
        change_cloud(source, name, move)
        with np.load(mesh_file(source, name)) as mesh:
            moved = {"vertices": move(mesh["vertices"]), "faces": mesh["faces"]}
        np.savez(mesh_file(source, name), **moved)
    [finding] = convert(normalize=normalize).warnings
    assert (finding.code, finding.sample) == ("coarse-coordinates", far)
    assert "steps of 0.5" in finding.cause


def test_lists_at_the_top_of_the_source(convert, source, out, clean_shards):
    for file in (source / "splits/full").iterdir():
        file.rename(source / file.name)
    assert codes(convert(dry_run=True).warnings) == ["unused-list"]
    convert(splits=source)
    assert digests(out) == digests(clean_shards)


def test_mesh_files_that_the_layout_does_not_read_are_named(convert, source):
    (source / "obj").rename(source / "meshes")
    (source / "meshes/a.obj").touch()
    assert set(codes(convert().warnings)) == {"part-absent", "not-in-layout"}
