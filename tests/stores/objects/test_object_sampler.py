import copy
import json
import logging
import multiprocessing
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from shardwright import DataError, ObjectSampler, UsageError
from shardwright.stores.objects.building.openpcdet import import_objects
from tests.support.objects import (
    CLASSES,
    CONFIG,
    EXPECTED,
    Calibration,
    edit_pickle,
    empty_scene,
    write_database,
)

CASES = ["plain", "whole_scene_limit", "filters", "road_plane", "fake_lidar", "empty_scene"]
STORES = {"DB_INFO_PATH": ["dbinfos_a", "dbinfos_b"]}


@pytest.fixture(scope="module")
def root(tmp_path_factory, client):
    """Each pickle, and beside it the same objects as a store."""
    root = write_database(tmp_path_factory.mktemp("objects"))
    for file in root.glob("*.pkl"):
        import_objects(file, root / file.stem, cluster=client)
    return root


@pytest.fixture
def own_root(root, tmp_path):
    return Path(shutil.copytree(root, tmp_path / "root"))


def make(root, changes=(), **options):
    return ObjectSampler(root, CONFIG | STORES | dict(changes), CLASSES, **options)


def pasted(sampler, calls=4, **scene):
    return [sampler(empty_scene(**scene))["gt_boxes"][:, 0].tolist() for _ in range(calls)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("source", ["pickles", "preloaded", "stores"])
@pytest.mark.parametrize("name", CASES)
def test_openpcdets_results(root, name, source):
    case, arrays = json.loads((EXPECTED / f"{name}.json").read_text()), np.load(EXPECTED / f"{name}.npz")
    config = case["config"] | {"USE_SHARED_MEMORY": source == "preloaded"}
    if source == "stores":
        config["DB_INFO_PATH"] = [path.removesuffix(".pkl") for path in config["DB_INFO_PATH"]]
    rng = np.random.RandomState(case["seed"])
    sampler = ObjectSampler(str(root), config, case["class_names"], rng=rng)
    assert sampler.counts == {name: len(case["kept"][name]) for name in sampler.counts}
    for i, call in enumerate(case["calls"]):
        scene = {key: arrays[f"in{i}_{key}"] for key in ("points", "gt_boxes")} | {"frame_id": i}
        scene |= {key: np.array(call[key]) for key in ("gt_names", "gt_boxes_mask")}
        if config["USE_ROAD_PLANE"]:
            calibration = Calibration(arrays[f"in{i}_R0_rect"], arrays[f"in{i}_Tr_velo_to_cam"])
            scene |= {"road_plane": arrays[f"in{i}_road_plane"], "calib": calibration}
        given = dict(scene)
        result = sampler(scene)
        assert sorted(result) == ["frame_id", "gt_boxes", "gt_names", "points"]
        assert result["gt_names"].tolist() == call["out_gt_names"]
        for key in ("points", "gt_boxes"):
            np.testing.assert_allclose(result[key], arrays[f"out{i}_{key}"], rtol=0, atol=1e-4, strict=True)
            np.testing.assert_array_equal(scene[key], arrays[f"in{i}_{key}"])
        assert scene == given
    assert rng.randint(2**31 - 1) == case["next_randint"]


@pytest.mark.parametrize("side", [1, 1000], ids=["something pasted", "nothing pasted"])
def test_the_output_has_one_form(root, side):
    scene = {
        "points": np.array([[-5.1, 0, 0, 1]]),
        "gt_boxes": np.array([[0, 0, 0, side, side, 1, 0], [-9, 0, 0, 1, 1, 1, 0]], float),
        "gt_names": np.array(["Tram", "Bus"]),
        "gt_boxes_mask": np.array([False, True]),
        "road_plane": [0, -1, 0, 1.6],
        "calib": Calibration(),
    }
    result = make(root, {"USE_ROAD_PLANE": True})(scene)
    assert sorted(result) == ["gt_boxes", "gt_names", "points"]
    assert result["gt_names"][0] == "Bus"
    assert (len(result["gt_names"]) == 1) == (side == 1000)
    assert result["points"].dtype == result["gt_boxes"].dtype == np.float64
    assert result["points"][-1].tolist() == [-5.1, 0, 0, 1]
    assert not np.shares_memory(result["points"], scene["points"])


def test_draws_differ_by_seed_epoch_and_rank_and_repeat_otherwise(root):
    def draws(seed=0, epoch=0, rank=0):
        sampler = make(root, seed=seed, rank=rank, world_size=2)
        sampler.set_epoch(epoch)
        return repr(pasted(sampler))

    assert len({draws(), draws(), draws(seed=1), draws(epoch=1), draws(rank=1)}) == 4


def test_an_epoch_starts_alike_whatever_came_before(root):
    used, fresh = make(root), make(root)
    pasted(used)
    used.set_epoch(3)
    fresh.set_epoch(3)
    assert pasted(used) == pasted(fresh)


@pytest.mark.parametrize("rng", [lambda n: None, np.random.RandomState, np.random.default_rng])
def test_a_saved_state_resumes(root, rng):
    first, second = make(root, rng=rng(1)), make(root, rng=rng(2))
    first.set_epoch(2)
    pasted(first, 5)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert pasted(second, 9) == pasted(first, 9)
    with pytest.raises(UsageError, match="This state is of a sampler with"):
        make(root, seed=9).load_state_dict(first.state_dict())


def test_with_a_scene_key_history_does_not_matter(root):
    sampler = make(root, scene_key="frame_id")
    first, again = pasted(sampler, 2, frame_id="000007")
    assert (
        first
        == again
        == pasted(make(root, scene_key="frame_id", rank=1, world_size=2), 1, frame_id="000007")[0]
    )
    assert first != pasted(sampler, 1, frame_id="000008")[0]
    sampler.set_epoch(1)
    assert first != pasted(sampler, 1, frame_id="000007")[0]
    with pytest.raises(UsageError, match="lacks the scene_key"):
        sampler(empty_scene())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_processes_do_not_repeat_each_other(root):
    sampler, context = make(root), multiprocessing.get_context("fork")
    results, queue = [pasted(sampler)], context.SimpleQueue()
    for _ in range(2):
        child = context.Process(target=lambda: queue.put(pasted(sampler)))
        child.start()
        child.join()
        assert child.exitcode == 0
        results.append(queue.get())
    assert len(set(map(repr, [*results, pasted(sampler)]))) == 4


def test_copies_can_be_copied_and_carry_no_points(root):
    sampler = make(root, logger=logging.getLogger("training"))
    pasted(sampler)
    data = pickle.dumps(copy.deepcopy(pickle.loads(pickle.dumps(sampler))))
    assert (root / "dbinfos_a/points.bin").read_bytes()[:16] not in data
    assert pasted(pickle.loads(data)) == pasted(sampler)


def cars_in_a_row(root, count, spacing):
    np.ones((1, 4), "f4").tofile(root / "car.bin")
    records = [{"path": "car.bin", "box3d_lidar": [n * spacing, 0, 0, 4, 2, 2, 0]} for n in range(count)]
    (root / "row.pkl").write_bytes(pickle.dumps({"Car": records}))
    return {"DB_INFO_PATH": "row.pkl", "SAMPLE_GROUPS": ["Car:7"], "PREPARE": {}}


def test_a_deck_is_dealt_whole_before_any_object_returns(tmp_path):
    config = cars_in_a_row(tmp_path, 30, 10)
    hands = pasted(make(tmp_path, config), 6)
    assert list(map(len, hands)) == [7, 7, 7, 7, 2, 7]
    assert sorted(x for hand in hands[:5] for x in hand) == list(range(0, 300, 10))
    assert [len(set(hand)) for hand in pasted(make(tmp_path, config, full_draws=True), 40)] == [7] * 40


def test_keep_first_keeps_one_of_those_that_overlap(tmp_path):
    config = cars_in_a_row(tmp_path, 3, 3)
    assert pasted(make(tmp_path, config)) == [[]] * 4
    assert {tuple(sorted(hand)) for hand in pasted(make(tmp_path, config, keep_first=True), 20)} == {
        (3,),
        (0, 6),
    }


def test_further_box_columns_are_carried_along(tmp_path):
    config = cars_in_a_row(tmp_path, 1, 0)
    edit_pickle(tmp_path / "row.pkl", lambda classes: classes["Car"][0]["box3d_lidar"].extend([5, np.nan]))
    result = make(tmp_path, config)(empty_scene())
    np.testing.assert_array_equal(result["gt_boxes"], [[0, 0, 0, 4, 2, 2, 0, 5, np.nan]])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"SAMPLE_GROUPS": ["Car:2", "Pedestrain:5"]}, "Pedestrain, which will not be pasted"),
        ({"PREPARE": {}}, "labels with no points"),
        ({"USE_ROADPLANE": True}, "USE_ROADPLANE"),
    ],
)
def test_doubtful_configurations_warn(root, caplog, changes, words):
    with pytest.warns(UserWarning, match=words):
        make(root, changes)
    make(root, changes, logger=logging.getLogger("training"))
    assert words in caplog.text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"SAMPLE_GROUPS": None}, "lacks SAMPLE_GROUPS"),
        ({"SAMPLE_GROUPS": ["Car"]}, "like 'Car:15'"),
        ({"PREPARE": {"__call__": []}}, "no filter '__call__'"),
        ({"NUM_POINT_FEATURES": 5}, "is 5, but the points in .* have 4"),
        ({"DB_INFO_PATH": ["nowhere.pkl"]}, "nowhere.pkl"),
        ({"REMOVE_EXTRA_WIDTH": [1]}, "3 numbers"),
        ({"USE_ROAD_PLANE": "false"}, "true or false"),
        ({"IMG_AUG_TYPE": "kitti"}, "not supported"),
    ],
)
def test_wrong_configurations_are_refused(root, changes, words):
    with pytest.raises(UsageError, match=words):
        make(root, changes)


def test_an_empty_class_is_refused_at_once(root):
    with pytest.raises(DataError, match=r"filters remove all \d+ objects of 'Car'"):
        make(root, {"PREPARE": {"filter_by_min_points": ["Car:9999"]}})
    with pytest.raises(DataError, match=r"no 'Tram'\. They have: Car, Cyclist"):
        ObjectSampler(root, CONFIG | {"SAMPLE_GROUPS": ["Tram:1"]}, ["Tram"])


def test_a_class_may_be_missing_from_one_database(own_root):
    edit_pickle(own_root / "dbinfos_b.pkl", lambda classes: classes.pop("Car"))
    only_a = make(own_root, {"DB_INFO_PATH": ["dbinfos_a"]})
    assert (
        make(own_root, {"DB_INFO_PATH": ["dbinfos_a", "dbinfos_b.pkl"]}).counts["Car"] == only_a.counts["Car"]
    )


def test_a_filter_names_the_field_that_records_lack(tmp_path):
    with pytest.raises(UsageError, match="needs each object's difficulty"):
        make(tmp_path, cars_in_a_row(tmp_path, 2, 9) | {"PREPARE": {"filter_by_difficulty": [-1]}})


def test_files_with_other_features_are_not_misread(tmp_path):
    config = cars_in_a_row(tmp_path, 1, 0)
    np.ones((8, 5), "f4").tofile(tmp_path / "car.bin")
    edit_pickle(tmp_path / "row.pkl", lambda classes: classes["Car"][0].update(num_points_in_gt=8))
    with pytest.raises(DataError, match=r"car\.bin.*would fit 5 features"):
        make(tmp_path, config)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"road_plane": None}, "lacks road_plane. Set USE_ROAD_PLANE"),
        ({"road_plane": [1, 0, 0, 0]}, "b not 0"),
        ({"gt_boxes": np.ones((1, 9)), "gt_names": ["Car"]}, r"\(1, 9\), but .* 7"),
        ({"points": np.ones((3, 5))}, "NUM_POINT_FEATURES is 4"),
        ({"gt_names": ["Car"]}, "0 gt_boxes"),
    ],
)
def test_a_wrong_scene_is_refused_before_anything_is_drawn(root, changes, words):
    sampler = make(root, {"USE_ROAD_PLANE": True})
    before = sampler.state_dict()
    with pytest.raises(UsageError, match=words):
        sampler(empty_scene(road_plane=[0, -1, 0, 1.6], calib=Calibration()) | changes)
    assert sampler.state_dict() == before


def test_changed_points_are_never_pasted(own_root):
    sampler = make(own_root)
    with (own_root / "dbinfos_a/points.bin").open("r+b") as file:
        file.write(bytes((own_root / "dbinfos_a/points.bin").stat().st_size))
    with pytest.raises(DataError, match="differ from those written"):
        pasted(sampler)


def test_a_copy_refuses_a_store_that_was_replaced(own_root, client):
    data = pickle.dumps(make(own_root))
    import_objects(own_root / "dbinfos_b.pkl", own_root / "dbinfos_a", overwrite=True, cluster=client)
    with pytest.raises(DataError, match="replaced while it was in use"):
        pickle.loads(data)
