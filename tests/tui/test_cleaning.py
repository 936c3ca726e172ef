"""From planted defects and copies to a clean dataset."""

import re
import shlex
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import shardwright
from scripts import dirty_shapes
from scripts.headless import browsing, enter, press, screen_lines, screen_text
from shardwright import Inspection
from shardwright_tui import defects
from shardwright_tui.drawing.camera import Camera
from shardwright_tui.drawing.mesh import Mesh
from shardwright_tui.views import views_of
from tests.support import run
from tests.support.tars import npy, write_tar

NAMES = {
    "with_hole": "open",
    "with_flipped_faces": "flipped faces",
    "inside_out": "inside out",
    "with_fin": "non-manifold",
    "crossing_itself": "self-intersecting",
    "with_stray_vertex": "stray vertices",
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("dirty")
    defective, copies = dirty_shapes.write_dirty_shapes(folder / "source", 16, copies=2)
    shardwright.convert(folder / "source", folder / "shapes", points=64, samples_per_shard=8, cluster=client)
    defective = {NAMES[name]: f"train/{ids[0]}" for name, ids in defective.items()}
    return folder / "shapes", defective, [(f"test/{one}", f"train/{copy}") for one, copy in copies]


def mesh_view(defect):
    vertices, faces = defect(*dirty_shapes.ring(np.random.default_rng(1), 32, 14))
    write_tar(Path("a.tar"), {"a.vertices.npy": npy(vertices), "a.faces.npy": npy(faces)})
    with Inspection("a.tar") as inspection:
        inspection.load()
        return views_of(inspection.snapshot().sample(0))[0].refine()


@pytest.mark.parametrize(
    ("defect", "colour"),
    [
        (dirty_shapes.with_hole, defects.BOUNDARY),
        (dirty_shapes.with_flipped_faces, defects.FLIPPED),
        (dirty_shapes.with_fin, defects.NON_MANIFOLD),
        (dirty_shapes.crossing_itself, defects.CROSSING),
        (dirty_shapes.with_stray_vertex, defects.STRAY),
    ],
)
def test_the_camera_turns_to_where_a_defect_shows_in_its_colour(defect, colour):
    mesh = mesh_view(defect)
    assert mesh.legend(Camera())[0].colour == colour
    shading = mesh.shade(mesh.sights[0].camera, 60, 60)
    assert ((shading.colour == colour) & (shading.light > 0.4)).any()
    assert (mesh.shade(Camera(colouring=1), 60, 60).colour != colour).all()


def test_a_sound_mesh_has_no_legend_and_two_parts_have_two_colours():
    mesh = mesh_view(lambda v, f: (np.r_[v, v + [4, 0, 0]], np.r_[f, f + len(v)]))  # noqa: RUF005
    assert mesh.legend(Camera()) == []
    shading = mesh.shade(Camera(colouring=2), 60, 60)
    assert len(np.unique(shading.colour[shading.covered])) == 2


def test_a_stray_vertex_does_not_shrink_the_picture():
    sound = dirty_shapes.ring(np.random.default_rng(1), 32, 14)
    meshes = Mesh(*sound), Mesh(*dirty_shapes.with_stray_vertex(*sound))
    usual, strayed = (mesh.shade(Camera(), 60, 60).covered.sum() for mesh in meshes)
    assert strayed > 0.9 * usual


def test_the_search_finds_each_planted_defect_and_is_remembered(planted):
    path, defective, _ = planted
    with Inspection(path) as inspection:
        inspection.search_defects()
    with Inspection(path) as inspection:
        inspection.load()
        rows = inspection.snapshot().extended_table.to_pylist()
    found = {row["id"]: row["defects"] for row in rows if row["defects"]}
    assert set(found) == set(defective.values())
    assert all(name in found[sample] for name, sample in defective.items())


def test_a_cancelled_search_gives_nothing(planted, tmp_path):
    (cancel := threading.Event()).set()
    with Inspection(shutil.copytree(planted[0], tmp_path / "copy")) as inspection:
        assert inspection.duplicates(cancel=cancel) is None
        inspection.search_defects(cancel=cancel)
        assert not any(shard.is_searched for shard in inspection.snapshot().shards)


@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (200, 55)], ids=["80x24", "200x55"])
async def test_all_that_was_planted_is_found_marked_and_removed(planted, size):
    path, defective, copies = planted
    async with browsing(shutil.copytree(path, Path("shapes")), size) as pilot:
        await press(pilot, "Q", "2", "enter")
        assert re.search(r"▸any defect +6 ", screen_text(pilot.app))
        await press(pilot, "enter", "a", "D", "a")
        for pair in copies:
            assert re.search(r"{}.*● \S*{}".format(*(name[-8:] for name in pair)), screen_text(pilot.app))
        await press(pilot, "E", "enter")
        command = shlex.split(pilot.app.session.marking.command)
    assert run(*command[1:]).exit_code == 0
    removed = set(shardwright.stats("shapes")["id"]) - set(shardwright.stats("shapes-clean")["id"])
    assert removed == {*defective.values(), *(copy for _, copy in copies)}


@pytest.mark.slow
async def test_an_open_sample_names_its_defects_and_leads_to_similar_shapes(planted):
    path, defective, ((original, copy), _) = planted
    async with browsing(path) as pilot:
        await enter(pilot, ":", defective["open"])
        await press(pilot, "enter", "d")
        screen = screen_text(pilot.app)
        assert re.search(r"(?s)Defects.*1 of \d: \d+ open edges.*1 defect", screen)
        colours = {
            part.style.color.name for row in screen_lines(pilot.app) for part in row if "▀" in part.text
        }
        assert f"#{defects.BOUNDARY:06x}" in colours
        await press(pilot, "c", "c")
        assert "1 component by colour" in screen_text(pilot.app)
        await press(pilot, "escape")
        await enter(pilot, ":", original)
        await press(pilot, "enter", "S")
        assert re.findall(r"ring-\d+", screen_text(pilot.app))[1:3] == [original[-8:], copy[-8:]]
        await press(pilot, "escape")
        assert "/ 16 samples" in screen_text(pilot.app)


@pytest.mark.slow
async def test_duplicates_spare_a_copy_that_is_not_marked_yet(planted):
    path, _, copies = planted
    async with browsing(path) as pilot:
        await enter(pilot, ":", copies[0][0])
        await press(pilot, "space", "D", "a")
        assert pilot.app.session.marking.ids == {copies[0][0], copies[1][1]}
