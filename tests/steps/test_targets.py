import io
import json
import tracemalloc

import numpy as np
import pytest
import trimesh
from PIL import Image

import shardwright
from shardwright.checks.shared.targets import Targets
from shardwright.cluster.task import TaskMeter
from shardwright.model.sample import Sample
from shardwright.model.schema import MESH, MemberSpec, Schema
from shardwright.sources.demo import make_dataset
from shardwright.steps import mesh_step
from shardwright.steps.pipeline.parsing import step_from
from shardwright.steps.pipeline.pipeline import Pipeline
from tests.support.known_meshes import known_meshes
from tests.support.peers import CHECKOUT, run_with
from tests.support.shapes import ball, box, joined, write_objs

HALF, AT = np.array([5, 3, 4]), np.array([20, -10, 0])
BOX = box(*2 * HALF, at=AT)
SHEET = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)]), np.array([[0, 1, 2]])
ALL = [
    "sdf(near=300, uniform=300, sharp=100, grid=6)",
    "occupancy(points=500)",
    "sharp(points=300)",
    "voxels(resolution=12)",
    "views(count=2, size=24, normals=True)",
]


def to_box(points):
    beyond = np.abs(np.float64(points) - AT) - HALF
    return np.linalg.norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(axis=1), 0)


def derive(mesh, *steps, **more):
    """`more` gives further members, as (array, spec)."""
    members = {"vertices.npy": np.float32(mesh[0]), "faces.npy": np.int32(mesh[1])}
    members |= {f"{name}.npy": array for name, (array, _) in more.items()}
    schema = Schema(MESH | {f"{name}.npy": spec for name, (_, spec) in more.items()})
    pipeline = Pipeline(tuple(map(step_from, steps)))
    [sample] = pipeline.run(Sample("shape", "shape", members, schema=schema), TaskMeter())
    for suffix, array in sample.arrays().items():
        spec = sample.schema[suffix]
        assert spec.dtype in (None, array.dtype)
        assert all(
            wanted in (None, found) for wanted, found in zip(spec.shape or (), array.shape, strict=False)
        )
    return sample


def assert_valid(out, client):
    findings = shardwright.validate(out, cluster=client).findings
    assert not [one for one in findings if not one.is_note or one.code == "target-off-mesh"]


def centres(frame, indices):
    return frame[:3] + (indices + 0.5) * frame[3]


def test_sdf_has_exact_distances_at_points_of_the_asked_spread():
    sample = derive(BOX, "sdf(near=8000, uniform=4000, sigmas=(0.001, 0.01))")
    rows = sample.array("sdf.npy")
    np.testing.assert_allclose(rows[:, 3], to_box(rows[:, :3]), atol=1e-5)
    np.testing.assert_allclose([rows[:4000, 3].std(), rows[4000:8000, 3].std()], [0.01, 0.1], rtol=0.05)
    quantiles = np.quantile(rows[8000:, :3] - AT, [0, 0.5, 1], axis=0).T
    np.testing.assert_allclose(quantiles, [[-5.5, 0, 5.5]] * 3, atol=0.3)
    assert sample.columns == {"sign_trust": 1}


def test_half_precision_keeps_each_distance_true_to_its_point():
    rows = derive(BOX, 'sdf(near=2000, uniform=0, dtype="float16")').array("sdf.npy")
    np.testing.assert_allclose(rows[:, 3], to_box(rows[:, :3]), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e5, 0), (1e-9, 0), (1, 3000)])
def test_half_precision_is_refused_where_it_cannot_place_points(scale, shift):
    with pytest.raises(shardwright.DataError, match="float16 is unfit"):
        derive((BOX[0] * scale + shift, BOX[1]), 'occupancy(points=10, dtype="float16")')


@pytest.mark.parametrize("step", ["sdf(near=99, sigmas=9)", "views(size=8)", "close(resolution=8)"])
def test_no_value_overflows_unnoticed(step):
    with pytest.raises(shardwright.DataError, match="float32 is unfit"):
        derive((box()[0] * 6.6e38, BOX[1]), step)


@pytest.mark.parametrize("signed", [True, False])
def test_a_grid_of_distances_follows_a_later_normalize(signed):
    sample = derive(BOX, f"sdf(grid=9, signed={signed})", 'normalize(to="cube", radius=0.5)')
    assert "sdf.npy" not in sample.members
    wanted = (
        to_box(centres(sample.array("sdf_grid_frame.npy"), np.argwhere(np.ones((9, 9, 9)))) * 10 + AT) / 10
    )
    np.testing.assert_allclose(
        sample.array("sdf_grid.npy").ravel(), wanted if signed else abs(wanted), atol=1e-6
    )


def test_sdf_draws_near_sharp_edges_in_the_shapes_own_units():
    rows = derive(BOX, "sdf(near=0, uniform=0, sharp=3000, sigmas=0.01, relative=False)").array("sdf.npy")
    offsets = np.sort(np.abs(np.abs(rows[:, :3] - AT) - HALF), axis=1)[:, :2]
    assert np.sqrt((offsets**2).mean()) == pytest.approx(0.01, rel=0.05)


def test_occupancy_within_given_bounds():
    sample = derive(BOX, "occupancy(points=3000, bounds=(-15, 25))")
    points = sample.array("occupancy_points.npy")
    assert -15 <= points.min() < -14.9 < 24.9 < points.max() <= 25
    assert (sample.array("occupancy.npy") == (to_box(points) < 0)).all()
    assert sample.array("occupancy.npy").any()


def test_voxels_of_the_surface_and_of_the_solid():
    surface, solid = (derive(BOX, f"voxels(resolution=11, solid={solid})") for solid in (False, True))
    beyond = np.abs(centres(solid.array("voxels_frame.npy"), np.argwhere(np.ones((11,) * 3))) - AT) - HALF
    filled = (beyond.max(axis=1) < 0.5).reshape(11, 11, 11)
    assert (solid.array("voxels.npy") == filled).all()
    hollow = filled & (beyond.max(axis=1) > -0.5).reshape(filled.shape)
    assert surface.array("voxels.npy").tolist() == np.argwhere(hollow).tolist()


@pytest.mark.parametrize(
    "step",
    ["voxels(resolution=4, {})", "occupancy(points=9, {})", "sdf(near=0, uniform=9, {})", "sdf(grid=2, {})"],
)
@pytest.mark.parametrize(
    ("at", "side", "warns"),
    [((50, 0, 0), 1, True), ((0, 0, 0), 9, True), ((0, 0, 0), 1, False), ((5, 0, 0), 9, False)],
)
def test_bounds_that_hold_no_surface_are_a_warning(step, at, side, warns):
    sample = derive(box(side, side, side, at=at), step.format("bounds=(-1, 1)"))
    assert [one.code for one in sample.findings] == ["bounds-miss-shape"] * warns


def test_a_second_views_leaves_no_picture_of_the_old_cameras(tmp_path, out, client):
    write_objs(tmp_path / "in", {"a": BOX})
    shardwright.convert(tmp_path / "in", out, steps=["views(count=3, size=8, normals=True)"], cluster=client)
    result = shardwright.convert(out, tmp_path / "again", steps=["views(count=2, size=9)"], cluster=client)
    [sample] = shardwright.open_dataset(tmp_path / "again")
    assert [name for name in sample if name.endswith(".png")] == ["view_000.png", "view_001.png"]
    assert "outdated-member" in [note.code for note in result.notes]
    assert_valid(tmp_path / "again", client)


def test_values_for_the_old_points_go_with_them():
    points, weights = (
        (np.zeros((9, 3), "f4"), MemberSpec()),
        (np.ones(9), MemberSpec(rows="occupancy_points.npy")),
    )
    sample = derive(BOX, "occupancy(points=9)", occupancy_points=points, weights=weights)
    assert "weights.npy" not in {*sample.members, *sample.schema}


def test_a_smooth_shape_has_no_sharp_points_unless_they_are_filled_in():
    plain, filled = derive(ball(), "sharp"), derive(ball(), "sharp(points=50, fill=True)")
    assert (plain.array("sharp.npy").shape, plain.columns) == ((0, 6), {"sharp_edges": 0})
    assert [(finding.code, finding.is_note) for finding in plain.findings] == [("no-sharp-edges", True)]
    np.testing.assert_allclose(*np.hsplit(filled.array("sharp.npy"), 2), atol=0.2)


def test_views_have_pictures_that_match_their_depth():
    sample = derive(BOX, "views(count=3, size=40, normals=True)")
    assert np.shape(json.loads(sample.members["cameras.json"])["camera_to_world"]) == (3, 4, 4)
    for number, depth in enumerate(sample.array("depth.npy")):
        shaded, normals = (
            np.asarray(Image.open(io.BytesIO(sample.members[f"{kind}_{number:03d}.png"])))
            for kind in ("view", "normal")
        )
        assert ((shaded[..., 3] == 255) == (depth > 0)).all()
        assert 1 < len(np.unique(shaded[depth > 0], axis=0)) <= 3
        assert set(normals[depth > 0, :3].ravel().tolist()) <= {0, 128, 255}


def test_close_caps_holes_on_request():
    vertices, faces = ball(3)
    bowl = vertices, faces[vertices[faces][:, :, 2].min(axis=1) < 0.8]
    thin, full = (
        trimesh.Trimesh(*derive(bowl, f"close(resolution=32, fill={fill})").arrays().values(), process=False)
        for fill in (False, True)
    )
    assert thin.is_watertight
    assert full.is_watertight
    assert (thin.volume, full.volume) == pytest.approx((1.45, 4.9), rel=0.05)


def test_close_carries_attributes_over_and_draws_the_cloud_again():
    mesh = joined(box(), box(at=(2, 0, 0)), box(0.5, 0.5, 0.5))
    sample = derive(
        mesh,
        "draw(points=300)",
        "close(resolution=24)",
        part=(np.arange(3).repeat(12), MemberSpec(rows="faces.npy")),
        weight=(np.arange(3.0).repeat(8), MemberSpec(rows="vertices.npy")),
    )
    is_right = sample.array("vertices.npy")[:, 0] > 1
    assert (sample.array("weight.npy") == is_right).all()
    assert (sample.array("part.npy") == is_right[sample.array("faces.npy")[:, 0]]).all()
    assert np.abs(sample.array("pcd.npy")).max(axis=1).min() > 0.5


def test_steps_share_one_tree_until_the_mesh_changes(monkeypatch):
    built, build = [], mesh_step.TriangleTree
    monkeypatch.setattr(mesh_step, "TriangleTree", lambda *mesh: built.append(len(mesh[1])) or build(*mesh))
    sample = derive(BOX, "close(resolution=8)", *ALL)
    assert built == [12, len(sample.array("faces.npy"))]


@pytest.mark.parametrize("step", [*ALL, "close"])
@pytest.mark.parametrize("faces", [np.empty((0, 3)), [[1, 1, 1]]], ids=["no faces", "a point"])
def test_a_mesh_without_extent_is_a_finding(step, faces):
    with pytest.raises(shardwright.DataError) as caught:
        derive((BOX[0], faces), step)
    assert [finding.code for finding in caught.value.findings] == ["no-surface"]


@pytest.mark.parametrize(
    "step",
    [
        *("sdf(near=-1)", "sdf(near=0, uniform=0)", "sdf(sigmas=())", "sdf(sigmas='wide')", "sdf(sigmas=-1)"),
        *(
            "sdf(bounds=(1, 1))",
            "sdf(bounds=1)",
            "sdf(bounds=(0, 1e999))",
            "sdf(dtype='int8')",
            "sdf(signed=0)",
        ),
        *("occupancy(points=1.5)", "sharp(angle=180)", "voxels(resolution=5000)", "close(resolution=0)"),
        *("views(fov=0)", "views(up='w')", "views(images=True)", "normalize(radius=0)"),
    ],
)
def test_wrong_arguments_are_refused(step):
    with pytest.raises(shardwright.UsageError, match=" takes "):
        step_from(step)


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        *(
            "sdf(near=400000)",
            "sdf(near=0, uniform=400000)",
            "occupancy(points=400000)",
            "sharp(points=400000)",
        ),
        *("voxels(resolution=256)", "close(resolution=96)", "views(count=4, size=512, normals=True)"),
    ],
)
def test_a_step_knows_how_much_memory_it_needs(step):
    derive(box(), step)
    tracemalloc.start()
    try:
        derive(box(), step, *["sdf(near=0, uniform=0, sharp=9)"] * step.startswith("close"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < step_from(step).memory() < 2.5 * peak


@pytest.fixture
def source(tmp_path):
    return write_objs(tmp_path / "source", {"box": BOX, "ball": ball(1), "sheet": SHEET})


def test_a_conversion_records_the_trust_and_validates(convert, out, client):
    result = convert(steps=ALL)
    assert [note.sample for note in result.notes if note.code == "no-inside"] == ["sheet"]
    table = shardwright.open_dataset(out).table().to_pydict()
    assert dict(zip(table["id"], table["sign_trust"], strict=True)) == {"box": 1, "ball": 1, "sheet": 0}
    assert_valid(out, client)


@pytest.mark.parametrize(
    ("step", "workers", "words"),
    [("views(count=1000, size=8192)", 1, "Ask for less"), ("voxels(resolution=800)", 2, "Add workers=1")],
)
def test_what_cannot_fit_in_memory_is_refused_before_the_run(convert, out, step, workers, words):
    with pytest.raises(shardwright.UsageError, match=words):
        convert(steps=[step], cluster=shardwright.ClusterOptions(workers=workers, memory="1GB"))
    assert not list(out.rglob("*.tar"))


def test_the_bytes_do_not_depend_on_the_workers(source, tmp_path, client):
    steps, shards = ["close(resolution=12, fill=True)", *ALL], []
    for name, options in {"one": {"workers": 1}, "two": {"cluster": client}, "seeded": {"seed": 1}}.items():
        shardwright.convert(source, tmp_path / name, steps=steps, shuffle=False, **options)
        shards.append([file.read_bytes() for file in sorted((tmp_path / name).rglob("*.tar"))])
    assert shards[0] == shards[1] != shards[2]


@pytest.mark.slow
def test_a_preset_draws_its_own_cloud_where_the_source_has_one(tmp_path, out, client):
    make_dataset(tmp_path / "data", samples=2, vertices=100, points=16)
    shardwright.convert(tmp_path / "data", out, preset="occupancy-networks", points=500, cluster=client)
    sample = shardwright.open_dataset(out)[0]
    assert len(np.unique(sample["pcd.npy"], axis=0)) == len(sample["normals.npy"]) == 500
    assert_valid(out, client)


def test_a_running_cluster_is_asked_for_its_memory(convert):
    with pytest.raises(shardwright.UsageError, match="a worker has"):
        convert(steps=["views(count=1000, size=8192)"])


def test_flags_override_a_preset_and_steps_add_to_it(convert, out, refusal):
    result = convert(preset="trellis", points=32, steps=["sharp(points=5)"])
    assert [step.partition("(")[0] for step in result.steps[-3:]] == ["normalize", "voxels", "sharp"]
    sample = shardwright.open_dataset(out)["box"]
    assert (len(sample["pcd.npy"]), *sample["voxels.npy"].max(axis=0)) == (32, 63, 51, 57)
    again = convert(config=out / ".shardwright/settings.toml")
    assert {shard.action for shard in again.shards} == {"keep"}
    with pytest.raises(shardwright.UsageError, match="Leave out normalize"):
        convert(preset="trellis", normalize="sphere")
    with pytest.raises(shardwright.UsageError, match="deepsdf"):
        convert(preset="../deep")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "shapes", "reach"),
    [
        ("deepsdf", {"sdf.npy": (500_000, 4)}, 5 / 50**0.5 / 1.03),
        ("occupancy-networks", {"occupancy.npy": (100_000,), "normals.npy": (100_000, 3)}, 0.504),
        ("3dshape2vecset", {"sdf.npy": (500_000, 4), "pcd.npy": (125_000, 3)}, 0.998),
        ("openshape", {"pcd.npy": (10_000, 3), "colors.npy": (10_000, 3)}, 5 / 50**0.5),
        ("dora", {"sharp.npy": (32_768, 6), "pcd.npy": (32_768, 3), "sdf.npy": (731_072, 4)}, 1.004),
    ],
)
def test_presets_give_what_their_recipes_do(tmp_path, out, client, preset, shapes, reach):
    shardwright.convert(write_objs(tmp_path / "one", {"box": BOX}), out, preset=preset, cluster=client)
    [sample] = shardwright.open_dataset(out)
    assert {suffix: sample[suffix].shape for suffix in shapes} == shapes
    assert np.abs(sample["vertices.npy"]).max() == pytest.approx(reach, abs=1e-3)
    assert_valid(out, client)


@pytest.mark.parametrize(
    ("step", "member", "spoil"),
    [
        (ALL[0], "sdf.npy", lambda rows: rows * np.float32([1, 1, 1, -1])),
        (ALL[0], "sdf.npy", lambda rows: rows * np.float32([1, 1, 1, 1.1])),
        (ALL[0], "sdf.npy", lambda rows: rows * np.float32([1, 1, 1, 0])),
        (ALL[0], "sdf_grid.npy", np.transpose),
        (ALL[1], "occupancy.npy", np.flip),
        (ALL[2], "sharp.npy", lambda rows: rows + 0.01),
        (ALL[3], "voxels.npy", lambda rows: rows[:-1]),
        (ALL[3], "voxels.npy", lambda rows: rows + 1),
        (ALL[3], "voxels.npy", lambda rows: np.vstack([rows, [6, 6, 6]])),
        ("voxels(resolution=12, solid=True)", "voxels.npy", np.transpose),
        ("voxels(resolution=12, solid=True)", "voxels.npy", np.ones_like),
        (ALL[3], "voxels.npy", lambda rows: rows[:0]),
        (ALL[4], "depth.npy", lambda depth: depth[::-1]),
        (ALL[4], "depth.npy", np.zeros_like),
        (ALL[4], "depth.npy", lambda depth: depth * np.float32([[[1]], [[0]]])),
    ],
)
def test_the_check_finds_targets_that_do_not_fit_the_mesh(step, member, spoil):
    sample = derive(BOX, step)
    assert not list(Targets().sample(sample))
    sample.members[member] = spoil(sample.array(member))
    assert [(one.member, one.is_note) for one in Targets().sample(sample)] == [(member, False)]
    sample.schema = Schema()
    assert [one.is_note for one in Targets().sample(sample)] == [True]


def test_the_check_passes_distances_that_were_cut_off_or_moved():
    sample = derive(BOX, 'sdf(near=300, uniform=300, grid=5, dtype="float16")', *ALL[1:4], "normalize")
    sample.array("sdf.npy")[:, 3] = sample.array("sdf.npy")[:, 3].clip(-0.05, 0.1)
    assert not list(Targets().sample(sample))


@pytest.mark.slow
def test_the_example_learns_the_shapes(convert, out):
    convert(normalize="sphere", steps=["sdf(near=20000, uniform=5000)"])
    last = run_with("torch", CHECKOUT / "examples/fit_sdf.py", out, "--epochs", 300).splitlines()[-1]
    assert float(last.split()[-1]) > 0.8


@pytest.mark.slow
def test_distances_agree_with_libigl_on_the_public_meshes(shared, out, client):
    clouds = [known["file"].rpartition(".")[0] for known in known_meshes(shared) if known["triangles"] == "0"]
    (exclude := out.with_name("clouds.txt")).write_text("\n".join(clouds))
    steps = ["sdf(near=2000, uniform=1000)"]
    shardwright.convert(
        shared / "meshes", out, source="mesh_folder", exclude=exclude, steps=steps, cluster=client
    )
    script = """
        import sys, igl, numpy as np, shardwright
        dataset = shardwright.open_dataset(sys.argv[1])
        for sample, row in zip(dataset, dataset.table().to_pylist(), strict=True):
            mesh = np.float64(sample["vertices.npy"]), np.int64(sample["faces.npy"])
            points, ours = np.float64(sample["sdf.npy"][:, :3]), sample["sdf.npy"][:, 3]
            size = np.ptp(mesh[0], axis=0).max()
            theirs = np.sqrt(igl.point_mesh_squared_distance(points, *mesh)[0])
            assert np.abs(np.abs(ours) - theirs).max() < 1e-6 * size, sample["__key__"]
            if row["watertight"] and row["oriented"]:
                inside = np.abs(igl.winding_number(*mesh, points)) > 0.5
                assert (inside == (ours < 0))[theirs > 1e-6 * size].all(), sample["__key__"]
        print(len(dataset))
    """
    assert int(run_with("igl", script, out)) == len(known_meshes(shared)) - len(clouds)
