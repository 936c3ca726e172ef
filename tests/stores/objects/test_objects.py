import io
import json
import pickle
import shutil
import tarfile

import numpy as np
import pyarrow.parquet as pq
import pytest

import shardwright
from shardwright import DataError, Reporter, UsageError
from shardwright.engine.lease import Lease
from shardwright.storage import locate
from shardwright.stores.objects.building.build import build_objects
from shardwright.stores.objects.building.openpcdet import import_objects
from shardwright.stores.objects.format import ObjectStore
from tests.support import codes
from tests.support.loopback import web_server
from tests.support.objects import edit_pickle, empty_scene, inside, make_scene, write_database, write_kitti


@pytest.fixture
def kitti(tmp_path):
    return write_kitti(tmp_path / "kitti")


def stored(out, features=4):
    """A store's rows with their points, read as docs/objects.md describes the files."""
    rows = pq.read_table(out / "objects.parquet").to_pylist()
    points = np.fromfile(out / "points.bin", "<f4").reshape(-1, features)
    clouds = np.split(points, np.cumsum([row["points"] for row in rows])[:-1])
    return [row | {"cloud": cloud} for row, cloud in zip(rows, clouds, strict=True)]


def assert_holds_scenes(out, numbers):
    rows = iter(stored(out))
    for number in numbers:
        points, boxes, names = make_scene(number)
        for place, (box, name) in enumerate(zip(boxes, names, strict=True)):
            row = next(rows)
            assert (row["scene"], row["name"], row["gt_idx"]) == (f"{number:06d}", name, place)
            np.testing.assert_allclose(row["box"], box, atol=1e-9)
            np.testing.assert_allclose(row["cloud"], points[inside(points, box)] - [*box[:3], 0], atol=1e-6)
    assert next(rows, None) is None


def failure(function, *arguments, **options):
    with pytest.raises(DataError) as caught:
        function(*arguments, **options)
    return caught.value.findings


def test_kitti_train_split(kitti, client):
    packed = build_objects(kitti, kitti / "objects", cluster=client)
    assert packed.classes == {"Car": 8, "Pedestrian": 4, "Van": 4}
    assert_holds_scenes(kitti / "objects", range(4))
    rows = stored(kitti / "objects")
    assert [row["difficulty"] for row in rows[:4]] == [0, 1, 2, -1]
    assert (rows[0]["bbox"], rows[0]["score"], rows[3]["points"]) == ([9, 100, 50, 139], -1, 0)
    assert sorted(path.name for path in (kitti / "objects").iterdir()) == [
        "objects.json",
        "objects.parquet",
        "points.bin",
    ]


def test_splits_and_classes(kitti, tmp_path, client):
    build_objects(kitti / "training", tmp_path / "val", split="val", cluster=client)
    assert_holds_scenes(tmp_path / "val", [4])
    with pytest.raises(UsageError, match="train, val"):
        build_objects(kitti, tmp_path / "test", split="test")
    shutil.rmtree(kitti / "ImageSets")
    assert build_objects(kitti, tmp_path / "vans", classes=["Van"], cluster=client).classes == {"Van": 5}
    assert codes(failure(build_objects, kitti, tmp_path / "none", classes=["van"], cluster=client)) == [
        "no-objects"
    ]


def test_text_files_as_editors_save_them_and_a_frame_without_objects(kitti, tmp_path, client):
    for file in kitti.rglob("*.txt"):
        file.write_bytes(
            b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b" \r\n\r\n").replace(b" ", b"\t")
        )
    (kitti / "training/label_2/000003.txt").write_text("")
    build_objects(kitti, tmp_path / "out", cluster=client)
    assert_holds_scenes(tmp_path / "out", range(3))


def test_all_bad_frames_are_reported_at_once(kitti, tmp_path, client):
    (kitti / "training/velodyne/000000.bin").write_bytes(bytes(18))
    (kitti / "training/label_2/000001.txt").write_text("Car 0 0 nan\n")
    (kitti / "training/calib/000002.txt").write_text("R0_rect: 1 2 3\n")
    (kitti / "training/label_2/000003.txt").write_bytes(b"\x80\x81")
    findings = failure(build_objects, kitti, tmp_path / "out", cluster=client)
    assert [(f.code, f.sample, f.file.split("/")[-2]) for f in findings] == [
        ("bad-scene", f"00000{n}", folder)
        for n, folder in enumerate(["velodyne", "label_2", "calib", "label_2"])
    ]
    assert codes(failure(ObjectStore, locate(tmp_path / "out"))) == ["unfinished"]
    (kitti / "training/calib/000001.txt").unlink()
    assert codes(failure(build_objects, kitti, tmp_path / "out")) == ["missing-scene-file"]


def test_a_second_run_does_only_what_is_left(tmp_path, client):
    kitti, out, totals = write_kitti(tmp_path / "kitti", frames=70), tmp_path / "out", []
    scan = kitti / "training/velodyne/000066.bin"
    whole = scan.read_bytes()
    scan.write_bytes(whole[:-1])
    failure(build_objects, kitti, out, cluster=client)
    scan.write_bytes(whole)

    class Totals(Reporter):
        def progress(self, stage, done, total):
            totals.append((stage, total.shards))

    assert build_objects(kitti, out, cluster=client, reporter=Totals()).written
    assert set(totals) == {("cut", 1), ("pack", 2)}
    assert_holds_scenes(out, range(69))
    assert not build_objects(kitti, out).written


@pytest.mark.parametrize("name", ["points.bin", "objects.parquet"])
def test_a_second_run_mends_a_flipped_bit(kitti, tmp_path, client, name):
    build_objects(kitti, tmp_path / "out", cluster=client)
    whole = (file := tmp_path / "out" / name).read_bytes()
    file.write_bytes(whole[:40] + bytes([whole[40] ^ 1]) + whole[41:])
    assert build_objects(kitti, tmp_path / "out", cluster=client).written
    assert file.read_bytes() == whole


def test_another_store_is_replaced_only_when_asked(kitti, tmp_path, client):
    build_objects(kitti, tmp_path / "out", cluster=client)
    with pytest.raises(UsageError, match="overwrite="):
        build_objects(kitti, tmp_path / "out", split="val")
    in_use = ObjectStore(locate(tmp_path / "out"))
    before = in_use.read(0).copy()
    build_objects(kitti, tmp_path / "out", split="val", overwrite=True, cluster=client)
    assert_holds_scenes(tmp_path / "out", [4])
    np.testing.assert_array_equal(in_use.read(0), before)


def test_an_out_that_is_not_ours_is_left_alone(kitti, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/objects.json").write_text("{}")
    (tmp_path / "link").symlink_to(kitti / "training/calib")
    before = sorted(tmp_path.rglob("*"))
    for out, words in [
        ("kitti", "overlaps"),
        ("link/x", "overlaps"),
        ("other", "holds"),
        ("other/objects.json", "file"),
    ]:
        with pytest.raises(UsageError, match=words):
            build_objects(kitti, tmp_path / out, overwrite=True)
    with Lease(locate(tmp_path / "busy")):
        assert codes(failure(build_objects, kitti, tmp_path / "busy")) == ["in-use"]
    assert sorted(tmp_path.rglob("*")) == before


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def write_shard(file, members_of, numbers):
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w") as archive:
        for number in numbers:
            for suffix, data in members_of(*make_scene(number)).items():
                member = tarfile.TarInfo(f"{number:06d}.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


LAYOUTS = {
    "arrays": lambda p, b, n: {
        "points.npy": saved(np.save, p),
        "boxes.npy": saved(np.save, b),
        "names.npy": saved(np.save, n),
    },
    "labels": lambda p, b, n: {
        "pcd.npy": saved(np.save, p),
        "json": json.dumps({"gt_boxes": b.tolist(), "gt_names": n}).encode(),
    },
    "npz": lambda p, b, n: {
        "npz": saved(np.savez, points=p, boxes=b),
        "names.json": json.dumps(n).encode(),
        "jpg": b"?",
    },
    "raw": lambda p, b, n: {
        "points.bin": p.tobytes(),
        "boxes.npy": saved(np.save, b),
        "names.txt": "\n".join(n).encode(),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shards_of_scenes(tmp_path, client, layout):
    for name, numbers in {"train/train-0": [0, 1], "train/train-1": [2], "test/test-0": [3]}.items():
        write_shard(tmp_path / f"scenes/{name}.tar", LAYOUTS[layout], numbers)
    build_objects(tmp_path / "scenes", tmp_path / "out", cluster=client)
    assert_holds_scenes(tmp_path / "out", range(3))


def test_parts_of_a_scene_can_be_named(tmp_path, client):
    def members(p, b, n):
        return {
            "scan.npy": saved(np.save, p),
            "npz": saved(np.savez, boxes=b, names=n, difficulty=[2, 0, 1, -1]),
        }

    write_shard(tmp_path / "scenes/0.tar", members, [0])
    (finding,) = failure(build_objects, tmp_path / "scenes", tmp_path / "out", cluster=client)
    assert "scan" in finding.cause
    assert "--points" in finding.remedy
    build_objects(tmp_path / "scenes", tmp_path / "out", points="scan", cluster=client)
    assert [row["difficulty"] for row in stored(tmp_path / "out")] == [2, 0, 1, -1]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda p, b, n: (p, b, n[:2]), "bad-scene"),
        (lambda p, b, n: (p, b, [1, 2, 3, 4]), "bad-scene"),
        (lambda p, b, n: (p, b[:, :6], n), "bad-scene"),
        (lambda p, b, n: (p, b * np.nan, n), "bad-scene"),
        (lambda p, b, n: (p[:, :3], b, n), "mixed-objects"),
    ],
)
def test_scenes_that_do_not_fit(tmp_path, client, change, code):
    write_shard(tmp_path / "scenes/0.tar", LAYOUTS["arrays"], [0])
    write_shard(tmp_path / "scenes/1.tar", lambda *scene: LAYOUTS["arrays"](*change(*scene)), [1])
    findings = failure(build_objects, tmp_path / "scenes", tmp_path / "out", cluster=client)
    assert [(finding.code, finding.sample) for finding in findings] == [(code, "000001")]


def test_import_keeps_every_record_and_byte(tmp_path, client):
    file = write_database(tmp_path) / "dbinfos_a.pkl"
    import_objects(file, tmp_path / "out", cluster=client)
    records = [record for records in pickle.loads(file.read_bytes()).values() for record in records]
    for record, row in zip(records, stored(tmp_path / "out"), strict=True):
        assert row["cloud"].tobytes() == (tmp_path / record["path"]).read_bytes()
        assert (row["box"], row["scene"]) == (record["box3d_lidar"].tolist(), record["image_idx"])
        assert all(row[key] == record[key] for key in ("name", "gt_idx", "difficulty", "bbox", "score"))
    assert not import_objects(file, tmp_path / "out").written
    (tmp_path / records[0]["path"]).write_bytes(bytes(20))
    (tmp_path / records[1]["path"]).unlink()
    with pytest.raises(UsageError, match="overwrite="):
        import_objects(file, tmp_path / "out", features=4)
    findings = failure(import_objects, file, tmp_path / "again", features=4, cluster=client)
    assert [finding.code for finding in findings] == ["bad-object-file"] * 2


@pytest.mark.parametrize(
    "change",
    [
        {"path": "../outside.bin"},
        {"path": None},
        {"box3d_lidar": [1, 2, 3]},
        {"box3d_lidar": np.zeros(9)},
        {"box3d_lidar": np.full(7, np.inf)},
        {"num_points_in_gt": -1},
        {"difficulty": "easy"},
        {"score": 10**400},
    ],
    ids=lambda change: next(iter(change)),
)
def test_import_names_a_bad_record(tmp_path, change):
    file = write_database(tmp_path) / "dbinfos_a.pkl"
    edit_pickle(file, lambda classes: classes["Car"][1].update(change))
    (finding,) = failure(import_objects, file, tmp_path / "out")
    assert (finding.code, finding.sample, finding.file) == ("bad-object-record", "Car record 1", str(file))


def test_other_people_s_files_of_our_names_are_left_alone(kitti, out, client):
    out.mkdir()
    for name in ("points.bin", "objects.parquet", "objects.json"):
        (out / name).write_text("mine")
    with pytest.raises(UsageError, match="is not an object store"):
        build_objects(kitti, out, overwrite=True, cluster=client)
    assert {file.read_text() for file in out.iterdir()} == {"mine"}


def test_shards_are_not_written_into_a_store(kitti, out, convert, client):
    build_objects(kitti, out, cluster=client)
    with pytest.raises(UsageError, match="holds a store"):
        convert()


def test_kitti_s_test_split_is_not_cut_from_the_training_frames(kitti, out):
    (kitti / "testing").mkdir()
    with pytest.raises(UsageError, match="no labels"):
        build_objects(kitti, out, split="test")


def test_scenes_in_a_map_s_frame_keep_their_detail(tmp_path, out, client):
    centre, offsets = np.array([500_000.0, 5_400_000.1, 0]), np.array([[0.11, 0.13, 0], [0.62, 0.95, 0]])
    labels = {"boxes": [[*centre, 2, 2, 2, 0]], "names": ["Car"], "difficulty": "night"}
    scene = {"points.npy": centre + np.array([*offsets, [0, 1.1, 0]]), "json": labels}
    shardwright.write_dataset([scene], tmp_path / "scenes", cluster=client)
    build_objects(tmp_path / "scenes", out, cluster=client)
    np.testing.assert_allclose(stored(out, 3)[0]["cloud"], offsets, atol=1e-6)


@pytest.mark.slow
def test_a_store_is_read_from_a_web_server(kitti, out, client):
    count = build_objects(kitti, out, cluster=client).objects
    config = {"DB_INFO_PATH": [out.name], "SAMPLE_GROUPS": ["Car:1"], "NUM_POINT_FEATURES": 4}
    with web_server(out.parent) as server:
        assert len(shardwright.stats(f"{server.endpoint}/{out.name}")) == count
        with pytest.warns(UserWarning, match="labels with no points"):
            sampler = shardwright.ObjectSampler(server.endpoint, config, ["Car"])
        assert len(sampler(empty_scene())["gt_boxes"]) == 1
