import csv
import json

import numpy as np
import pytest
import trimesh

import shardwright
from shardwright.commands.duplicates import signatures, verdicts
from tests.support import codes, run
from tests.support.shapes import arrays, ball, box, chair, cloud, disguised, joined, lump, write_shapes
from tests.support.shards import write_tar


def groups(frame):
    return sorted(sorted(ids) for _, ids in frame.groupby("group")["id"])


def subdivided(mesh):
    return trimesh.remesh.subdivide(*mesh)


@pytest.fixture
def calls(monkeypatch):
    """How many shapes were measured, and how many pairs aligned."""
    counts = {"moments_of": 0, "shape_distance": 0}

    def count(module, name):
        def counted(*arguments, real=getattr(module, name)):  # noqa: B008
            counts[name] += 1
            return real(*arguments)

        monkeypatch.setattr(module, name, counted)

    count(signatures, "moments_of")
    count(verdicts, "shape_distance")
    return counts


SHAPES = {
    "lump": lump(0),
    "chair": chair(),
    "cube": box(),
    "ball": ball(1),
    "prism": arrays(trimesh.creation.cylinder(1, 3, sections=7)),
    "washer": arrays(trimesh.creation.annulus(0.5, 1, 0.02, sections=9)),
    "sheet": (np.array([[0, 0, 0], [3, 0, 0], [3, 1, 0], [1, 2, 0.0]]), np.array([[0, 1, 2], [0, 2, 3]])),
    "needle": box(0.02, 0.02, 1),
}


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_disguised_copies_are_found_and_stretched_ones_are_not(tmp_path, seed):
    stretched = {f"{name}-long": (v * [1, 1.3, 1.9], f) for name, (v, f) in SHAPES.items()}
    copies = {f"{name}-copy": disguised(subdivided(mesh), seed) for name, mesh in SHAPES.items()}
    rounded = {f"{name}-round": disguised((v.round(3), f), seed) for name, (v, f) in SHAPES.items()}
    frame = shardwright.duplicates(write_shapes(tmp_path, train=SHAPES | stretched, test=copies | rounded))
    assert groups(frame) == sorted([name, f"{name}-copy", f"{name}-round"] for name in SHAPES)


def test_repeated_faces_do_not_hide_a_copy(tmp_path):
    vertices, faces = chair()
    back = vertices, faces[12:24, ::-1]
    copies = {"shared": (vertices, np.vstack([faces, back[1]])), "own": disguised(joined(chair(), back))}
    frame = shardwright.duplicates(write_shapes(tmp_path, train={"chair": chair()}, test=copies))
    assert groups(frame) == [["chair", "own", "shared"]]
    assert set(frame["kind"]) == {"same-surface"}


def test_kinds_and_leaks_come_out_in_order(tmp_path):
    vertices, faces = lump(2)
    train = {"a": lump(1), "a2": lump(1), "b": lump(2), "c": lump(3), "c2": disguised(lump(3)), "d": lump(4)}
    root = write_shapes(tmp_path / "in", train=train, test={"b2": (vertices.round(2), faces)})
    result = run("duplicates", root, "--output", tmp_path / "groups.csv")
    assert result.exit_code == 1
    assert result.stdout.startswith("Leaks between splits (1 group)")
    with (tmp_path / "groups.csv").open() as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert {name: (row["group"], row["kind"], row["match"]) for name, row in rows.items()} == {
        "b": ("1", "near", "b2"),
        "b2": ("1", "near", "b"),
        "a": ("2", "identical", "a2"),
        "a2": ("2", "identical", "a"),
        "c": ("3", "same-surface", "c2"),
        "c2": ("3", "same-surface", "c"),
    }
    assert 0.001 < float(rows["b"]["distance"]) < 0.01
    tight = run("duplicates", root, "--tolerance", 0.001, "--json")
    assert (tight.exit_code, len(json.loads(tight.stdout)["groups"])) == (0, 2)


def test_different_chairs_are_no_match_in_either_direction(tmp_path):
    knob = joined(chair(), box(0.15, 0.15, 0.15, at=(0, 0, 0.2)))
    chairs = {"plain": chair(), "arms": chair(arms=True), "tall": chair(1.15), "knob": knob}
    for name, order in {"there": chairs, "back": dict(reversed(chairs.items()))}.items():
        frame = shardwright.duplicates(write_shapes(tmp_path / name, train=order))
        assert frame.empty
    assert list(frame.columns[:5]) == ["group", "id", "split", "kind", "distance"]


def test_clouds_match_their_copies_their_meshes_and_other_draws(tmp_path):
    train = {f"c{n}": cloud(lump(n)) for n in range(6)} | {f"few{n}": cloud(lump(9), 50, n) for n in range(2)}
    test = {
        "turned": disguised(train["c0"]),
        "drawn": cloud(disguised(lump(1)), 3000, seed=5),
        "mesh": disguised(lump(2)),
        "few-turned": disguised(train["few0"]),
    }
    frame = shardwright.duplicates(write_shapes(tmp_path, train=train, test=test))
    assert groups(frame) == [["c0", "turned"], ["c1", "drawn"], ["c2", "mesh"], ["few-turned", "few0"]]


def test_clouds_of_alike_chairs_and_points_that_fill_a_box_are_no_match(tmp_path):
    rng, none = np.random.default_rng(0), np.empty((0, 3), int)
    chairs = {f"chair{n}": cloud(chair(back), 1024, n) for n, back in enumerate([1, 1.15, 1.3])}
    boxes = {f"box{n}": (rng.random((2000, 3)), none) for n in range(2)}
    root = write_shapes(tmp_path / "a", train=chairs | boxes, test={"same": disguised(boxes["box0"])})
    assert groups(shardwright.duplicates(root)) == [["box0", "same"]]
    queries = rng.random((600, 3))
    fields = {
        f"s{n}": {"near_points.npy": queries, "surface_points.npy": cloud(lump(n))[0]} for n in range(2)
    }
    write_tar(tmp_path / "b/train-0.tar", fields)
    assert shardwright.duplicates(tmp_path / "b").empty


def test_between_two_datasets_only_what_they_share_counts(tmp_path):
    ours = write_shapes(tmp_path / "ours", train={"a": lump(0), "a2": lump(0), "b": lump(1), "c": lump(2)})
    file = trimesh.Trimesh(*disguised(lump(1))).export(file_type="stl")
    write_tar(tmp_path / "theirs/train-0.tar", {"x": {"stl": file}, "words": {"txt": b"no shape"}})
    frame = shardwright.duplicates(ours, tmp_path / "theirs")
    assert frame[["id", "dataset"]].to_numpy().tolist() == [["b", str(ours)], ["x", str(tmp_path / "theirs")]]
    result = run("duplicates", ours, tmp_path / "theirs")
    assert (result.exit_code, "not-compared" in result.stderr) == (1, True)
    assert run("duplicates", ours, write_shapes(tmp_path / "new", test={"y": lump(7)})).exit_code == 0


def test_a_second_search_costs_only_what_is_new(tmp_path, calls):
    write_shapes(tmp_path, train={"a": lump(0), "a2": disguised(lump(0)), "b": lump(1)})
    first = shardwright.duplicates(tmp_path)
    assert shardwright.duplicates(tmp_path).equals(first)
    assert calls == {"moments_of": 3, "shape_distance": 1}
    write_shapes(tmp_path, train={"b2": disguised(lump(1))})
    assert groups(shardwright.duplicates(tmp_path)) == [["a", "a2"], ["b", "b2"]]
    assert calls == {"moments_of": 4, "shape_distance": 2}


def test_equal_cubes_take_about_one_alignment_each(tmp_path, calls):
    frame = shardwright.duplicates(
        write_shapes(tmp_path, train={f"c{n}": disguised(box(), n) for n in range(60)})
    )
    assert (len(frame), frame["group"].nunique()) == (60, 1)
    assert calls["shape_distance"] < 70


def test_pairs_are_aligned_on_a_cluster(tmp_path, client, monkeypatch):
    monkeypatch.setattr(verdicts, "_PAIRS_A_TASK", 1)
    copies = {f"b{n}": disguised(lump(n)) for n in range(3)}
    write_shapes(tmp_path, train={f"a{n}": lump(n) for n in range(3)}, test=copies)
    assert groups(shardwright.duplicates(tmp_path, cluster=client)) == [[f"a{n}", f"b{n}"] for n in range(3)]


def test_similar_shapes_are_ranked(tmp_path):
    write_shapes(tmp_path, train={f"h{n}": disguised(box(1, 1, n), n) for n in (9, 3, 2, 5)})
    frame = shardwright.similar(tmp_path, "h2", count=2)
    assert (list(frame.columns), list(frame["id"])) == (["id", "split", "distance"], ["h3", "h5"])
    with pytest.raises(shardwright.UsageError, match="no sample 'h4'"):
        shardwright.similar(tmp_path, "h4")


def test_similar_asks_which_sample_is_meant_when_splits_share_its_id(tmp_path):
    flat, tall = box(1, 1, 0.2), box(1, 1, 9)
    write_shapes(tmp_path, train={"0": flat, "flat": flat}, test={"0": tall, "tall": tall})
    with pytest.raises(shardwright.UsageError, match="each have a sample '0'"):
        shardwright.similar(tmp_path, "0")
    nearest = [shardwright.similar(tmp_path, "0", split=split)["id"][0] for split in ("train", "test")]
    assert nearest == ["flat", "tall"]


def test_bad_input_is_named(tmp_path):
    vertices, faces = box()
    bad = {"nan": (vertices * np.nan, faces), "flat": (vertices * 0, faces), "far": (vertices, faces + 9)}
    root = write_shapes(tmp_path / "in", train=bad)
    with pytest.raises(shardwright.DataError) as caught:
        shardwright.duplicates(root)
    assert codes(caught.value.findings) == ["no-shapes"]
    write_shapes(root, train={"sound": box()})
    assert {one["sample"] for one in json.loads(run("duplicates", root, "--json").stdout)["findings"]} == set(
        bad
    )
    assert run("duplicates", root, "--tolerance", "nan").exit_code == 2
    shard = root / "train/train-0001.tar"
    shard.write_bytes(shard.read_bytes()[:600])
    result = run("duplicates", root)
    assert (result.exit_code, shard.name in result.stderr) == (1, True)
