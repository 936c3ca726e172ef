"""Attributes and side files reach the right sample, whole, or there is a finding."""

import json
import shutil

import numpy as np
import pytest

import shardwright
from shardwright.sources.layout.beside import side_files
from tests.support import codes
from tests.support import downloads as made
from tests.support.downloads import CHAIR, cloud, colors, npy, npz, parts, table, write


@pytest.fixture
def convert(tmp_path):
    def convert(files, **options):
        result = shardwright.convert(write(tmp_path / "src", files), tmp_path / "out", **options)
        return result, {sample["json"]["id"]: sample for sample in shardwright.open_dataset(tmp_path / "out")}

    return convert


def errors(convert, files, **options):
    with pytest.raises(shardwright.DataError) as raised:
        convert(files, **options)
    return [(one.code, one.sample) for one in raised.value.findings if one.is_error]


def labelled(name, seed, labels="{}.seg"):
    text = "".join(f"{label}\n" for label in parts(cloud(seed)))
    return {f"{name}.xyz": table(cloud(seed)), labels.format(name): text}


@pytest.mark.parametrize(
    ("download", "gone"),
    [
        (made.modelnet_resampled, "modelnet40_t*.txt"),
        (made.semantic_kitti, "**/*.label"),
        (lambda: labelled("a", 0) | labelled("b", 1), "*.seg"),
    ],
    ids=["lists", "labels", "side files"],
)
def test_a_rerun_is_refused_once_lists_or_labels_have_gone(convert, tmp_path, download, gone):
    convert(download(), attributes="all")
    for file in list((tmp_path / "src").glob(gone)):
        file.unlink()
    assert errors(convert, {}, attributes="all") == [("part-lost", None)]


def test_a_batch_without_labels_can_be_appended(convert, tmp_path):
    files = made.semantic_kitti()
    convert(files)
    shutil.rmtree(tmp_path / "src")
    sweep = files["dataset/sequences/00/velodyne/000000.bin"]
    _, samples = convert({"sequences/11/velodyne/000000.bin": sweep}, append=True)
    assert {name[:2]: "segment.npy" in one for name, one in samples.items()} == {"00": 1, "08": 1, "11": 0}


def test_a_download_without_its_lists_gives_a_warning(convert):
    files = {name: text for name, text in made.modelnet_resampled().items() if "_t" not in name}
    assert codes(convert(files)[0].warnings) == ["lists-absent"]
    assert not convert({}, split_ratio="a=0.5,b=0.5", overwrite=True)[0].warnings


def test_pcn_misses_views_and_shapes_that_its_index_names(convert):
    files = made.pcn()
    files["PCN.json"] = json.dumps([{"taxonomy_id": CHAIR, "taxonomy_name": "chair", "test": ["gone"]}])
    assert codes(convert(files)[0].warnings) == ["listed-absent"]
    bare = {f"train/complete/{CHAIR}/bare.pcd": files[f"train/complete/{CHAIR}/c0.pcd"]}
    assert errors(convert, bare) == [("missing-file", f"{CHAIR}/bare")]


def test_an_array_that_is_short_in_one_file_is_a_finding(convert):
    files = {f"{n}.npz": npz(points=cloud(n), curvature=np.zeros(39 if n == 1 else 40)) for n in range(3)}
    assert errors(convert, files, attributes="all") == [("row-mismatch", "1")]


def test_an_array_that_is_as_long_as_one_cloud_by_chance_stays_whole(convert):
    files = {f"{n}.npz": npz(points=cloud(n, n), embedding=np.arange(32.0)) for n in (20, 25, 32)}
    _, samples = convert(files, attributes="all", points=8)
    assert [one["embedding.npy"].tolist() for one in samples.values()] == [list(range(32))] * 3


@pytest.mark.parametrize(("name", "values"), [("partial", cloud(1)), ("sdf", cloud(1)[:, 0])])
def test_values_that_may_be_in_the_shapes_frame_are_not_left_behind_in_silence(convert, name, values):
    files = {"a.npz": npz(points=cloud(0), curvature=cloud(0)[:, 0], **{name: values})}
    result, _ = convert(files, attributes="all", normalize="sphere")
    assert [(note.code, note.member) for note in result.notes] == [("not-normalized", f"{name}.npy")]


def test_columns_that_are_read_in_two_ways_give_a_warning_until_they_are_named(convert):
    files = {"dark.npy": npy(np.c_[cloud(0), np.zeros(40)]), "lit.npy": npy(np.c_[cloud(1), cloud(1)[:, 0]])}
    (warning,) = convert(files, attributes="all")[0].warnings
    assert warning.cause == "column 4 was read as intensity in lit, and as segment in dark"
    result, samples = convert({}, attributes="intensity")
    assert (result.warnings, samples["dark"]["intensity.npy"].tolist()) == ([], [0] * 40)


def test_an_attribute_that_no_file_has_gives_a_warning(convert):
    files = {"a.xyz": "x y z red green blue\n" + table(cloud(0), colors(cloud(0)))}
    (warning,) = convert(files, attributes="lable,red")[0].warnings
    assert (warning.code, warning.cause) == ("unmatched-attribute", "no sample has 'lable'")


@pytest.mark.parametrize("is_text", [True, False])
def test_each_triangle_gets_the_label_of_its_ply_face(convert, is_text):
    points, faces = cloud(0, 5), [([0, 1, 2, 3], 7), ([0, 1], 8), ([2, 3, 4], 9)]
    head = (
        f"ply\nformat {'ascii' if is_text else 'binary_little_endian'} 1.0\nelement vertex 5\n"
        "property float x\nproperty float y\nproperty float z\nelement face 3\n"
        "property list int int vertex_indices\nproperty int label\nend_header\n"
    )
    rows = [[len(corners), *corners, label] for corners, label in faces]
    if is_text:
        data = head + table(points) + "".join(" ".join(map(str, row)) + "\n" for row in rows)
    else:
        data = head.encode() + points.tobytes() + np.concatenate(rows).astype("<i4").tobytes()
    assert "left out the faces' label" in [note.cause for note in convert({"a.ply": data})[0].notes]
    assert convert({}, attributes="label")[1]["a"]["face_label.npy"].tolist() == [7, 7, 9]


def test_one_shape_without_its_labels_is_a_finding(convert):
    files = labelled("a", 0) | labelled("b", 1) | {"c.xyz": table(cloud(2))}
    assert errors(convert, files, attributes="all") == [("missing-file", "c")]


@pytest.mark.parametrize("labels", ["{}.seg", "{}.txt"])
def test_labels_are_kept_where_only_one_split_has_them(convert, labels):
    files = labelled("train/a", 0, labels) | {f"test/{n}.xyz": table(cloud(n)) for n in (1, 2)}
    options = {"source": "stems"} if labels.endswith("txt") else {"attributes": "segment"}
    sample = convert(files, points=9, **options)[1]["train/a"]
    np.testing.assert_array_equal(sample["segment.npy"], parts(sample["pcd.npy"]))


def test_a_side_file_goes_to_the_shape_of_its_own_split_or_to_none():
    shapes = ["train/points/0.ply", "test/points/0.ply", "train/points/1.ply"]
    labels = ["train/labels/0.txt", "test/labels/0.txt", "test/labels/1.seg"]
    assert side_files(shapes, [*shapes, *labels]) == {
        shapes[0]: [("segment", labels[0])],
        shapes[1]: [("segment", labels[1])],
    }


def test_labels_in_a_format_that_is_not_read_are_refused(convert):
    files = {"a/p.npy": npy(cloud(0)), "a/l.bin": bytes(40)}
    paths = {"pcd": "{id}/p.npy", "segment": "{id}/l.bin"}
    assert errors(convert, files, paths=paths) == [("unsupported-mesh", "a")]


def test_a_split_in_a_pattern_is_spelled_as_in_a_table(convert):
    result, _ = convert({"Train/a/p.npy": npy(cloud(0))}, paths={"pcd": "{split}/{id}/p.npy"})
    assert [shard.split for shard in result.shards] == ["train"]


def test_a_column_called_split_is_said_to_be_only_a_label(convert):
    result, _ = convert({"a.xyz": table(cloud(0)), "metadata.csv": "id,split\na,test\n"})
    assert codes(result.notes) == ["split-column"]


def test_appending_warns_of_a_lacking_attribute_and_of_an_excluded_sample_that_stays(convert, tmp_path):
    convert({"a.xyz": "x y z label\n" + table(cloud(0), parts(cloud(0)))}, attributes="all")
    exclude = write(tmp_path, {"exclude.txt": "a\n"}) / "exclude.txt"
    result, _ = convert({"b.xyz": table(cloud(1))}, attributes="all", append=True, exclude=exclude)
    assert sorted(codes(result.warnings)) == ["not-appended", "unlike-members"]
