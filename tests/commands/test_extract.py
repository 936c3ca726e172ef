import csv
import errno
import io
import json
import shutil

import numpy as np
import pytest
import trimesh

import shardwright
from tests.support import codes, digests, run, tar_members
from tests.support.sources import all_files, cloud_file, expected, listed, mesh_file
from tests.support.tars import all_keys, flip_a_byte, keys, npy, watch_reads, write_tar

CLOUD = npy(np.zeros((2, 3), "f4"))


def files(root):
    return {
        path: (root / path).read_bytes() for path in all_files(root) if not path.startswith(".shardwright")
    }


@pytest.mark.parametrize("fixture", ["clean_converted", "clean_shards"])
def test_the_layout_is_the_source_again(extract, request, clean_source, out, fixture):
    result = extract(request.getfixturevalue(fixture), out)
    assert (result.to, result.samples, result.files, result.findings) == ("layout", 15, 33, [])
    for split in ("train", "test"):
        assert listed(out, split) == listed(clean_source, split)
        for name in listed(out, split):
            assert np.array_equal(
                np.load(cloud_file(out, name)), np.load(cloud_file(clean_source, name)).astype("f4")
            )
            with np.load(mesh_file(out, name)) as ours, np.load(mesh_file(clean_source, name)) as theirs:
                assert np.array_equal(ours["faces"], theirs["faces"])


def test_the_baseline_script_makes_the_same_shards_of_it(extract, clean_converted, out, tmp_path):
    extract(clean_converted, out)
    assert expected(out, tmp_path) == digests(clean_converted)


def test_the_result_says_how_to_convert_it_back(extract, convert, client, out, tmp_path):
    convert(seed=9, samples_per_shard=5)
    result = extract(out, tmp_path / "files")
    assert result.convert_options == {"samples_per_shard": 5, "seed": 9}
    shardwright.convert(tmp_path / "files", cluster=client, **result.convert_options)
    assert digests(tmp_path / "files") == digests(out)


@pytest.mark.parametrize("to", ["obj", "ply"])
def test_mesh_files_open_in_trimesh(extract, clean_converted, out, to):
    extract(clean_converted, out, to=to, take=5)
    members, found = tar_members(clean_converted), list(out.glob(f"*/*.{to}"))
    assert len(found) == 5
    for file in found:
        mesh = trimesh.load(file, process=False)
        for name, array in {"vertices": mesh.vertices.astype("f4"), "faces": mesh.faces}.items():
            assert np.array_equal(
                array, np.load(io.BytesIO(members[file.parent.name, f"{file.stem}.{name}.npy"]))
            )
    with (out / "metadata.csv").open() as table:
        assert {row["id"] for row in csv.DictReader(table)} == {file.stem for file in found}


def test_a_cloud_alone_becomes_a_file_of_points(extract, clean_converted, clean_source, out):
    name = listed(clean_source, "test")[0]
    extract(clean_converted, out, to="ply", members=["pcd"], ids=[name])
    assert list(files(out)) == [f"test/{name}.ply"]
    points = np.load(cloud_file(clean_source, name)).astype("f4")
    assert np.array_equal(trimesh.load(out / f"test/{name}.ply").vertices, points)


def test_other_peoples_members_become_files(extract, out, tmp_path):
    members = {"./a.jpg": b"1", "./a.json": b"not JSON", "d.x/b.seg.png": b""}
    assert extract(write_tar(tmp_path / "val-0.tar.gz", members), out).to == "files"
    assert files(out) == {"val/a.jpg": b"1", "val/a.json": b"not JSON", "val/d.x/b.seg.png": b""}


def test_no_name_leads_out_of_the_output(extract, tmp_path):
    names = [
        "../../up.txt",
        f"{tmp_path}/abs.txt",
        "a/../../../b.txt",
        "c\\..\\d.txt",
        "e\nf.txt",
        "g" * 300 + ".txt",
    ]
    names += ["h." + "i" * 300, "caf\udce9.txt", "j//k.txt"]
    shard = write_tar(tmp_path / "in.tar", {name: b"%d" % number for number, name in enumerate(names)})
    extract(shard, tmp_path / "deep/out")
    written = files(tmp_path / "deep/out")
    assert sorted(written.values()) == [b"%d" % number for number in range(len(names))]
    assert {path.rpartition("/")[0] for path in written} == {"train"}
    assert [path for path in all_files(tmp_path) if not path.startswith("deep/out/")] == ["in.tar"]


@pytest.mark.parametrize("link", ["obj", "pcd/test", "splits", ".shardwright"])
def test_no_link_leads_out_of_the_output(extract, refused, clean_converted, out, tmp_path, link):
    (tmp_path / "elsewhere").mkdir()
    (out / link).parent.mkdir(parents=True)
    (out / link).symlink_to(tmp_path / "elsewhere")
    assert codes(refused(extract, clean_converted, out, overwrite=True)) == ["unsafe-path"]
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_linked_file_is_replaced_and_not_written_through(extract, out, tmp_path):
    (tmp_path / "precious").write_text("keep")
    (out / "train").mkdir(parents=True)
    (out / "train/a.txt").symlink_to(tmp_path / "precious")
    extract(write_tar(tmp_path / "in.tar", {"a.txt": b"new"}), out, overwrite=True)
    assert ((tmp_path / "precious").read_text(), (out / "train/a.txt").read_text()) == ("keep", "new")


@pytest.mark.parametrize("names", [["a.x", "a.x/b.txt"], ["../a.txt", "%2E%2E%2Fa.txt"]])
def test_two_samples_never_share_a_path(extract, refused, out, tmp_path, names):
    shard = write_tar(tmp_path / "in.tar", dict.fromkeys(names, b""))
    assert codes(refused(extract, shard, out)) in (["path-collision"], ["ambiguous-sample"])
    assert not out.exists()


def test_a_rerun_restores_what_is_missing_and_spares_edits(extract, refused, clean_converted, out):
    extract(clean_converted, out)
    whole = files(out)
    assert extract(clean_converted, out).written == 0
    lost, edited = sorted(out.glob("pcd/*/*.npy"))[:2]
    lost.unlink()
    assert extract(clean_converted, out).written == 1
    edited.write_bytes(bytes(edited.stat().st_size))
    assert [(one.code, one.file) for one in refused(extract, clean_converted, out, on_error="skip")] == [
        ("file-differs", str(edited))
    ]
    assert not any(edited.read_bytes())
    assert extract(clean_converted, out, overwrite=True).written == 1
    assert files(out) == whole


def test_overwriting_a_layout_removes_only_our_untouched_files(
    extract, refused, clean_converted, out, tmp_path
):
    extract(clean_converted, out)
    edited = next(out.glob("pcd/test/*.npy"))
    edited.write_bytes(b"mine")
    (out / "notes.txt").write_bytes(b"mine")
    assert codes(refused(extract, clean_converted, out, where="split == 'train'")) == ["file-differs"]
    extract(clean_converted, out, where="split == 'train'", overwrite=True)
    extract(clean_converted, tmp_path / "fresh", where="split == 'train'")
    mine = dict.fromkeys(["notes.txt", edited.relative_to(out).as_posix()], b"mine")
    assert files(out) == files(tmp_path / "fresh") | mine


def test_a_damaged_sample_leaves_a_layout_that_convert_refuses(
    extract, refused, convert, converted, client, out
):
    victim = keys(converted)["train-00000"][0]
    flip_a_byte(converted / "train/train-00000.tar", f"{victim}.faces.npy")
    assert [(one.code, one.sample) for one in refused(extract, converted, out)] == [
        ("member-changed", victim)
    ]
    assert "missing-file" in codes(refused(shardwright.convert, out, dry_run=True, cluster=client))
    for _ in range(2):
        assert extract(converted, out, on_error="skip").samples == 14
    shardwright.convert(out, cluster=client)
    assert all_keys(out) == [key for key in all_keys(converted) if key != victim]


def test_skipping_a_repeated_key_keeps_its_first_sample_listed(extract, out, tmp_path):
    shard = write_tar(tmp_path / "in.tar", [(f"{key}.pcd.npy", CLOUD) for key in "aba"])
    assert extract(shard, out, on_error="skip").samples == 2
    assert sorted(listed(out, "train")) == ["a", "b"]


@pytest.mark.parametrize(
    "members",
    [
        {"a.pcd.npy": npy(np.zeros((2, 3)))},
        {"a.pcd.npy": CLOUD, "a.json": b'{"id":"a"}'},
        {"d/a.pcd.npy": CLOUD},
    ],
)
def test_a_layout_that_will_not_give_the_same_bytes_says_so(extract, out, tmp_path, members):
    assert codes(extract(write_tar(tmp_path / "in.tar", members), out).warnings) == ["inexact-layout"]


@pytest.mark.parametrize("text", [b"[1]", b'{"id": "b"}'])
def test_a_json_that_the_table_cannot_hold_is_not_lost(extract, refused, out, tmp_path, text):
    shard = write_tar(tmp_path / "in.tar", {"a.pcd.npy": CLOUD, "a.json": text})
    assert codes(refused(extract, shard, out)) == ["unfit-for-form"]


@pytest.mark.parametrize(
    ("to", "words"), [("layout", "no place for jpg"), ("obj", "needs the member"), ("stl", "ply")]
)
def test_a_form_that_does_not_fit_is_a_wrong_call(extract, out, tmp_path, to, words):
    with pytest.raises(shardwright.UsageError, match=words):
        extract(write_tar(tmp_path / "in.tar", {"a.jpg": b""}), out, to=to)
    assert not out.exists()


def test_the_command(clean_converted, out):
    options = ["--where", "split == 'test'", "--dashboard", "off"]
    plan = json.loads(run("extract", clean_converted, out, *options, "--dry-run", "--json").stdout)
    assert not out.exists()
    lines = run("extract", clean_converted, out, *options).stdout
    assert plan["files"] == len(files(out)) == 8
    assert "3 samples as the obj/pcd layout" in lines
    assert f"convert {out} --samples-per-shard=4" in lines


def test_files_that_were_there_before_are_never_removed(extract, clean_converted, out, tmp_path):
    extract(clean_converted, tmp_path / "first")
    theirs = {path: data for path, data in files(tmp_path / "first").items() if path.startswith("pcd/")}
    shutil.copytree(tmp_path / "first/pcd", out / "pcd")
    extract(clean_converted, out)
    extract(clean_converted, out, take=14, overwrite=True)
    planned = extract(clean_converted, out, take=1, overwrite=True, dry_run=True).removed
    assert extract(clean_converted, out, take=1, overwrite=True).removed == planned
    assert sum(path.startswith("obj/") for path in planned) == 13
    assert files(out).items() >= theirs.items()


@pytest.mark.parametrize("options", [{}, {"overwrite": True}, {"take": 1}, {"to": "ply"}])
def test_a_source_is_refused_before_the_first_write(extract, refused, clean_converted, source, options):
    before = all_files(source)
    assert codes(refused(extract, clean_converted, source, **options)) == ["out-is-source"]
    assert all_files(source) == before


def test_a_run_that_was_cut_short_and_finished_owns_all_its_files(extract, refused, converted, out, tmp_path):
    shard = converted / "train/train-00000.tar"
    sound = shard.read_bytes()
    flip_a_byte(shard, f"{keys(converted)['train-00000'][0]}.faces.npy")
    refused(extract, converted, out)
    shard.write_bytes(sound)
    assert 0 < extract(converted, out).written < 5
    for folder in (out, tmp_path / "fresh"):
        extract(converted, folder, take=2, overwrite=True)
    assert files(out) == files(tmp_path / "fresh")


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_rerun_gives_back_a_sample_that_was_skipped(extract, converted, out, tmp_path, on_error):
    shard = converted / "train/train-00000.tar"
    sound = shard.read_bytes()
    flip_a_byte(shard, f"{keys(converted)['train-00000'][0]}.faces.npy")
    assert extract(converted, out, on_error="skip").samples == 14
    shard.write_bytes(sound)
    for folder in (out, tmp_path / "fresh"):
        assert extract(converted, folder, on_error=on_error).samples == 15
    assert files(out) == files(tmp_path / "fresh")


def test_a_shard_that_may_not_be_read_is_not_skipped(extract, refused, converted, out, monkeypatch):
    def deny(*read):
        if "train-00001" in str(read):
            raise PermissionError(errno.EACCES, "Permission denied")

    watch_reads(monkeypatch, deny)
    assert "Permission denied" in refused(extract, converted, out, on_error="skip")[0].cause


def test_ply_holds_the_attributes_of_a_cloud(extract, write, client, tmp_path, out):
    random = np.random.default_rng(0)
    cloud = {
        "pcd.npy": random.random((5, 3), "f4"),
        "colors.npy": random.integers(256, size=(5, 3), dtype="u1"),
        "normals.npy": random.random((5, 3), "f4"),
        "segment.npy": np.arange(-1, 4),
        "time.npy": np.arange(5) + 2**40,
    }
    write(
        [{"__key__": "a", "pair.npy": np.ones((5, 2), ">f2"), "pose.npy": np.eye(4)} | cloud],
        tmp_path / "shards",
    )
    extract(tmp_path / "shards", out, to="ply")
    theirs = trimesh.load(out / "train/a.ply")
    assert np.array_equal(theirs.colors[:, :3], cloud["colors.npy"])
    columns = theirs.metadata["_ply_raw"]["vertex"]["data"]
    assert (columns["pair_1"].tolist(), columns["segment"].tolist()) == ([1] * 5, [-1, 0, 1, 2, 3])
    # This stores vertices beside the cloud, which must not hide the attributes from a second round.
    shardwright.convert(out, tmp_path / "again", attributes="all", cluster=client)
    extract(tmp_path / "again", tmp_path / "second", to="ply")
    shardwright.convert(tmp_path / "second", tmp_path / "third", attributes="all", cluster=client)
    again = shardwright.open_dataset(tmp_path / "third")[0]
    assert [name for name in cloud if not np.array_equal(again[name], cloud[name])] == []


def test_a_mesh_goes_before_its_cloud_with_a_note(extract, write, refused, tmp_path, out):
    mesh = {"vertices.npy": np.eye(3), "faces.npy": np.array([[0, 1, 2]]), "pcd.npy": np.zeros((2, 3))}
    write([mesh | {"label.npy": np.array([1, 2**60 + 1])}], tmp_path / "shards")
    assert codes(extract(tmp_path / "shards", out, to="ply").warnings) == ["cloud-not-extracted"]
    (unfit,) = refused(extract, tmp_path / "shards", tmp_path / "clouds", to="ply", members=["pcd", "label"])
    assert unfit.cause == "PLY has no type for the int64 values of label"


def test_ply_holds_the_attributes_of_vertices_and_faces(extract, client, tmp_path, out):
    box, colors = trimesh.creation.box(), np.arange(32, dtype="u1").reshape(8, 4)
    box.visual.vertex_colors = colors
    box.vertex_attributes["quality"] = np.arange(8, dtype="f4")
    box.face_attributes["label"] = np.arange(12, dtype="i4")
    (tmp_path / "meshes").mkdir()
    box.export(tmp_path / "meshes/a.ply", vertex_normal=True)
    shardwright.convert(tmp_path / "meshes", tmp_path / "shards", attributes="all", cluster=client)
    extract(tmp_path / "shards", out, to="ply")
    theirs = trimesh.load(out / "train/a.ply", process=False)
    assert np.array_equal(theirs.visual.vertex_colors, colors)
    assert np.array_equal(theirs.faces, box.faces)
    raw = theirs.metadata["_ply_raw"]
    assert np.allclose(raw["vertex"]["data"]["ny"], box.vertex_normals[:, 1])
    assert raw["vertex"]["data"]["quality"].tolist() == list(range(8))
    assert raw["face"]["data"]["label"].tolist() == list(range(12))
    shardwright.convert(out, tmp_path / "again", attributes="all", cluster=client)
    first, again = (shardwright.open_dataset(tmp_path / name)[0] for name in ("shards", "again"))
    for name in ("vertex_colors", "vertex_alpha", "vertex_normals", "vertex_quality", "face_label"):
        assert np.array_equal(again[f"{name}.npy"], first[f"{name}.npy"])
    (note,) = extract(tmp_path / "shards", tmp_path / "obj", to="obj").warnings
    assert (note.code, "face_label.npy" in note.cause) == ("attributes-not-extracted", True)


def clouds_in(folder, **splits):
    folder.mkdir()
    for split, names in splits.items():
        write_tar(folder / f"{split}-0.tar", {f"{name}.pcd.npy": CLOUD for name in names})
    return folder


@pytest.mark.parametrize(("to", "suffix"), [("ply", "ply"), ("obj", "obj"), ("files", "pcd.npy")])
def test_a_sample_that_moved_or_went_leaves_no_file_behind(extract, out, tmp_path, to, suffix):
    extract(clouds_in(tmp_path / "old", train="abc", test="d"), out, to=to)
    new, stale = clouds_in(tmp_path / "new", train="a", test="bd"), [f"train/{n}.{suffix}" for n in "bc"]
    for dry_run in (True, False, False):
        (warning,) = extract(new, out, to=to, dry_run=dry_run).warnings
        assert (warning.code, warning.cause.endswith(", ".join(stale))) == ("stale-extracted-files", True)
    for dry_run in (True, False):
        result = extract(new, out, to=to, overwrite=True, dry_run=dry_run)
        assert (result.removed, result.warnings) == (stale, [])
    assert sorted(files(out)) == [f"{name}.{suffix}" for name in ("test/b", "test/d", "train/a")]


def test_stale_files_that_are_not_ours_stay_with_a_warning(extract, out, tmp_path):
    (out / "train").mkdir(parents=True)
    (out / "train/a.pcd.npy").write_bytes(CLOUD)
    extract(clouds_in(tmp_path / "old", train="abc"), out, to="files")
    (out / "train/b.pcd.npy").write_bytes(b"mine")
    new = clouds_in(tmp_path / "new", test="a")
    for overwrite in (False, True, True):
        assert codes(extract(new, out, to="ply", overwrite=overwrite).warnings) == ["stale-extracted-files"]
    assert sorted(files(out)) == ["test/a.ply", "train/a.pcd.npy", "train/b.pcd.npy"]


def test_the_files_of_a_run_that_failed_can_go_stale(extract, refused, out, tmp_path):
    refused(extract, write_tar(tmp_path / "in.tar", {"a.pcd.npy": CLOUD, "b.pcd.npy": b"?"}), out, to="ply")
    assert extract(clouds_in(tmp_path / "new", test="a"), out, to="ply", overwrite=True).removed == [
        "train/a.ply"
    ]


def test_the_files_of_a_run_that_was_killed_are_not_forgotten(extract, out, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("shardwright.commands.extraction.run.find_stale", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            extract(clouds_in(tmp_path / "old", train="a"), out, to="ply")
    new = clouds_in(tmp_path / "new", test="a")
    for _ in range(2):
        assert "train/a.ply" in extract(new, out, to="ply", overwrite=True).warnings[0].cause


def test_numbered_keys_fit_the_layout(extract, client, out, tmp_path):
    shard = write_tar(tmp_path / "in.tar", {"a.pcd.npy": CLOUD, "a.json": b'{"id": "a", "size": 3}'})
    shardwright.merge([shard, shard], tmp_path / "merged", number_keys=True, cluster=client)
    assert set(codes(extract(tmp_path / "merged", out).findings)) == {"inexact-layout"}
    assert (out / "metadata.csv").read_text().split() == ["id,size", "0-a,3", "1-a,3"]
