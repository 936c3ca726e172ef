import json

import numpy as np
import pytest
import trimesh

import shardwright
from shardwright import MemberSpec, declare
from shardwright.checks.defects import defects_in
from shardwright.model.sample import QUALITY_COLUMNS
from shardwright.reading.expressions import parse_filter
from tests.support import codes, run
from tests.support.shapes import ball, box, inverted, joined, write_shapes

SOUND = {f"sound{n}": (ball(1)[0] + n, ball(1)[1]) for n in range(3)}
FLAWED = {
    "open": (ball(1)[0], ball(1)[1][1:]),
    "inverted": inverted(box()),
    "huge": (ball(1)[0] * 1000, ball(1)[1]),
    "crossing": joined(box(), box(at=(0.3, 0.4, 0.5))),
}


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("flawed"), train=SOUND | FLAWED)


@pytest.fixture(scope="module")
def measured(flawed, client, tmp_path_factory):
    return shardwright.convert(
        flawed, tmp_path_factory.mktemp("q") / "out", steps=["quality"], cluster=client
    ).out


def test_validate_sums_defects_up_as_a_note(flawed, measured):
    validation = shardwright.validate(flawed, strict=True)
    assert validation.ok
    assert [note.cause for note in validation.findings] == [
        "1 open, 1 inside out, 1 about 1,000 times too large"
    ]
    assert "1 self-intersecting" in shardwright.validate(measured, quick=True).notes[0].cause


def test_stats_gives_a_filter_for_each_defect(measured):
    defects = json.loads(run("stats", measured, "--json").stdout)["defects"]
    found = [list(shardwright.stats(measured, where=one["where"])["id"]) for one in defects]
    assert found == [["open"], ["inverted"], ["crossing"], ["huge"]]
    assert "--where 'relative_size > 20'" in run("stats", measured).stdout


@pytest.mark.parametrize("extra", [[], ["inside_out", "flipped_faces", "stray_vertices"]])
def test_the_filters_select_what_is_counted(measured, extra):
    rng, table = np.random.default_rng(0), shardwright.open_dataset(measured).table()
    table = table.drop_columns(list(set(QUALITY_COLUMNS) - set(extra)))
    flags = [True, False, None]
    values = dict.fromkeys(["watertight", "manifold", "oriented", "inside_out"], flags)
    values |= dict.fromkeys(["volume", "boundary_loops", "flipped_faces", "stray_vertices"], (0, 2, None))
    table = table.take(rng.integers(0, len(table), 300))
    for name, choices in (values | {"volume": (-1.0, 1.0, None)}).items():
        if name in table.column_names:
            table = table.drop_columns(name).append_column(name, [rng.choice(choices, 300).tolist()])
    defects = defects_in(table)
    assert len(defects) >= 5
    for defect in defects:
        assert parse_filter(defect.where).mask(table).tolist() == defect.rows.tolist()


def test_require_makes_errors_of_what_fails(flawed, measured):
    for root in flawed, measured:
        errors = shardwright.validate(root, require="watertight and volume > 0").errors
        assert {error.sample: error.cause for error in errors} == {
            "open": "volume is not defined, watertight is false",
            "inverted": "volume is -1, watertight is true",
        }
    assert run("validate", measured, "--quick", "--require", "extent < 100").exit_code == 1
    assert run("validate", measured, "--require", "stray_vertices == 0").exit_code == 0
    assert run("validate", flawed, "--quick", "--require", "watertight").exit_code == 2
    assert "--step quality" in run("validate", flawed, "--require", "not inside_out").stderr


@declare(
    {
        "at.npy": MemberSpec("position", rows="vertices.npy"),
        "vertex_normals.npy": MemberSpec("direction", rows="vertices.npy"),
        "middles.npy": MemberSpec("position", rows="faces.npy"),
        "corners.npy": MemberSpec("attribute", rows="faces.npy"),
        "landmarks.npy": MemberSpec("index", indexes="vertices.npy"),
    }
)
def with_attributes(sample, rng):
    vertices, faces = sample["vertices.npy"], sample["faces.npy"]
    return sample | {
        "at.npy": vertices,
        "vertex_normals.npy": -vertices,
        "middles.npy": vertices[faces].mean(axis=1),
        "corners.npy": vertices[faces],
        "landmarks.npy": np.array([1, 7]),
    }


def test_repair_mends_and_counts_and_keeps_attributes_aligned(tmp_path, out, client):
    loose = np.array([[0, 0, 0.1], [0, 0, 0.2]]), np.array([[0, 0, 0]])
    vertices, faces = joined(loose, inverted(ball(1)), box(0.01, 0.01, 0.01, at=(2, 0, 0)))
    source = write_shapes(tmp_path / "in", train={"dirty": (vertices, np.vstack([faces, faces[5:7]]))})
    shardwright.convert(source, out, steps=["quality", with_attributes, "repair"], cluster=client)
    sample, row = shardwright.open_dataset(out)[0], shardwright.stats(out).iloc[0]
    mesh = trimesh.Trimesh(sample["vertices.npy"], sample["faces.npy"], process=False)
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(trimesh.Trimesh(*ball(1)).volume)
    assert np.array_equal(sample["at.npy"], mesh.vertices)
    assert np.array_equal(sample["corners.npy"], mesh.triangles)
    assert np.allclose(sample["middles.npy"], mesh.triangles_center, atol=1e-6)
    assert np.array_equal(sample["vertex_normals.npy"][1:], mesh.vertices[1:])
    assert np.allclose(mesh.vertices[sample["landmarks.npy"]], vertices[[1, 7]])
    assert row.filter(like="repaired_").tolist() == [2, 1, 12, 9, 80]
    assert not row["inside_out"]


def test_repair_leaves_sound_meshes_and_loose_triangles_alone(tmp_path, out, client):
    vertices, faces = ball(3)
    soup = vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)
    hollow, line = (
        joined(box(3, 3, 3), inverted(box())),
        (np.outer([0, 1, 2], [1, 1, 1]), np.array([[0, 1, 2]])),
    )
    source = write_shapes(tmp_path / "in", train={"soup": soup, "hollow": hollow, "line": line})
    result = shardwright.convert(source, out, steps=["repair"], on_error="skip", cluster=client)
    assert codes(result.skipped) == ["nothing-left"]
    assert shardwright.diff(source, out).unchanged == 2


def test_repair_drops_a_back_side_but_no_face_that_a_solid_needs(tmp_path, out, client):
    mirrored = inverted((box()[0] * [-1, 1, 1] + [1, 0, 0], box()[1]))
    sound = {"touching": joined(box(), mirrored), "plugged": joined(box(3, 3, 3), inverted(box()), box())}
    backed = {"back": joined(ball(), inverted(ball())), "back-first": joined(inverted(ball()), ball())}
    source = write_shapes(tmp_path / "in", train=sound | backed)
    shardwright.convert(source, out, steps=["repair"], cluster=client)
    rows = shardwright.stats(out).set_index("id")
    assert shardwright.diff(source, out).unchanged == len(sound)
    assert rows["repaired_duplicate_faces"].to_dict() == dict.fromkeys(sound, 0) | dict.fromkeys(backed, 320)
    assert rows["volume"][list(backed)].tolist() == pytest.approx([trimesh.Trimesh(*ball()).volume] * 2)


def test_a_copy_keeps_the_measures(measured, out, client):
    shardwright.split(measured, out, ratio="all=1", cluster=client)
    assert list(shardwright.stats(out, where="self_intersecting_faces > 0")["id"]) == ["crossing"]


def test_colours_stay_on_their_corners(tmp_path, out, client):
    vertices, faces = inverted(ball(2))
    mesh = trimesh.Trimesh(vertices, np.vstack([faces[:9], faces]), process=False)
    mesh.visual.vertex_colors = (127.5 + 127.5 * vertices).astype("u1")
    (tmp_path / "in").mkdir()
    mesh.export(tmp_path / "in/ball.ply")
    shardwright.convert(tmp_path / "in", out, attributes="colors", steps=["repair"], cluster=client)
    sample = shardwright.open_dataset(out)[0]
    assert abs(sample["colors.npy"] - (127.5 + 127.5 * sample["pcd.npy"])).max() < 3
