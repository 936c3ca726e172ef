import io
import re
from pathlib import Path

import numpy as np
import trimesh

from scripts.headless import browsing, enter, press, screen_lines, screen_text, settle
from tests.support.browsing import flip_a_byte, png, torus
from tests.support.tars import write_tar


def picture(pilot):
    return [line[45:] for line in screen_text(pilot.app).splitlines()[3:-2]]


def filled(pilot):
    return len(re.findall("[▀▄\u2801-\u28ff]", "".join(picture(pilot))))


async def test_members_disagreements_steps_and_saving(rings):
    async with browsing(rings, output="saved") as pilot:
        await enter(pilot, ":", "ring-05")
        await press(pilot, "enter")
        screen = screen_text(pilot.app)
        assert re.search(r"vertices.npy +float32 204×3 +2.6 kB", screen)
        assert re.search(r"genus +1 +≠ 4", screen)
        await press(pilot, "pagedown", "pagedown")
        assert '"colour": "blue"' in screen_text(pilot.app)
        await press(pilot, "n", "w", "]", "n", "escape")
        assert re.search("▸ *ring-09", screen_text(pilot.app))
    assert len(trimesh.load("saved/ring-06.ply").faces) == 18 * 12 * 2


async def test_the_mesh_and_the_cloud_turn_and_zoom(rings):
    async with browsing(rings) as pilot:
        await press(pilot, "enter")
        for glyphs in ("▀", "[\u2801-\u28ff]"):
            first, area = picture(pilot), filled(pilot)
            assert re.search(glyphs, "".join(first))
            await press(pilot, "j")
            assert picture(pilot) != first
            await press(pilot, "k")
            assert picture(pilot) == first
            await press(pilot, "minus", "minus")
            assert filled(pilot) < area
            await press(pilot, "0", "m")


async def test_dragging_turns_the_mesh(rings):
    async with browsing(rings) as pilot:
        await press(pilot, "enter")
        first = picture(pilot)
        await pilot.mouse_down("SampleScreen Picture", (10, 5))
        await pilot.hover("SampleScreen Picture", (20, 9))
        await pilot.mouse_up("SampleScreen Picture", (20, 9))
        await settle(pilot)
        assert picture(pilot) != first


async def test_images_text_and_meshes_in_other_peoples_shards():
    file, (vertices, faces) = io.BytesIO(), torus()
    np.savez(file, vertices=vertices, faces=faces)
    write_tar(Path("a.tar"), {"a.png": png("#ff0000", "#0000ff"), "a.txt": b"red and blue"})
    write_tar(Path("b.tar"), {"b.mesh.npz": file.getvalue()})
    async with browsing("a.tar") as pilot:
        await press(pilot, "enter")
        colours = [part.style.color.name for part in screen_lines(pilot.app)[12] if "▀" in part.text]
        assert (colours[0], colours[-1]) == ("#ff0000", "#0000ff")
        assert "RGB 40×20" in screen_text(pilot.app)
        await press(pilot, "m", "w")
        assert "red and blue" in picture(pilot)[0]
        assert "no mesh or point cloud" in screen_text(pilot.app)
    async with browsing("b.tar") as pilot:
        await press(pilot, "enter")
        assert filled(pilot) > 100
        await press(pilot, "m")
        assert "vertices: float32 288×3" in screen_text(pilot.app)


async def test_a_damaged_member_shows_its_finding_beside_the_picture(converted):
    key = flip_a_byte(converted / "train/train-00001.tar", "pcd.npy")
    async with browsing(converted, (100, 30)) as pilot:
        await enter(pilot, ":", key)
        await press(pilot, "enter")
        assert "member-changed  pcd.npy" in screen_text(pilot.app)
        assert re.search(r"pcd.npy .*\n│ +✗ damaged", screen_text(pilot.app))
        assert filled(pilot) > 50
