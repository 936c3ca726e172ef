"""Marks, the gallery, findings and the column chooser."""

import csv
import os
import re
import shlex
import threading
from pathlib import Path

import pytest
import trimesh

import shardwright
from scripts.dirty_shapes import write_dirty_shapes
from scripts.headless import browsing, enter, press, screen_text, settle
from shardwright import Inspection, Snapshot
from shardwright.model.sample import key_for
from tests.support import run
from tests.support.browsing import flip_a_byte, torus
from tests.support.tars import npy, write_tar


def marked(path):
    """As the next start of the program would find them."""
    with Inspection(path) as inspection:
        return sorted(int(name[-2:]) for name in inspection.marks.ids)


def tiles(pilot):
    return [int(number) for number in re.findall(r"[─━═] (?:● )?ring-(\d\d)", screen_text(pilot.app))]


async def test_marks_outlive_the_program_and_leave_the_dataset_alone(rings):
    files = sorted(rings.rglob("*"))
    async with browsing(rings) as pilot:
        await press(pilot, "space")
        await enter(pilot, "/", "vertices < 170")
        await press(pilot, "a")
        assert "● 4 marked" in screen_text(pilot.app)
        assert marked(rings.resolve()) == [0, 1, 2, 16]
        await press(pilot, "U")
        assert marked(rings) == []
        await press(pilot, "u", "E", "enter")
        assert "shardwright subset rings rings-clean --exclude exclude.txt" in screen_text(pilot.app)
    assert Path("exclude.txt").read_text() == "ring-00\nring-01\nring-02\nring-16\n"
    assert sorted(rings.rglob("*")) == files


async def test_the_command_takes_only_the_datasets_that_were_opened():
    for name in "abc":
        write_tar(Path("sets", name, "0.tar"), {f"{name}{n}.pcd.npy": npy(torus(4, 4)[0]) for n in (1, 2)})
    async with browsing(["sets/a", "sets/b"]) as pilot:
        await press(pilot, "space", "E", "enter")
        command = shlex.split(pilot.app.session.marking.command)
    assert run(*command[1:]).exit_code == 0
    assert sorted(shardwright.stats("sets-clean")["id"]) == ["a2", "b1", "b2"]


def test_two_open_browsers_keep_each_others_marks(rings):
    one, other = Inspection(rings).marks, Inspection(rings).marks
    for marks, name in ((one, "ring-01"), (other, "ring-02")):
        marks.change([name], marked=True)
        marks.save()
    assert marked(rings) == [1, 2]


@pytest.mark.slow
async def test_marks_that_cannot_be_saved_say_so_and_can_still_be_exported(rings):
    Path("state").write_text("a file, where a folder is needed")
    async with browsing(rings) as pilot:
        await press(pilot, "space")
        assert "The marks last only until you quit" in screen_text(pilot.app)
        await press(pilot, "E", "enter")
    assert Path("exclude.txt").read_text() == "ring-16\n"


async def test_the_gallery_reads_only_its_page_of_the_filtered_rows(rings, monkeypatch):
    read, sample = set(), Snapshot.sample
    monkeypatch.setattr(Snapshot, "sample", lambda self, row: read.add(row) or sample(self, row))
    async with browsing(rings) as pilot:
        await enter(pilot, "/", "colour == 'red'")
        await press(pilot, "s", "4")
        assert tiles(pilot) == [0, 2, 4, 6, 8, 10, 12, 14]
        assert len(read) == 8
        assert screen_text(pilot.app).count("▀") > 8 * 30
        await press(pilot, "j", "space", "pagedown")
        assert (tiles(pilot), marked(rings)) == ([16, 18], [8])


@pytest.mark.slow
async def test_the_gallery_zooms_and_opens_a_sample_by_key_or_click(rings):
    async with browsing(rings) as pilot:
        await press(pilot, "4", "minus")
        assert len(tiles(pilot)) == 15
        await press(pilot, "plus", "plus", "l", "enter", "space", "n", "escape")
        assert (len(tiles(pilot)), marked(rings)) == (6, [17])
        assert "━ ring-18 ━" in screen_text(pilot.app)
        for _ in range(2):
            await pilot.click("#gallery", (8, 4))
            await press(pilot, "x")
        assert screen_text(pilot.app).startswith(" ring-16")


@pytest.mark.slow
async def test_the_findings_of_the_conversion_are_grouped_filtered_and_exported():
    write_dirty_shapes("source", 5, each=0, copies=0, detail=(8, 4))
    for number in range(12):
        Path(f"source/train/=broken-{number}.ply").write_text("ply\n")
    shardwright.convert("source", "shards", on_error="skip", points=16, workers=1)
    async with browsing("shards", (80, 30)) as pilot:
        await press(pilot, "3")
        assert re.search(r"\+ ✗ damaged-mesh +12 ", screen_text(pilot.app))
        await press(pilot, "enter")
        assert len(re.findall("│ +train/=broken", screen_text(pilot.app))) == 12
        await enter(pilot, "/", "error broken-1")
        await press(pilot, "e", "enter")
    with open("findings.csv", newline="") as file:
        assert {row["sample"] for row in csv.DictReader(file)} == {f"train/=broken-{n}" for n in (1, 10, 11)}


@pytest.mark.slow
async def test_n_goes_through_the_flagged_samples(rings):
    write_tar(rings / "train/train-00002.tar", {"ring-99.json": b"{"})
    async with browsing(rings) as pilot:
        await press(pilot, "V", "3", "n")
        first = screen_text(pilot.app)[:8]
        await press(pilot, "n")
        assert [first, screen_text(pilot.app)[:8]] == [" ring-99", " ring-05"]
        await press(pilot, "escape", "space")
        assert marked(rings) == [99]
        await press(pilot, "1", "n")
        assert re.search("▸ +ring-17 +too large", screen_text(pilot.app))
        await press(pilot, "N")
        assert "▸●✗ ring-99" in screen_text(pilot.app)


@pytest.mark.slow
async def test_damage_that_a_preview_finds_marks_its_row_and_its_shard(converted):
    name = flip_a_byte(converted / "train/train-00001.tar", "pcd.npy")
    async with browsing(converted, (140, 40)) as pilot:
        await enter(pilot, ":", name)
        assert f"▸ ✗ {name}" in screen_text(pilot.app)
        assert re.search(r"00001 .*B +✗", screen_text(pilot.app))


@pytest.mark.slow
async def test_the_table_shows_ids_captions_and_the_chosen_columns():
    files = {"shared%2Fpond%2E0.txt": b"a quiet\npond", "b.txt": b"other"}
    write_tar(Path("a.tar"), files)
    async with browsing("a.tar", (100, 24)) as pilot:
        assert re.search(r"shared/pond\.0 +a quiet pond +12 B +1", screen_text(pilot.app))
        await press(pilot, "c", "space", "enter")
        assert re.search(r"shared/pond\.0 +12 B", screen_text(pilot.app))
        await enter(pilot, "/", "id == pond")
        assert "Text goes in quotes: 'pond'" in screen_text(pilot.app)
        pilot.app.focused.value = "id contains 'd/pond.' and bytes > 10"
        await press(pilot, "enter")
        assert "1 of 2 match" in screen_text(pilot.app)


@pytest.mark.slow
async def test_a_mesh_file_and_a_source_folder_are_shown_as_they_are():
    planted, _ = write_dirty_shapes("source", 10, copies=0, detail=(16, 8))
    os.truncate("source/test/ring-000.ply", 500)
    async with browsing("source/test/ring-005.ply") as pilot:
        assert re.search(r"▸ +ring-005.ply +1 +1 +yes", screen_text(pilot.app))
        await press(pilot, "enter")
        assert "✓ no findings" in screen_text(pilot.app)
        assert screen_text(pilot.app).count("▀") > 100
    async with browsing("source") as pilot:
        assert "✗ test/ring-000.ply" in screen_text(pilot.app)
        await enter(pilot, "/", "defects contains 'open'")
        assert re.findall(r"train/(ring-\d+)", screen_text(pilot.app)) == planted["with_hole"]


ODD_IDS = [
    "id",
    "#1",
    " a",
    "a",
    "a ",
    "b,c",
    "b",
    '"q"',
    "q",
    "=1",
    "007",
    "7",
    "x.y",
    "x%2Ey",
    "x",
    "é",
    "t\tu",
    "'=1",
    "b\nq",
]


@pytest.mark.parametrize("chosen", [ODD_IDS[0::2], ODD_IDS[1::2]])
def test_subset_leaves_out_exactly_the_exported_ids(chosen, client):
    write_tar(Path("all/a.tar"), {f"{key_for(name)}.txt": b"text" for name in ODD_IDS})
    with Inspection("all") as inspection:
        inspection.marks.change(chosen, marked=True)
        inspection.marks.export("exclude.txt")
    shardwright.subset("all", "rest", exclude="exclude.txt", cluster=client)
    assert set(shardwright.stats("rest")["id"]) == set(ODD_IDS) - set(chosen)


async def test_a_mark_is_for_one_split_where_two_share_an_id(client):
    for split in "test", "train":
        write_tar(Path(f"all/{split}/a.tar"), {"0.txt": b"text", f"{split}.txt": b"text"})
    async with browsing("all") as pilot:
        await enter(pilot, "/", "id == '0' and split == 'test'")
        await press(pilot, "space", "E", "enter")
    assert Path("exclude.txt").read_text() == "test/0\n"
    shardwright.subset("all", "rest", exclude="exclude.txt", cluster=client)
    kept = shardwright.stats("rest")[["split", "id"]].to_numpy().tolist()
    assert sorted(kept) == [["test", "test"], ["train", "0"], ["train", "train"]]


@pytest.mark.slow
async def test_a_mark_made_in_one_split_stays_on_its_sample_in_every_view(client):
    for split in "test", "train":
        write_tar(Path(f"foreign/{split}/a.tar"), {"0.txt": b"text", f"only-{split}.txt": b"text"})
    shardwright.reshard("foreign", "all", cluster=client)

    def dotted():
        return re.findall(r"│.● +(\S+)", screen_text(pilot.app))

    async with browsing("all/test") as pilot:
        await press(pilot, "a")
    async with browsing("all/train") as pilot:
        assert dotted() == []
    async with browsing("all") as pilot:
        await enter(pilot, "/", "marked")
        assert dotted() == ["0", "only-test"]
        await press(pilot, "E", "enter", "escape", "a", "escape", "G", "space")
        assert pilot.app.session.marking.ids == {"only-train"}
    async with browsing("all/train") as pilot:
        assert dotted() == ["only-train"]
    shardwright.subset("all", "rest", exclude="exclude.txt", cluster=client)
    assert shardwright.stats("rest")["split"].tolist() == ["train", "train"]


def test_a_mark_made_during_the_listing_survives_the_same_id_in_a_later_split():
    class FirstShardOnly(shardwright.Reporter):
        def progress(self, stage, done, total):
            if done.shards:
                cancel.set()

    for split in "test", "train":
        write_tar(Path(f"all/{split}/a.tar"), {"0.txt": b"text"})
    with Inspection("all") as inspection:
        inspection.load(reporter=FirstShardOnly(), cancel=(cancel := threading.Event()))
        assert len(inspection.snapshot().table) == 1
        ((name, _),) = inspection.snapshot().mark_names([0])
        inspection.load()
        assert inspection.snapshot().marked([name]).to_pylist() == [True, False]


def test_a_gltf_file_is_read_with_the_files_beside_it():
    Path("models").mkdir()
    for name, data in trimesh.creation.icosphere(1).export(file_type="gltf", file_obj=None).items():
        Path("models", name).write_bytes(data)
    with Inspection("models") as inspection:
        inspection.search_defects()
        snapshot = inspection.snapshot()
        (row,) = snapshot.table.to_pylist()
        assert (row["faces"], row["flipped_faces"], len(snapshot.sample(0).mesh[1])) == (80, 0, 80)
        assert snapshot.findings == []


def write_tori(path, radii):
    meshes = {
        key: zip(("vertices", "faces"), torus(radius=radius), strict=True) for key, radius in radii.items()
    }
    write_tar(Path(path), {f"{key}.{name}.npy": npy(array) for key in meshes for name, array in meshes[key]})


@pytest.mark.slow
async def test_similar_shapes_are_like_the_chosen_one_of_two_with_its_id():
    write_tori("all/test/a.tar", {"0": 0.1, "thin": 0.1})
    write_tori("all/train/a.tar", {"0": 0.6, "thick": 0.6})
    async with browsing("all") as pilot:
        await enter(pilot, "/", "id == '0' and split == 'train'")
        await press(pilot, "S", "1")
        assert re.search(r"▸ +0 +this one .*\n│ +thick +0.000 train", screen_text(pilot.app))


@pytest.mark.slow
@pytest.mark.parametrize("tab", "14")
async def test_a_shard_that_is_written_anew_at_the_same_size_is_drawn_anew(tab):
    write_tori("all/a.tar", {"0": 0.1})
    async with browsing("all", (130, 24)) as pilot:
        await press(pilot, tab)
        write_tori("new.tar", {"0": 0.6})
        os.replace("new.tar", "all/a.tar")
        pilot.app.session.inspection.refresh()
        pilot.app.session.inspection.load(measure=True)
        await settle(pilot)
        drawn = screen_text(pilot.app).count("▀")
    async with browsing("all", (130, 24)) as pilot:
        await press(pilot, tab)
        assert drawn == screen_text(pilot.app).count("▀")


@pytest.mark.slow
def test_findings_about_samples_that_were_left_out_do_not_flag_their_namesakes(client):
    for split in "test", "train":
        write_tori(f"all/{split}/a.tar", {"copy": 0.3})
        write_tar(Path(f"all/{split}/b.tar"), {"0.json": b"{}" if split == "test" else b"{"})
    shardwright.reshard("all", "sound", on_error="skip", cluster=client)
    shardwright.subset("sound", "unique", unique=True, cluster=client)
    for path, code in ("sound", "invalid-json"), ("unique", "duplicate-dropped"):
        with Inspection(path) as inspection:
            inspection.load()
            snapshot = inspection.snapshot()
        assert [snapshot.row_of(finding) for finding in snapshot.findings if finding.code == code] == [None]


def test_a_mark_with_its_split_is_not_taken_for_the_file_of_another_sample(client):
    write_tar(Path("a.tar"), {f"{key_for(name)}.txt": b"text" for name in ("x.ply", "x")})
    with Inspection("a.tar") as inspection:
        inspection.load()
        ((name, _),) = inspection.snapshot().mark_names([0])
    shardwright.subset("a.tar", "rest", exclude=[name], cluster=client)
    assert shardwright.stats("rest")["id"].tolist() == ["x"]
