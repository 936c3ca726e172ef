import json
from types import SimpleNamespace

import numpy as np
import pytest

import shardwright
from shardwright.cluster.task import TaskMeter
from shardwright.commands.convert_options import ConvertOptions
from shardwright.engine.prepare import prepare
from shardwright.engine.recipe import Recipe
from shardwright.geometry.describe import describe
from shardwright.model.findings import DataError, UsageError
from shardwright.sources.detect import open_catalog
from shardwright.sources.mesh_folder import MeshFolder
from shardwright.sources.source import Listing, Request
from shardwright.steps.pipeline.building import StepList
from shardwright.storage import locate
from tests.support import codes, meshes, run
from tests.support.known_meshes import assert_known_topology, known_meshes
from tests.support.meshes import POSITIONS, TRIANGLES

CONTENTS = {"obj": meshes.obj(), "off": meshes.off(), "ply": meshes.ply(), "xyz": meshes.xyz()}
CONTENTS |= {"stl": meshes.binary_stl(), "glb": bytes(meshes.Glb())}
CLOUD_PLY = meshes.ply(vertex=([f"int {n}" for n in ("x", "y", "z", "nx", "ny", "nz")], [[7, 8, 9, 0, 1, 0]]))


@pytest.fixture
def tree(tmp_path):
    """Adds files to one folder: pyramids by their extension, or given contents."""

    def write(*paths, given=None):
        for path, data in ({p: CONTENTS.get(p[-3:].lower(), b"?") for p in paths} | (given or {})).items():
            file = tmp_path / "source" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        return locate(tmp_path / "source")

    return write


def recognises(root):
    return MeshFolder().fit(Listing(root))


def catalog(root, **given):
    """The catalog, with the recipe that a conversion would use."""
    options = ConvertOptions(**given)
    steps = StepList(options, options.seed).for_source(draws=True, normals=options.normals)
    found = open_catalog(MeshFolder(), Request(Listing(root), options))
    fields = {name: getattr(found, name) for name in found.__slots__}
    return SimpleNamespace(**fields, recipe=Recipe.of(found, steps, options))


def ids(found):
    return {split: [entry.id for entry in entries] for split, entries in found.splits.items()}


def entries(found):
    return {entry.id: entry for members in found.splits.values() for entry in members}


def read(found, name):
    result = prepare(found.recipe, TaskMeter(), entries(found)[name])
    if isinstance(result, DataError):
        raise result
    return result[0].sample


def problem(found, name):
    with pytest.raises(DataError) as caught:
        read(found, name)
    return caught.value.findings[0]


def test_unrelated_files_are_ignored_and_other_formats_warned_of(tree):
    assert not recognises(tree("README.md", "a.mtl", "a.png", "._a.obj", ".git/b.obj", "c.fbx", "d.FBX"))
    root = tree("a.0.OBJ", "e.ply.gz")
    assert recognises(root)
    found = catalog(root)
    assert ids(found) == {"train": ["a.0"]}
    assert [finding.cause for finding in found.findings] == [
        ".fbx files are not read, which leaves out 2 files",
        "passed over 1 .ply.gz file",
    ]
    assert read(found, "a.0").members["json"] == b'{"id": "a.0"}'


@pytest.mark.parametrize("above", ["", "ModelNet10/"])
def test_modelnet(tree, above):
    paths = ["bed/train/bed_1.off", "bed/test/bed_2.off", "sofa/train/sofa_1.off"]
    found = catalog(tree(*(above + path for path in paths)))
    assert found.description == "ModelNet layout (3 OFF; labels from 2 class folders; splits from folders)"
    assert ids(found) == {"train": ["bed_1", "sofa_1"], "test": ["bed_2"]}
    assert json.loads(read(found, "bed_2").members["json"]) == {"id": "bed_2", "category": "bed"}


def test_modelnet_with_repeated_names(tree):
    assert ids(catalog(tree("a/train/1.off", "a/test/1.off"))) == {
        "train": ["a/train/1"],
        "test": ["a/test/1"],
    }


def test_shapenet_with_lists_in_any_spelling(tree):
    names = ["02691156/aa", "02691156/bb", "03001627/aa", "03001627/cc"]
    lists = {"splits/train.txt": b"bb\n02691156-aa\n", "splits/test.txt": b"03001627/aa\n"}
    found = catalog(tree(*(f"{name}/models/model_normalized.obj" for name in names), given=lists))
    assert found.description.startswith("ShapeNet")
    assert ids(found) == {"train": ["02691156/bb", "02691156/aa"], "test": ["03001627/aa"]}
    assert read(found, "03001627/aa").labels == {"category": "03001627"}
    assert codes(found.findings) == ["unlisted-file"]


def test_split_and_class_folders_in_a_plain_tree(tree):
    found = catalog(tree("Test/cup/a.stl", "cup/val/deep/a.glb", "b.obj"))
    assert ids(found) == {"train": ["b"], "test": ["Test/cup/a"], "val": ["cup/val/deep/a"]}
    assert [read(found, name).labels["category"] for name in entries(found)] == [None, "cup", "cup"]
    assert codes(found.findings) == ["outside-splits"]


def test_metadata_names_files_in_any_clear_way(tree):
    table = b"id,mass,category\nx/a.obj,1,mug\nb,2,\ny\\a,3,\n./y/c.PLY,4,\n"
    found = catalog(
        tree("x/a.obj", "x/b.off", "y/a.stl", "y/c.PLY", "y/d.obj", given={"metadata.csv": table})
    )
    assert {name: read(found, name).labels for name in ["x/a", "x/b", "y/a", "y/c"]} == {
        "x/a": {"category": "mug", "mass": 1},
        "x/b": {"category": "x", "mass": 2},
        "y/a": {"category": "y", "mass": 3},
        "y/c": {"category": "y", "mass": 4},
    }
    assert problem(found, "y/d").code == "missing-row"


def test_a_column_of_numbered_categories_takes_no_folders_name(tree):
    found = catalog(tree("x/a.obj", "y/b.obj", given={"metadata.csv": b"id,category\na,7\nb,\n"}))
    assert [read(found, name).labels for name in ("x/a", "y/b")] == [{"category": 7}, {"category": None}]


def test_a_name_that_fits_two_files_labels_neither(tree):
    found = catalog(tree("x/a.obj", "y/a.obj", given={"metadata.csv": b"id,mass\na,1\n"}))
    assert [problem(found, name).code for name in ("x/a", "y/a")] == ["missing-row"] * 2


def test_a_sample_keeps_its_split_when_others_are_added(tree):
    ratio = {"train": 0.5, "test": 0.5}
    before = ids(catalog(tree(*(f"{n}.obj" for n in range(0, 40, 2))), split_ratio=ratio))
    after = ids(catalog(tree(*(f"{n}.obj" for n in range(1, 40, 2))), split_ratio=ratio, seed=1))
    assert before.keys() == {"train", "test"}
    assert before == {split: [name for name in names if int(name) % 2 == 0] for split, names in after.items()}


def test_points_lie_on_the_surface_and_depend_on_seed_and_id(tree):
    root = tree("a.obj", "b.obj")
    found = catalog(root, normals=True)
    members = read(found, "a").members
    assert (
        list(members)
        == list(found.recipe.schema)
        == ["vertices.npy", "faces.npy", "pcd.npy", "normals.npy", "json"]
    )
    assert (members["vertices.npy"].tolist(), members["faces.npy"].tolist()) == (POSITIONS, TRIANGLES)
    points, normals = members["pcd.npy"], members["normals.npy"]
    assert (points.shape, points.dtype, normals.shape, normals.dtype) == ((8192, 3), "f4") * 2
    on_base = points[:, 2] == 0
    base_share = 4 / (4 + np.hypot(1.5, 3) + np.hypot(0.5, 3) + 2 * np.hypot(1, 3))
    assert on_base.mean() == pytest.approx(base_share, abs=0.02)
    assert np.allclose(normals[on_base], [0, 0, -1])
    assert np.allclose(((points - POSITIONS[4]) * normals).sum(axis=1)[~on_base], 0, atol=1e-5)
    assert np.array_equal(read(catalog(root), "a").members["pcd.npy"], points)
    assert not np.array_equal(read(found, "b").members["pcd.npy"], points)
    assert not np.array_equal(read(catalog(root, seed=1), "a").members["pcd.npy"], points)


def test_a_file_of_points_is_a_sample_without_faces(tree):
    root = tree("a.xyz", given={"b.ply": CLOUD_PLY})
    members = read(catalog(root), "a").members
    assert members["vertices.npy"].tolist() == members["pcd.npy"].tolist() == POSITIONS
    assert members["faces.npy"].shape == (0, 3)
    assert read(catalog(root, normals=True), "b").members["normals.npy"].tolist() == [[0, 1, 0]]
    assert problem(catalog(root, normals=True), "a").code == "no-normals"


def test_a_cloud_beside_a_mesh_is_its_cloud(tree):
    alone = entries(catalog(tree("a.stl", "b.ply", "b.xyz")))["a"]
    found = catalog(tree(given={"a.ply": CLOUD_PLY}))
    assert entries(found)["a"].stamp != alone.stamp
    for name, points in {"a": [[7, 8, 9]], "b": POSITIONS}.items():
        members = read(found, name).members
        assert (len(members["faces.npy"]), members["pcd.npy"].tolist()) == (6, points)


@pytest.mark.parametrize("pair", [("a.obj", "a.stl"), ("a.obj", "a.ply"), ("a.xyz", "a.npy")])
def test_two_of_a_kind_conflict(tree, pair):
    finding = problem(catalog(tree(*pair)), "a")
    assert finding.code == "conflicting-files"
    assert all(name in str(finding) for name in pair)


def test_a_finding_names_sample_and_file(tree):
    finding = problem(catalog(tree("a.obj", given={"a.xyz": b"1 2 3\n4 5"})), "a")
    assert (finding.code, finding.sample, finding.file[-5:]) == ("damaged-mesh", "a", "a.xyz")


def test_weld_closes_a_crack(tree):
    cracked = meshes.obj([*POSITIONS, [1, 1.5, 3.001]], [*TRIANGLES[:-1], [3, 0, 5], [0, 4, 5]])
    root = tree(given={"a.obj": cracked})
    assert len(read(catalog(root, weld=1e-4), "a").members["vertices.npy"]) == 6
    assert read(catalog(root, weld=1e-2), "a").members["faces.npy"].tolist() == TRIANGLES
    assert problem(catalog(root, weld=10), "a").code == "collapsed-by-weld"
    with pytest.raises(UsageError, match="weld="):
        catalog(root, weld=float("nan"))


def test_every_format_reaches_the_shards(tree, tmp_path, client):
    root = tree(*(f"cup/{extension}.{extension}" for extension in CONTENTS))
    out = tmp_path / "out"
    shardwright.convert(root, out, points=16, sampling="farthest", cluster=client)
    samples = list(shardwright.open_dataset(out))
    assert sorted(sample["json"]["id"] for sample in samples) == sorted(f"cup/{name}" for name in CONTENTS)
    assert {sample["pcd.npy"].shape for sample in samples} == {(16, 3)}
    assert "mesh folder" in run("convert", root, tmp_path / "other", "--dry-run").output


def test_the_public_meshes_give_their_known_values(shared, tmp_path, client):
    shardwright.convert(shared / "meshes", tmp_path / "out", cluster=client)
    table = shardwright.stats(tmp_path / "out").set_index("id")
    rows = known_meshes(shared)
    assert len(table) == len(rows)
    for row in rows:
        found = table.loc[row["file"].rpartition(".")[0]]
        assert_known_topology(found, row)
        if row["area"]:
            assert found["area"] == pytest.approx(float(row["area"]), rel=float(row["area_rtol"])), row[
                "file"
            ]
    findings = shardwright.validate(tmp_path / "out", cluster=client).findings
    assert [finding for finding in findings if finding.is_error] == []


def test_a_tolerant_weld_closes_a_public_cad_export(shared):
    members = read(catalog(locate(shared / "meshes"), weld=1e-6), "featuretype").members
    found = describe(members["vertices.npy"], members["faces.npy"], None)
    assert (found["vertices"], found["watertight"], found["genus"]) == (1722, True, 9)


@pytest.mark.parametrize(
    "pattern", ["{kind}/{split}/a.obj", "{split}/{kind}/a.obj", "{split}/{split}/{kind}/a.obj"]
)
def test_a_class_may_be_called_train(tree, pattern):
    places = {
        pattern.format(kind=kind, split=split): (kind, split)
        for kind in ("car", "plane", "train")
        for split in ("train", "test")
    }
    found = catalog(tree(*places), points=4)
    said = {
        f"{name}.obj": (read(found, name).labels["category"], split)
        for split, names in ids(found).items()
        for name in names
    }
    assert (said, found.findings) == (places, [])
