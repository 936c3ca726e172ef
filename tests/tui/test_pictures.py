"""Clouds in colour, and the members that steps derive. The values are worked out here, not by the steps."""

import io
from pathlib import Path

import numpy as np
import pytest
from rich.style import Style

import shardwright
from scripts.headless import browsing, press, screen_text
from shardwright import InspectedMember, Inspection, MemberSpec, Schema
from shardwright.commands.inspection.members import arrays_of
from shardwright_tui.drawing import palette
from shardwright_tui.drawing.camera import Camera
from shardwright_tui.drawing.volumes import voxel_mesh
from shardwright_tui.pictures import array_pictures
from shardwright_tui.views import views_of
from tests.support.browsing import png, ring
from tests.support.tars import npy, write_tar

POINTS = np.random.default_rng(0).uniform(-1, 1, (20_000, 3)).astype("f4")
CENTRE, RADIUS = np.array([0.4, 0.2, 0]), 0.5


def to_ball(points):
    return np.linalg.norm(points - CENTRE, axis=-1) - RADIUS


def pictures(**described):
    members = [InspectedMember(name, 0, "", "array", array) for name, (array, _) in described.items()]
    schema = Schema({name: spec for name, (_, spec) in described.items()})
    return {title: make() for title, make in array_pictures(arrays_of(members, schema), lambda: None)}


def rgb(subject, **camera):
    return palette.unpacked(subject.paint(Camera(**camera), 100, 100, Style()).clip(0))


def words(subject, **camera):
    return [entry.text for entry in subject.legend(Camera(**camera))]


GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 65)] * 3, indexing="ij"), -1)
FIELDS = {
    "scattered": {"any": (np.c_[POINTS, to_ball(POINTS)], MemberSpec(["position"] * 3 + ["length"]))},
    "grid": {"any": (to_ball(GRID), MemberSpec("length"))},
    "occupancy": {
        "any": (POINTS, MemberSpec("position")),
        "in": (to_ball(POINTS) < 0, MemberSpec(rows="any")),
    },
}


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize(
    ("camera", "offset", "right", "up"),
    [
        ({}, 0, 0.4, 0.2),
        ({"layer": 5}, 5 / 16, 0.4, 0.2),
        ({"colouring": 1}, 0.2, 0.4, 0),
        ({"colouring": 2}, 0.4, 0, 0.2),
    ],
)
def test_a_slice_through_a_ball_is_a_disc_in_the_right_place(field, camera, offset, right, up):
    picture = rgb(pictures(**FIELDS[field])["any"], **camera)
    rows, columns = np.nonzero(picture[..., 0] > picture[..., 2])
    assert len(rows) / 50**2 == pytest.approx(np.pi * (RADIUS**2 - offset**2), abs=0.05)
    assert (columns.mean() / 50 - 1, 1 - rows.mean() / 50) == pytest.approx((right, up), abs=0.04)


def test_a_cloud_opens_in_its_colours_and_names_its_classes():
    is_right = POINTS[:, 0] > 0
    cloud = pictures(
        spots=(POINTS, MemberSpec("position")),
        height=(POINTS[:, 1], MemberSpec(rows="spots")),
        part=(is_right * 1, MemberSpec(rows="spots", classes=["wall", "floor"])),
        paint=(np.where(is_right[:, None], [255, 0, 0], [0, 0, 255]).astype("u1"), MemberSpec(rows="spots")),
    )["spots"]
    red, green, blue = rgb(cloud).transpose(2, 0, 1)
    assert not green.any()
    assert np.nonzero(red)[1].mean() > np.nonzero(blue)[1].mean() + 15
    assert set(words(cloud, colouring=1)) == {"part", "wall", "floor"}
    name, low, high = words(cloud, colouring=3)
    assert (name, float(low), float(high)) == (
        "height",
        pytest.approx(-1, abs=0.03),
        pytest.approx(1, abs=0.03),
    )


def test_voxels_look_alike_as_indices_and_as_a_grid():
    solid = to_ball(GRID[::4, ::4, ::4]) < 0
    both = pictures(a=(solid, MemberSpec(of_mesh=True)), b=(np.argwhere(solid), MemberSpec(of_mesh=True)))
    assert np.array_equal(rgb(both["a"]), rgb(both["b"]))
    assert 0.5 < rgb(both["a"]).any(axis=-1).mean() < np.pi / 4


def test_voxels_far_apart_are_drawn():
    assert voxel_mesh(np.array([[0, 0, 0], [2**40, 5, -(2**40)]])).shade(Camera(), 20, 20).light.shape == (
        20,
        20,
    )


def test_depth_maps_are_leafed_through_with_their_background_left_out():
    depth = np.zeros((3, 10, 10), "f4")
    depth[1, :5] = np.linspace(2, 4, 10)
    stack = pictures(far=(depth, MemberSpec("baked")))["far"]
    assert words(stack, layer=1) == ["2 of 3", "2", "4"]
    assert not rgb(stack).any()
    assert rgb(stack, layer=1).any(axis=(1, 2)).tolist() == [True] * 50 + [False] * 50


def test_a_name_does_not_make_a_cloud_of_what_the_schema_calls_an_attribute():
    assert pictures(**{"points.npy": (POINTS, MemberSpec("direction"))}) == {}


def test_other_peoples_clouds_get_their_colours():
    colours, archive = np.tile(np.uint8([0, 255, 0]), (500, 1)), io.BytesIO()
    np.savez(archive, xyz=POINTS[:500], rgb=colours)
    header = "ply\nformat ascii 1.0\nelement vertex 500\n{}end_header\n".format(
        "".join(
            [
                *(f"property float {a}\n" for a in "xyz"),
                *(f"property uchar {c}\n" for c in ("red", "green", "blue")),
            ]
        )
    )
    ply = header + "".join(f"{x} {y} {z} 0 255 0\n" for x, y, z in POINTS[:500])
    files = {"a.points.npy": npy(POINTS[:500]), "a.rgb.npy": npy(colours), "b.npz": archive.getvalue()}
    write_tar(Path("a.tar"), files | {"c.ply": ply.encode()})
    with Inspection("a.tar") as inspection:
        inspection.load()
        for row in range(3):
            picture = rgb(views_of(inspection.snapshot().sample(row))[0].prepare())
            assert picture.any(axis=(0, 1)).tolist() == [False, True, False]


@shardwright.declare({"probes.npy": MemberSpec(["position"] * 3 + ["length"], of_mesh=True)})
def add_probes(sample, rng):
    views = {f"view_{number}.png": png("red", "blue") for number in range(3)}
    return (
        sample
        | views
        | {"probes.npy": np.c_[POINTS, to_ball(POINTS)].astype("f4"), "__columns__": {"trust": 0.75}}
    )


@pytest.mark.slow
async def test_what_a_step_adds_is_shown_and_the_keys_move_through_it(client):
    write_tar(Path("a.tar"), ring(1))
    shardwright.convert("a.tar", "out", steps=[add_probes], cluster=client)
    async with browsing("out", (120, 40)) as pilot:
        assert "trust" in screen_text(pilot.app)
        await press(pilot, "enter", "m", "m", "full_stop", "c")
        screen = screen_text(pilot.app)
        assert all(text in screen for text in ("trust  0.75", "y = 0.06", "■ inside", "→x ↑z"))
        await press(pilot, "m", "full_stop", "full_stop", "full_stop", "comma")
        assert "2 of 3: view_1.png" in screen_text(pilot.app)
