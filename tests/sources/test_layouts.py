import json
import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import shardwright
from tests.support import downloads as made
from tests.support.downloads import CHAIR, cloud, colors, normals, npy, npz, parts, spike, table, write
from tests.support.peers import run_with

PAGE = Path(__file__).parents[2] / "docs/layouts.md"
ONE_EACH = {"train": 1, "val": 1}
# By the name of OUT: the download, its splits, its categories, and what each attribute must be.
DATASETS = {
    "modelnet40": (
        lambda: made.zipped(made.below("modelnet40_ply_hdf5_2048", made.modelnet_hdf5())),
        {"train": 3, "test": 1},
        {"airplane", "bed"},
        {"normals": normals},
    ),
    "modelnet40-normals": (
        made.modelnet_resampled,
        {"train": 2, "test": 1},
        {"bed", "night_stand"},
        {"normals": normals},
    ),
    "scanobjectnn": (made.scanobjectnn, {"train": 1, "test": 1}, {"bag", "bin"}, {"mask": parts}),
    "shapenetpart-2048": (made.shapenet_part_hdf5, ONE_EACH, {"Airplane", "Chair"}, {"pid": parts}),
    "shapenetpart": (
        made.shapenet_part,
        ONE_EACH,
        {"Airplane", "Chair"},
        {"normals": normals, "segment": parts},
    ),
    "shapenetpart-pts": (made.shapenet_part_pts, ONE_EACH, {"Airplane", "Chair"}, {"segment": parts}),
    "shapenet55": (made.shapenet55, {"train": 1, "test": 1}, {made.AIRPLANE, CHAIR}, {}),
    "pcn": (made.pcn, ONE_EACH, {"chair"}, {"partial_00": lambda points: points[:10]}),
    "openshape": (made.openshape, {"train": 2}, {None}, {"colors": colors}),
    "occupancy": (
        made.occupancy_networks,
        ONE_EACH,
        {"chair"},
        {
            "normals": normals,
            "points": lambda _: cloud(9, 21),
            "occupancies": lambda _: parts(cloud(9, 21)) > 1,
        },
    ),
    "scannet": (made.pointcept, {"train": 2, "val": 1}, {None}, {"colors": colors, "segment": parts}),
    "s3dis": (made.s3dis, {"train": 1, "test": 1}, {None}, {"colors": colors, "segment": parts}),
    "kitti": (
        made.semantic_kitti,
        ONE_EACH,
        {None},
        {"segment": parts, "instance": lambda p: np.full(len(p), 3), "intensity": lambda p: p[:, 0]},
    ),
    "shapenet": (made.shapenet_zips, {"train": 2}, {made.AIRPLANE, CHAIR}, {}),
    "trellis": (made.trellis, {"train": 2}, {None}, {}),
    "abo": (lambda: made.abo()["abo-3dmodels.tar"], {"train": 2}, {None}, {}),
}
COMMANDS = [shlex.split(line)[2:] for line in PAGE.read_text().split("```")[1].splitlines()[1:]]


@pytest.fixture
def convert(tmp_path):
    def convert(files, **options):
        result = shardwright.convert(write(tmp_path / "src", files), tmp_path / "out", **options)
        return result, {sample["json"]["id"]: sample for sample in shardwright.open_dataset(tmp_path / "out")}

    return convert


def refusal(convert, files, **options):
    with pytest.raises(shardwright.DataError) as raised:
        convert(files, **options)
    [finding] = [one for one in raised.value.findings if one.is_error]
    return f"{finding.code}: {finding}. {finding.remedy}"


def said(result):
    findings = [*result.findings, *getattr(result, "notes", ())]
    return " ".join(f"{finding.code}: {finding}. {finding.remedy}" for finding in findings)


def test_the_page_has_a_command_for_each_dataset():
    assert [command[1] for command in COMMANDS] == list(DATASETS)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[1])
def test_the_documented_command_converts_the_dataset(command, tmp_path):
    src, name, *flags = command
    download, splits, categories, attributes = DATASETS[name]
    if name.startswith(("modelnet40", "scanobjectnn", "shapenetpart-2048")):
        pytest.importorskip("h5py")
    files = download()
    write(tmp_path, made.below(src, files) if isinstance(files, dict) else {src: files})
    options = {flags[0][2:].replace("-", "_"): (flags[1:] or [True])[0]} if flags else {}
    result = shardwright.convert(tmp_path / src, tmp_path / name, **options)

    assert not result.findings
    assert {split: len(shardwright.open_dataset(tmp_path / name, split)) for split in splits} == splits
    samples = list(shardwright.open_dataset(tmp_path / name))
    assert len(samples) == sum(splits.values())
    assert {sample["json"].get("category") for sample in samples} == categories
    for sample in samples:
        assert ("vertices.npy" in sample) == (name in ("shapenet", "trellis", "abo"))
        for member, truth in attributes.items():
            np.testing.assert_array_equal(sample[f"{member}.npy"], truth(sample["pcd.npy"]))
            assert truth is not parts or sample[f"{member}.npy"].dtype.kind == "i"


def test_a_split_may_lack_labels_but_one_sample_may_not(convert, tmp_path):
    files = made.scenes("train/a", "train/b", "test/c")
    _, samples = convert(files)
    assert ["segment.npy" in samples[name] for name in ("train/a", "test/c")] == [True, False]
    assert not [one for one in shardwright.validate(tmp_path / "out").findings if one.is_error]
    (tmp_path / "src/train/b/segment.npy").unlink()
    assert re.match("missing-file: train/b.*no file for segment", refusal(convert, {}))


@pytest.mark.parametrize("name", ["segment", "curvature"])
def test_an_array_of_another_length_is_a_finding_with_both(convert, name):
    files = made.scenes("a", "b") | {f"a/{name}.npy": npy(np.zeros(40)), f"b/{name}.npy": npy(np.zeros(33))}
    assert re.match(rf"row-mismatch: b: .*b/{name}.npy.* 33 rows.* 41 points", refusal(convert, files))


def test_labels_without_their_cloud_are_a_finding(convert):
    files = made.semantic_kitti() | {"dataset/sequences/00/labels/000001.label": bytes(8)}
    assert refusal(convert, files).startswith("missing-file: 00/000001")


def test_invalid_points_take_the_rows_of_other_files_with_them(convert):
    points = cloud(0)
    files = made.scenes("a") | {"a/coord.npy": npy(np.where(np.arange(40)[:, None] == 7, np.nan, points))}
    sample = convert(files, drop_invalid_points=True)[1]["a"]
    np.testing.assert_array_equal(sample["segment.npy"], parts(np.delete(points, 7, axis=0)))


@pytest.mark.parametrize("form", ["{1}/{0}.npy", "train/{1}/{0}.npy", "{1}/chair/{0}.npy", "{0}_{1}.npy"])
def test_arrays_named_for_what_they_hold_are_never_clouds(convert, form):
    arrays = {"points": cloud(0), "colors": colors(cloud(0))}
    [sample] = convert({form.format("a", name): npy(array) for name, array in arrays.items()})[1].values()
    np.testing.assert_array_equal(sample["colors.npy"], colors(sample["pcd.npy"]))


def test_a_listed_id_without_a_file_and_one_in_two_splits_are_findings(convert):
    lists = {"modelnet40_test.txt": "night_stand_0002\nbed_0009\n"}
    assert refusal(convert, made.modelnet_resampled() | lists).startswith("missing-file: bed_0009")
    lists = {"modelnet40_test.txt": "night_stand_0002\nbed_0001\n"}
    assert refusal(convert, lists).startswith("listed-twice: bed_0001")


def test_a_variant_takes_its_own_lists_and_class_numbers(convert):
    _, samples = convert(made.modelnet_resampled(), variant="modelnet10")
    assert {name: one["json"]["label"] for name, one in samples.items()} == {
        "night_stand_0001": 0,
        "night_stand_0002": 0,
    }


def test_a_users_table_and_lists_apply_to_a_layout(convert, tmp_path):
    write(tmp_path, {"captions.csv": "a1,a jet\nz9,a boat\n", "lists/fit.txt": "a1\nb1\n"})
    options = {"metadata": tmp_path / "captions.csv", "columns": "id,caption", "join": "left"}
    _, samples = convert(made.shapenet_part(), splits=tmp_path / "lists", **options)
    assert {one["json"]["category"]: one["json"]["caption"] for one in samples.values()} == {
        "Airplane": "a jet",
        "Chair": None,
    }
    assert len(shardwright.open_dataset(tmp_path / "out", "fit")) == 2


def test_a_decomposed_name_gives_the_usual_id(convert):
    assert list(convert(made.scenes("cafe\u0301"))[1]) == ["caf\xe9"]


def test_a_damaged_line_of_s3dis_is_named_or_dropped(convert):
    files, path = made.s3dis(), "Area_5/WC_1/Annotations/wall_1.txt"
    files[path] += "1.0 2.0 3.0 185\x10187 182\n"
    assert f"wall_1.txt: line {files[path].count(chr(10))} holds a control" in refusal(convert, files)
    assert len(convert({}, drop_invalid_points=True)[1]["Area_5/WC_1"]["pcd.npy"]) == 40


def test_partial_views_are_normalised_with_the_complete_cloud(convert):
    sample = convert(made.pcn(), normalize="sphere")[1][f"{CHAIR}/c0"]
    np.testing.assert_allclose(sample["partial_01.npy"], sample["pcd.npy"][:11], atol=1e-6)


def test_a_saved_dict_gives_texts_and_features_but_runs_no_code(convert):
    sample = convert(made.openshape())[1]["Objaverse/000-001/u1"]
    assert (sample["json"]["text"], sample["json"]["original_id"]) == (["a thing"], "u1")
    np.testing.assert_array_equal(sample["text_feat_original.npy"], np.ones((1, 1, 8)))
    other = made.tarred({"000-002/u2.npy": npy({"xyz": cloud(0), "when": Path("x")})})
    assert refusal(convert, {"Objaverse/000-002.tar": other}).startswith("unsafe-pickle")


def test_npz_clouds_keep_their_attributes_only_when_asked(convert):
    files = {"chair/a.npz": npz(points=cloud(0), rgb=colors(cloud(0)), label=parts(cloud(0)), scale=2.0)}
    result, samples = convert(files)
    assert [name for name in samples["chair/a"] if "__" not in name] == ["pcd.npy", "json"]
    assert "left out colors, label, scale" in said(result)
    sample = convert({}, attributes="all", points=9)[1]["chair/a"]
    np.testing.assert_array_equal(sample["colors.npy"], colors(sample["pcd.npy"]))
    assert sample["json"] == {"id": "chair/a", "category": "chair", "scale": 2.0}


def test_a_separator_at_the_end_of_each_line_adds_no_attribute(convert):
    text = table(cloud(0), normals(cloud(0)), separator=",").replace("\n", ",\n")
    sample = convert({"a.txt": text}, attributes="all")[1]["a"]
    assert [name for name in sample if name.endswith("npy")] == ["pcd.npy", "normals.npy"]


def test_side_files_are_kept_when_asked_and_count_for_a_rerun(convert, tmp_path):
    files = {
        "a.obj": spike(1),
        "a.txt": "\ufeffa spike",
        "a.json": '{"size": 3}',
        "views/a.png": made.picture(),
    }
    result, samples = convert(files)
    assert "txt" not in samples["a"]
    assert re.search("unused-files: .*a.txt.*--source stems", said(result))
    sample = convert({}, attributes="all", overwrite=True)[1]["a"]
    assert (sample["txt"], sample["json"]["size"], "views.png" in sample) == ("a spike", 3, True)
    assert convert({"a.txt": "a thorn"}, attributes="all")[1]["a"]["txt"] == "a thorn"


def test_path_patterns_in_a_settings_file_repeat_the_run(convert, tmp_path):
    files = {}
    for seed, name in enumerate(["fit/cup/x", "hold/cup/x"]):
        files |= {f"{name}/p.xyz": table(cloud(seed)), f"{name}/l.txt": table(parts(cloud(seed)))}
    files |= {"pictures/x/0.png": made.picture(), "pictures/x/1.png": made.picture()}
    settings = """[paths]
        segment.npy = "{split}/{category}/{id}/l.txt"
        pcd = "{split}/{category}/{id}/p.xyz"
        "view_{n}.png" = "pictures/{id}/{n}.png"
    """
    _, samples = convert(files, config=write(tmp_path, {"run.toml": settings}) / "run.toml")
    sample = samples["hold/cup/x"]
    np.testing.assert_array_equal(sample["segment.npy"], parts(cloud(1)))
    assert (sample["json"]["category"], "view_1.png" in sample) == ("cup", True)
    shardwright.convert(
        tmp_path / "src", tmp_path / "again", config=tmp_path / "out/.shardwright/settings.toml"
    )
    shard = "hold/hold-00000.tar"
    assert (tmp_path / "again" / shard).read_bytes() == (tmp_path / "out" / shard).read_bytes()


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ("colors={id}/color.npy", "needs a pattern for pcd"),
        ("pcd=../{id}/coord.npy", "inside SRC"),
        ("pcd={id/coord.npy", "stray brace"),
        ("pcd={id}/cord.npy", "matches no file.*a/color.npy"),
        ("pcd={id}/coord.npy,colors={id}/colour.npy", "for colors.*matches no file"),
        ("pcd={id}/coord.npy,colors={id}/{name}.npy", "which the shape's pattern lacks"),
        ("pcd={where}", "Name one with --metadata"),
    ],
)
def test_a_wrong_pattern_is_a_wrong_call(convert, paths, words):
    with pytest.raises(shardwright.UsageError) as raised:
        convert(made.scenes("a"), paths=paths)
    assert re.search(words, raised.value.args[0])


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("../x.obj", "outside-source"),
        ("https://example.org/x.obj", "outside-source"),
        ("y.obj", "missing-file"),
    ],
)
def test_a_table_of_paths_stays_inside_the_source(convert, tmp_path, cell, code):
    write(tmp_path, {"x.obj": spike(1)})
    files = {"a.obj": spike(1), "metadata.csv": f"id,where\na,a.obj\nb,{cell}\n"}
    assert refusal(convert, files, paths={"mesh": "{where}"}).startswith(f"{code}: b")


class TestHdf5:
    @pytest.fixture(autouse=True)
    def h5py(self):
        return pytest.importorskip("h5py")

    @pytest.mark.parametrize("shuffle", [False, True])
    def test_rows_equal_those_that_h5py_reads(self, convert, monkeypatch, h5py, tmp_path, shuffle):
        monkeypatch.setattr("shardwright.sources.hdf5.files._BLOCK_BYTES", 1)
        data = np.random.default_rng(0).random((23, 11, 3)).astype(">f4")
        _, samples = convert({"a.h5": made.h5((3, 4, 2), data=data)}, shuffle=shuffle)
        with h5py.File(tmp_path / "src/a.h5") as file:
            np.testing.assert_array_equal(
                [samples[name]["pcd.npy"] for name in sorted(samples)], file["data"]
            )

    def test_variants_must_be_chosen(self, convert):
        text = refusal(convert, made.scanobjectnn())
        assert re.match(
            "several-variants.*main_split_nobg/objectdataset_augmentedrot_scale75.*--variant", text
        )
        assert len(convert({}, variant="main_split/*")[1]) == 4

    def test_one_file_may_be_the_source(self, tmp_path):
        write(tmp_path, made.modelnet_hdf5())
        shardwright.convert(tmp_path / "ply_data_train0.h5", tmp_path / "out")
        assert len(shardwright.open_dataset(tmp_path / "out")) == 2

    @pytest.mark.parametrize(
        ("change", "words"),
        [
            (lambda: {"shape_names.txt": "airplane\n"}, "unknown-class"),
            (lambda: {"ply_data_train1.h5": made.rows([2])[:900]}, "damaged-hdf5"),
            (lambda: {"test_files.txt": "x/ply_data_test1.h5"}, "missing-file.*ply_data_test1.h5"),
            (
                lambda: {"ply_data_test_0_id2file.json": json.dumps(["a", "b"])},
                "row-mismatch.*2 rows.* has 1",
            ),
            (
                lambda: {"ply_data_train1.h5": made.h5(data=cloud(0)[None], pid=np.ones((1, 9)))},
                "9 rows.*40 p",
            ),
            (
                lambda: {"ply_data_train1.h5": made.h5(data=cloud(0)[None], label=[0, 1])},
                "2 rows.*data has 1",
            ),
        ],
    )
    def test_what_does_not_fit_is_a_finding(self, convert, change, words):
        with pytest.raises(shardwright.DataError) as raised:
            convert(made.modelnet_hdf5() | change())
        assert re.search(words, said(raised.value))

    def test_links_to_other_files_are_not_followed(self, convert, h5py, tmp_path):
        write(tmp_path, {"src/a.h5": made.rows([0]), "other.h5": made.rows([0], pid=parts)})
        with h5py.File(tmp_path / "src/a.h5", "r+") as file:
            file["pid"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "pid")
        result, samples = convert({})
        assert "pid.npy" not in samples["a/00000"]
        assert "did not use pid" in said(result)


PROSE = {f"books/{name}.txt": f"Once upon a time there was a {name}." for name in ("fox", "hen")}
MESHES = {"a.obj": spike(1), "b.obj": spike(2)}
MANY = {f"more/{length}.obj": spike(length) for length in range(3, 12)}


@pytest.mark.slow
@pytest.mark.parametrize("files", [PROSE, MESHES], ids=["prose", "meshes"])
@pytest.mark.parametrize(
    "stray",
    [
        {"old.zip": made.zipped({"c.obj": spike(3)})},
        {"old.tar.gz": made.tarred({"c.obj": spike(3)}, "gz")},
        {"shard.tar": made.tarred({"0.cls": "1"}), "cut.zip": b"PK\3\4"},
        {"weights.h5": b"?", "stats.npz": npz(points=cloud(0))},
        {"scores.txt": table(cloud(0))},
    ],
    ids=lambda files: min(files),
)
def test_stray_files_do_not_change_the_reading(tmp_path, files, stray):
    result = shardwright.convert(write(tmp_path / "src", files | stray), tmp_path / "out")
    assert all(one.code == "unread-format" for one in result.findings)
    keys = {sample["__key__"].replace("%2F", "/") for sample in shardwright.open_dataset(tmp_path / "out")}
    assert keys - {"scores"} == {name[:-4] for name in files}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (MESHES | {"all.zip": made.zipped(MANY)}, "ambiguous-source.*--source archives"),
        (PROSE | {f"{n}.txt": table(cloud(n)) for n in range(2)}, "ambiguous-source.*--source text"),
        ({"a.txt": "1\n2\n3\n", "b.txt": "4 5\n6 7\n"}, "unknown-source.*hold numbers.*--source text"),
        ({"train.txt": "a\nb\n", "a.pth": pickle.dumps(1)}, "unknown-source.*a.pth.*--source text"),
        (made.pcn() | made.semantic_kitti(), "ambiguous-source.*--source pcn.*--source semantic_kitti"),
        (
            made.shapenet55() | {f"{n}.npy": npy(cloud(n)) for n in range(9)},
            "mostly-unused.*--source shapenet55",
        ),
    ],
)
def test_a_doubtful_reading_is_refused_until_it_is_named(convert, tmp_path, files, words):
    assert re.match(words, refusal(convert, files))
    shardwright.convert(tmp_path / "src", tmp_path / "out", source=words.rpartition(" ")[2])


@pytest.mark.parametrize(
    ("files", "earlier", "better"),
    [
        (made.shapenet_part(), "text", "shapenet_part"),
        (made.shapenet55(), "mesh_folder", "shapenet55"),
        (made.shapenet_zips() | {"README.txt": "Meshes."}, "text", "archives"),
    ],
)
def test_a_rerun_keeps_its_reading_and_names_the_better_one(tmp_path, files, earlier, better):
    src, out = write(tmp_path / "src", files), tmp_path / "out"
    shardwright.convert(src, out, source=earlier)
    before = (out / "train/train-00000.tar").stat()
    assert f"--source {better} --overwrite" in said(shardwright.convert(src, out))
    assert (out / "train/train-00000.tar").stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.slow
def test_the_segmentation_example_learns_the_parts(convert, tmp_path):
    convert(
        made.scenes(*(f"{split}/{n}" for split, count in [("train", 48), ("val", 8)] for n in range(count)))
    )
    example = PAGE.parents[1] / "examples/train_segmentation.py"
    options = ["--held-out", "val", "--points", "64", "--workers", "0"]
    printed = run_with("torch", example, tmp_path / "out", *options)
    # Guessing among the four parts gives 0.14.
    assert float(printed.split()[-1]) > 0.5


def test_positions_that_are_one_number_are_a_finding(tmp_path):
    for name, points in {"a": np.ones((5, 3)), "b": np.float64(1), "c": np.ones((5, 3))}.items():
        (folder := tmp_path / "source" / name).mkdir(parents=True)
        np.save(folder / "coord.npy", points)
        np.save(folder / "color.npy", np.ones((5, 3), np.uint8))
    result = shardwright.convert(
        tmp_path / "source", tmp_path / "out", source="sample_folders", on_error="skip"
    )
    assert (result.samples, [finding.sample for finding in result.skipped]) == (2, ["b"])
    assert "the shape () is not a point cloud" in result.skipped[0].cause
