import csv
import os
import pickle
import shutil
import threading

import numpy as np
import pytest
import trimesh

import shardwright
from shardwright import DataError, Inspection, Reporter, UsageError
from tests.support import SAMPLES, codes, tar_members
from tests.support.browsing import flip_a_byte, ring, torus, write_rings
from tests.support.mds import write_texts
from tests.support.sources import all_files
from tests.support.tars import npy, numbered_shards, watch_reads, write_tar

FIRST, SECOND = "train/train-00000.tar", "train/train-00001.tar"


def loaded(path, **options):
    inspection = Inspection(path)
    inspection.load(**options)
    return inspection


def states(inspection):
    return {shard.path: shard.state for shard in inspection.snapshot().shards}


def column(snapshot, name):
    return snapshot.table[name].to_pylist()


class Each(Reporter):
    def __init__(self, action):
        self.action = action

    def progress(self, stage, done, total):
        self.action(done, total)


def test_a_manifest_gives_every_row_without_a_read_of_any_shard(clean_converted, monkeypatch):
    reads = watch_reads(monkeypatch)
    snapshot = loaded(clean_converted, measure=True).snapshot()
    assert [read for read in reads if read[0].endswith(".tar")] == []
    stored = {name.partition(".")[0]: split for split, name in tar_members(clean_converted)}
    assert dict(zip(column(snapshot, "key"), column(snapshot, "split"), strict=True)) == stored
    assert column(snapshot, "genus") == column(snapshot, "label.genus")
    assert {shard.state for shard in snapshot.shards} == {"unchecked"}


def test_a_scan_gives_the_rows_of_the_manifest_and_writes_nothing_there(clean_converted, shards):
    before = all_files(shards)
    scanned, recorded = (loaded(path, measure=True).snapshot().table for path in (shards, clean_converted))
    assert scanned.sort_by("key").to_pylist() == recorded.sort_by("key").to_pylist()
    assert all_files(shards) == before


def test_rows_arrive_during_the_first_shard_and_the_preferred_shard_comes_next(tmp_path):
    inspection, seen = Inspection(numbered_shards(tmp_path, [100, 2, 3])), []

    def look(done, total):
        seen.append(tuple(len(shard.rows) for shard in inspection.snapshot().shards))
        inspection.prefer("part-2.tar" if done.samples else None)

    inspection.load(reporter=Each(look))
    assert list(dict.fromkeys(seen)) == [(0, 0, 0), (64, 0, 0), (100, 0, 0), (100, 0, 3), (100, 2, 3)]


def cut(root):
    os.truncate(root / SECOND, (root / SECOND).stat().st_size // 2)


DAMAGE = {
    "none": lambda root: None,
    "cut": cut,
    "flipped": lambda root: flip_a_byte(root / SECOND, "pcd.npy"),
    "gone": lambda root: (root / SECOND).unlink(),
    "junk": lambda root: (root / SECOND).write_bytes(b"junk" * 999),
    "empty": lambda root: (root / SECOND).write_bytes(b""),
    "copied": lambda root: shutil.copy(root / FIRST, root / "train/train-00003.tar"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("dataset", ["converted", "shards"])
def test_validation_finds_what_the_command_finds(request, dataset, damage, client):
    root = request.getfixturevalue(dataset)
    DAMAGE[damage](root)
    inspection = loaded(root)
    ours, theirs = inspection.validate(), shardwright.validate(root, cluster=client).findings
    assert {(f.code, f.sample, f.cause) for f in ours} == {(f.code, f.sample, f.cause) for f in theirs}
    assert states(inspection)[FIRST] == "sound"
    snapshot = inspection.snapshot()
    assert [snapshot.sample(row).key for row in range(len(snapshot.table))] == column(snapshot, "key")


def test_states_follow_what_has_been_validated(tmp_path):
    cut(write_rings(tmp_path))
    inspection = loaded(tmp_path)
    assert states(inspection) == {FIRST: "unchecked", SECOND: "damaged", "test/test-00000.tar": "unchecked"}
    (finding,) = inspection.validate([FIRST])
    assert (finding.code, finding.sample, finding.file) == ("label-disagrees", "ring-05", FIRST)
    assert states(inspection) == {FIRST: "warnings", SECOND: "damaged", "test/test-00000.tar": "unchecked"}
    snapshot = inspection.snapshot()
    assert column(snapshot, "vertices")[snapshot.row_of(finding)] == 17 * 12
    with pytest.raises(UsageError, match="no shard 'x'"):
        inspection.validate(["x"])


def test_a_cancelled_validation_keeps_its_findings_and_calls_nothing_sound(tmp_path):
    inspection, cancel, done_last = loaded(write_rings(tmp_path)), threading.Event(), []

    def stop_at_the_sixth(done, total):
        done_last[:] = [done.samples]
        if done.samples == 6:
            cancel.set()

    findings = inspection.validate([FIRST, SECOND], reporter=Each(stop_at_the_sixth), cancel=cancel)
    assert (codes(findings), done_last) == (["label-disagrees"], [6])
    assert sorted(states(inspection).values()) == ["unchecked", "unchecked", "warnings"]


def test_progress_ends_at_its_total(tmp_path):
    heard = []
    Inspection(numbered_shards(tmp_path, [9, 4], "gz")).validate(
        reporter=Each(lambda *pair: heard.append(pair))
    )
    (done, total), size = heard[-1], sum(file.stat().st_size for file in tmp_path.iterdir())
    assert (done.shards, done.samples, done.bytes, total.bytes) == (2, 13, size, size)


def test_measuring_does_not_replace_the_recorded_checksums(source, client):
    shardwright.convert(source, geometry=False, cluster=client)
    key = flip_a_byte(source / FIRST, "pcd.npy")
    snapshot = loaded(source, measure=True).snapshot()
    assert column(snapshot, "genus") == column(snapshot, "label.genus")
    sample = snapshot.sample(column(snapshot, "key").index(key))
    assert [member.suffix for member in sample.members if member.status == "damaged"] == ["pcd.npy"]
    assert sample.mesh is not None


def test_a_damaged_table_is_a_finding_and_the_shards_are_scanned(converted):
    (converted / ".shardwright/samples.parquet").write_bytes(b"nothing")
    snapshot = loaded(converted).snapshot()
    assert (codes(snapshot.findings), len(snapshot.table)) == (["damaged-record"], SAMPLES)


def test_a_running_conversion_shows_each_shard_and_then_its_manifest(source, client, tmp_path):
    out, inspections, seen = tmp_path / "out", [], []

    def look(done, total):
        if (out / ".shardwright/journal.json").exists():
            inspections[:] = inspections or [Inspection(out)]
            inspections[0].refresh()
            inspections[0].load()
            snapshot = inspections[0].snapshot()
            seen.append((snapshot.unfinished, len(snapshot.table)))

    shardwright.convert(source, out, samples_per_shard=4, cluster=client, reporter=Each(look))
    assert seen == sorted(seen)
    assert seen[-1] == (True, SAMPLES)
    assert inspections[0].refresh()
    assert len(inspections[0].snapshot().table) == SAMPLES
    inspections[0].load()
    snapshot = inspections[0].snapshot()
    assert (snapshot.unfinished, snapshot.findings, snapshot.table["genus"].null_count) == (False, [], 0)
    assert not inspections[0].refresh()


def test_a_rewritten_shard_loses_its_state(tmp_path):
    inspection = loaded(write_rings(tmp_path))
    inspection.validate()
    write_tar(tmp_path / SECOND, ring(40))
    assert inspection.refresh()
    inspection.load()
    assert (states(inspection)[FIRST], states(inspection)[SECOND]) == ("warnings", "unchecked")
    assert "ring-40" in column(inspection.snapshot(), "key")


def test_missing_unexpected_and_damaged_members_are_marked_and_no_pickle_is_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    odd = ring(2) | {"ring-02.pkl": pickle.dumps(Trap()), "ring-02.json": b"{broken"}
    del odd["ring-02.pcd.npy"]
    write_tar(tmp_path / "a.tar", ring(0) | ring(1) | odd)
    sample = loaded(tmp_path).snapshot().sample(2).checked()
    assert {member.suffix: member.status for member in sample.members} == {
        "vertices.npy": "",
        "faces.npy": "",
        "json": "damaged",
        "pkl": "unexpected",
        "pcd.npy": "missing",
    }
    assert (sample.members[0].dtype, sample.members[0].shape, sample.geometry["genus"]) == (
        "float32",
        (168, 3),
        1,
    )
    assert not (tmp_path / "sprung").exists()


def test_a_shard_that_vanishes_is_a_finding_of_its_sample(converted):
    snapshot = loaded(converted).snapshot()
    (converted / snapshot.shards[0].path).unlink()
    sample = snapshot.sample(0)
    assert {member.status for member in sample.members} == {"damaged"}
    assert [finding.is_error for finding in sample.findings] == [True]


@pytest.mark.parametrize("extension", ["ply", "obj"])
def test_a_saved_mesh_is_the_stored_one_inside_the_folder_and_replaces_nothing(tmp_path, extension):
    vertices, faces = torus()
    write_tar(tmp_path / "a.tar", {"../../up.vertices.npy": npy(vertices), "../../up.faces.npy": npy(faces)})
    sample, out = loaded(tmp_path).snapshot().sample(0), tmp_path / "x/y/out"
    paths = [sample.save_mesh(str(out), extension) for _ in range(2)]
    assert paths == [str(out / f"up.{extension}"), str(out / f"up-2.{extension}")]
    saved = trimesh.load(paths[0], process=False)
    assert np.array_equal(saved.vertices.astype("f4"), vertices)
    assert np.array_equal(saved.faces, faces)


def test_exports_keep_the_order_and_text_stays_text(tmp_path):
    write_tar(tmp_path / "a.tar", {"a.json": b'{"x": "=1+1"}', "b.json": b'{"x": "b,c"}', "c\nd.json": b"{}"})
    snapshot, file = loaded(tmp_path).snapshot(), tmp_path / "rows.csv"
    snapshot.export(np.array([1, 0]), str(file))
    with file.open(newline="") as text:
        assert [(row["id"], row["label.x"]) for row in csv.DictReader(text)] == [("b", "b,c"), ("a", "'=1+1")]
    with pytest.raises(UsageError, match="exists already"):
        snapshot.export(np.array([0]), str(file))
    snapshot.export(np.array([2]), str(tmp_path / "ids.txt"), ids=True)
    assert (tmp_path / "ids.txt").read_text() == '"c\\nd"\n'


@pytest.mark.parametrize("zstd", [False, True])
def test_mds_samples_are_read(tmp_path, zstd):
    write_texts(tmp_path, [["one", "two"], ["three"]], zstd=zstd)
    inspection = loaded(tmp_path)
    snapshot = inspection.snapshot()
    assert [snapshot.sample(row).members[0].value for row in (2, 0, 1)] == ["three", "one", "two"]
    assert inspection.validate() == []


def test_a_folder_without_shards_is_refused(tmp_path):
    with pytest.raises(DataError, match="no tar or MDS shards"):
        Inspection(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["clean_converted", "clean_shards"])
def test_shards_on_s3(request, dataset, s3):
    inspection = loaded(s3.upload(request.getfixturevalue(dataset), "data"))
    s3.server.reset()
    assert inspection.snapshot().sample(SAMPLES - 1).checked().findings == []
    # The shard's first bytes, which say whether it is compressed, and then the sample.
    assert [sent.range is not None for sent in s3.server.requests if sent.method == "GET"] == [True, True]
    assert inspection.validate() == []
    assert set(states(inspection).values()) == {"sound"}
    assert not inspection.refresh()
