"""The colours and normals of drawn points, whatever the steps do to the mesh."""

import numpy as np
import pytest
import trimesh

import shardwright
from tests.support import meshes
from tests.support.meshes import POSITIONS, TRIANGLES, Glb, png

# In every file, red grows with x and green with y.
RAMP = png(np.dstack([*np.indices((256, 256))[::-1], np.zeros((256, 256))]))
UVS = (np.float32(POSITIONS)[:, :2] * 100 + 0.5) / 256
VERTEX_ROWS = [[x, y, z, int(100 * x), int(100 * y), 0] for x, y, z in POSITIONS]


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "src").mkdir()
    meshes.with_texture(glb := Glb(), RAMP, UVS)
    (folder / "glb.glb").write_bytes(bytes(glb))
    text = "mtllib a.mtl\nusemtl a\n" + "".join(f"vt {u} {1 - v}\n" for u, v in UVS)
    # The first face has no area, so welding drops it.
    text += "".join("f " + " ".join(f"{i + 1}/{i + 1}" for i in f) + "\n" for f in [[0, 0, 4], *TRIANGLES])
    (folder / "obj.obj").write_bytes(meshes.obj(polygons=[]) + text.encode())
    (folder / "a.mtl").write_text("newmtl a\nmap_Kd a.png\n")
    (folder / "a.png").write_bytes(RAMP)
    properties = ["float x", "float y", "float z", "uchar red", "uchar green", "uchar blue"]
    faces = ["list uchar int vertex_indices"], [[face] for face in TRIANGLES]
    (folder / "ply.ply").write_bytes(meshes.ply(vertex=(properties, VERTEX_ROWS), face=faces))
    return folder


def converted(source, **options):
    options = {"attributes": "colors", "points": 200} | options
    result = shardwright.convert(source, source.parent / "out", **options)
    return {sample["__key__"]: sample for sample in shardwright.open_dataset(result.out)}, result


def assert_ramp(samples, shift=0, slack=0.6):
    assert len(samples) == 3
    for sample in samples.values():
        wanted = (sample["pcd.npy"] - shift).clip(0, 2) * [100, 100, 0]
        assert sample["colors.npy"].dtype == np.uint8
        assert np.abs(sample["colors.npy"] - wanted).max() < slack


def moved(sample, rng):
    return sample | {
        "vertices.npy": sample["vertices.npy"] + 10,
        "faces.npy": sample["faces.npy"][:, [1, 0, 2]],
    }


def cropped_and_split(sample, rng):
    vertices, faces = trimesh.remesh.subdivide(sample["vertices.npy"], sample["faces.npy"][:2:-1, ::-1])
    return sample | {"vertices.npy": vertices, "faces.npy": faces}


def both(sample, rng):
    return moved(cropped_and_split(sample, rng), rng)


@pytest.mark.parametrize(
    "options",
    [{}, {"weld": 0}, {"sampling": "farthest"}, {"attributes": "all"}, {"steps": ["draw(points=9)"]}],
)
def test_points_have_the_color_of_their_place(source, options):
    samples, _ = converted(source, **options)
    assert_ramp(samples)
    assert ("vertex_colors.npy" in samples["ply"]) == ("attributes" in options)


def test_colors_follow_a_step_that_moves_the_mesh_or_replaces_its_faces(source):
    samples, result = converted(source, steps=[cropped_and_split, moved])
    assert_ramp(samples, shift=10)
    assert "colors-carried-over" in [note.code for note in result.notes]
    with pytest.raises(shardwright.DataError, match="both moved the mesh"):
        converted(source, steps=[both])


@pytest.mark.slow
def test_a_shell_and_its_views_have_the_colors_of_the_mesh(source):
    samples, _ = converted(source, steps=["close(resolution=64)", "views(count=1, size=32, images='colors')"])
    # The shell lies up to two cells away, and the colour changes by 5 in a cell.
    assert_ramp(samples, slack=11)
    for sample in samples.values():
        depth, picture, cameras = (
            sample["depth.npy"][0],
            np.asarray(sample["view_000.png"]),
            sample["cameras.json"],
        )
        row, column = np.nonzero(depth)
        seen = (
            np.linalg.solve(cameras["intrinsics"][0], [column + 0.5, row + 0.5, row * 0 + 1])
            * depth[row, column]
        )
        places = (cameras["camera_to_world"][0] @ np.vstack([seen, row * 0 + 1]))[:3].T
        assert len(row) > 50
        assert np.abs(picture[row, column, :3] - places.clip(0, 2) * [100, 100, 0]).max() < 11


def test_a_plain_mesh_is_grey_and_colors_change_nothing_else(source):
    (source / "stl.stl").write_bytes(meshes.binary_stl())
    samples, result = converted(source)
    assert samples["stl"]["colors.npy"].tolist() == [[102] * 3] * 200
    assert [note.sample for note in result.notes if note.code == "no-colors"] == ["stl"]
    assert shardwright.validate(result.out).ok
    plain, result = converted(source, attributes=None)
    assert "attributes-left-out" in [note.code for note in result.notes]
    for name, sample in plain.items():
        assert samples[name].keys() - sample.keys() == {"colors.npy"}
        assert all(np.array_equal(sample[s], samples[name][s]) for s in sample if s.endswith(".npy"))


def test_smooth_normals_of_a_coarse_ball_are_those_of_the_sphere(tmp_path):
    (source := tmp_path / "src").mkdir()
    trimesh.creation.icosphere(0).export(source / "ball.stl")
    gaps = {}
    for shading in ("flat", "smooth"):
        ball = converted(source, normals=True, shading=shading)[0]["ball"]
        gaps[shading] = np.abs(ball["normals.npy"] - trimesh.unitize(ball["pcd.npy"])).max()
    assert gaps["smooth"] < 1e-5 < 0.2 < gaps["flat"]
    with pytest.raises(shardwright.UsageError, match="normals"):
        converted(source, shading="smooth")
