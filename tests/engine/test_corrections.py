"""A rerun mends what an earlier version got wrong, and leaves the rest alone."""

import json
from functools import partial

import numpy as np
import pytest

import shardwright
from shardwright.codecs.meshes.gltf import reader as gltf_reader
from shardwright.engine import task
from shardwright.steps import normalize
from tests.support import SAMPLES, codes, digests
from tests.support.meshes import Glb, with_skin
from tests.support.sources import change_cloud, identities, listed, mesh_file


def as_released(out, change=lambda shard: None):
    """Strip the manifest of all that version 1 lacked."""
    manifest = json.loads((file := out / ".shardwright/manifest.json").read_text())
    for shard in manifest["shards"]:
        for name in ("findings", "checks", "revision", "schema", "side_files"):
            shard.pop(name, None)
        change(shard)
    del manifest["schema"]
    file.write_text(json.dumps(manifest | {"version": 1}))
    (out / ".shardwright/settings.toml").unlink(missing_ok=True)


def change_vertices(source, name, change):
    with np.load(mesh_file(source, name)) as mesh:
        arrays = {"vertices": change(mesh["vertices"]), "faces": mesh["faces"]}
    np.savez(mesh_file(source, name), **arrays)


def test_map_coordinates_are_centred_before_their_cast(convert, source, out):
    name = listed(source, "test")[0]
    convert(normalize="cube")
    near, offset = shardwright.open_dataset(out)[name], np.array([500_000, 5_400_000, 0])
    change_vertices(source, name, lambda at: at + offset)
    change_cloud(source, name, lambda at: at + offset)
    assert convert(normalize="cube").warnings == []
    far = shardwright.open_dataset(out)[name]
    for member in ("vertices.npy", "pcd.npy"):
        np.testing.assert_allclose(far[member], near[member], atol=1e-5)
    centres = [sample["json"]["normalization"]["center"] for sample in (far, near)]
    np.testing.assert_allclose(np.subtract(*centres), offset, atol=1e-5)


def test_only_the_shard_that_a_stray_vertex_spoiled_is_replaced(convert, source, out, monkeypatch):
    far, close = listed(source, "test")[0], listed(source, "train")[0]
    change_vertices(source, far, lambda at: np.vstack([at, [1e4, 0, 0]]))
    change_vertices(source, close, lambda at: np.vstack([at, at.max(axis=0) * 1.1]))
    with monkeypatch.context() as patch:
        patch.setattr(normalize, "without_far_strays", lambda vertices, faces: vertices)
        convert(normalize="cube")
    as_released(out)
    before = identities(out)
    monkeypatch.setattr(task.ComparingSink, "__init__", counting(opened := [], task.ComparingSink.__init__))
    assert [shard.action for shard in convert(normalize="cube").shards] == ["keep"] * 3 + ["write"]
    assert [path for path in before if before[path] != identities(out)[path]] == ["test/test-00000.tar"]
    assert len(opened) == 1
    assert np.abs(shardwright.open_dataset(out)[far]["vertices.npy"][:-1]).max() == pytest.approx(1)


@pytest.mark.parametrize("pose", ["skin", "morph"])
def test_only_the_shard_of_a_gltf_file_that_was_not_posed_is_replaced(tmp_path, monkeypatch, pose):
    plain, posed, source, out = Glb(), Glb(), tmp_path / "meshes", tmp_path / "shards"
    if pose == "skin":
        with_skin(posed, [{"scale": [2, 2, 2]}], [np.eye(4)], np.float32([[1, 0, 0, 0]] * 5))
    else:
        posed.primitive["targets"], posed.root["meshes"][0]["weights"] = [{"POSITION": 0}], [1]
    source.mkdir()
    (source / "plain.glb").write_bytes(bytes(plain))
    (source / "posed.glb").write_bytes(bytes(posed))
    convert = partial(shardwright.convert, source, out, samples_per_shard=1, shuffle=False, points=4)
    with monkeypatch.context() as patch:
        patch.setattr(gltf_reader, "_skins", lambda *_: {})
        patch.setattr(gltf_reader, "_weights", lambda _: ())
        convert()
    as_released(out)
    before = identities(out)
    assert [shard.action for shard in convert().shards] == ["keep", "write"]
    assert [path for path in before if before[path] != identities(out)[path]] == ["train/train-00001.tar"]
    assert [sample["vertices.npy"].max() for sample in shardwright.open_dataset(out)] == [3, 6]


def counting(calls, function):
    return lambda *arguments: calls.append(arguments) or function(*arguments)


def test_samples_that_were_skipped_for_lack_of_access_come_back(
    convert, source, out, clean_shards, monkeypatch
):
    from shardwright.sources.obj_pcd import MISSING_ARRAY, ObjPcdReader

    victim, read = listed(source, "train")[0], ObjPcdReader.read

    def failing(reader, entry):
        if entry.id == victim:
            raise MISSING_ARRAY.error("it stands in for a refusal")
        return read(reader, entry)

    with monkeypatch.context() as patch:
        patch.setattr(ObjPcdReader, "read", failing)
        assert convert(on_error="skip").samples == SAMPLES - 1
    as_released(out, lambda shard: [finding.update(code="no-access") for finding in shard["skipped"]])
    assert sorted(shard.action for shard in convert(on_error="skip").shards) == ["keep"] * 3 + ["write"]
    assert digests(out) == digests(clean_shards)


def test_a_sample_over_the_shard_size_is_a_note(convert):
    result = convert(shard_size="1kB", strict=True)
    assert (codes(result.notes), len(result.notes)) == (["oversized-sample"], SAMPLES)


def test_excluding_a_sample_changes_only_its_shard(convert, source, tmp_path):
    convert()
    (file := tmp_path / "bad.txt").write_text(f"{listed(source, 'train')[0]}\r\n\r\ntypo\r\n")
    result = convert(exclude=file)
    assert sorted(shard.action for shard in result.shards) == ["keep"] * 3 + ["write"]
    assert (result.samples, codes(result.notes), codes(result.warnings)) == (
        14,
        ["excluded"],
        ["unknown-exclusion"],
    )


def test_a_costly_check_runs_on_request_and_changes_no_byte(convert, source, out):
    change_cloud(source, name := listed(source, "test")[1], lambda points: points + 1)
    assert convert().warnings == []
    before = identities(out)
    assert [(one.code, one.sample) for one in convert(checks=["on_mesh"]).warnings] == [
        ("points-off-mesh", name)
    ]
    assert identities(out) == before


def test_labels_that_an_old_table_lost_come_back(out, client, monkeypatch):
    from shardwright.sources.stored import reader

    samples, labels_of = [{"json": {f"f{n}": n for n in range(300)}}], reader.labels_of
    with monkeypatch.context() as patch:
        patch.setattr(reader, "labels_of", lambda *given: dict(list(labels_of(*given).items())[:256]))
        shardwright.write_dataset(samples, out, cluster=client)
    as_released(out)
    assert "label.f299" not in shardwright.stats(out)
    assert [shard.action for shard in shardwright.write_dataset(samples, out, cluster=client).shards] == [
        "keep"
    ]
    assert shardwright.stats(out)["label.f299"].tolist() == [299]
