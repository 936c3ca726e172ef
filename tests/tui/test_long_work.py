"""Validation, slow storage and datasets that change. Reads wait at a gate, so that no test needs luck."""

import asyncio
import os
import random
import re
import threading
from pathlib import Path

import pytest

from scripts.headless import browsing, press, screen_text, settle
from shardwright import Inspection
from shardwright.shards.manifest import JOURNAL, Journal
from shardwright_tui.app import Browser
from tests.support.browsing import png, ring
from tests.support.tars import npy, watch_reads, write_tar


@pytest.fixture
def hold(monkeypatch):
    """`hold(name)` stops all reads of that shard until the event that it returns is set."""
    gate = threading.Event()

    def hold(name):
        watch_reads(monkeypatch, lambda file, *_: file == name and gate.wait())
        return gate

    yield hold
    gate.set()


async def appears(pilot, pattern):
    async with asyncio.timeout(60):
        while not re.search(pattern, screen_text(pilot.app)):
            await asyncio.sleep(0.05)


async def test_rows_and_keys_do_not_wait_for_the_scan_of_other_shards(rings, hold):
    gate = hold("train-00001.tar")
    async with Browser(Inspection(rings)).run_test() as pilot:
        await appears(pilot, r"(?s)ring-07.*Listing .* 2 of 3 shards")
        await pilot.press("G", "enter")
        await appears(pilot, "float32 228×3")
        await pilot.press("escape")
        gate.set()
        await appears(pilot, r"(?s)▸ *ring-07.*/ 20 samples")


async def test_findings_arrive_during_a_validation_that_can_be_cancelled(rings, hold):
    async with browsing(rings) as pilot:
        gate = hold("train-00001.tar")
        await pilot.press("V", "3")
        await appears(pilot, r"(?s)label-disagrees.*ring-05.*Validating .* 2 of 3 shards")
        await pilot.press("x")
        await appears(pilot, "Cancelling")
        gate.set()
        await settle(pilot)
        assert "Cancelled after 2 shards" in screen_text(pilot.app)
        await press(pilot, "n")
        assert screen_text(pilot.app).startswith(" ring-05")
        await press(pilot, "escape", "1", "b")
        assert re.findall(r"\d{5} .*B +(.)", screen_text(pilot.app)) == ["✓", "!", "○"]


async def test_v_validates_only_the_chosen_shard(rings):
    async with browsing(rings, (170, 30)) as pilot:
        await press(pilot, "]", "v")
        assert re.findall(r"-\d{5}.*B +. (\w+)", screen_text(pilot.app)) == [
            "sound",
            "unchecked",
            "unchecked",
        ]


async def test_the_shards_of_a_running_conversion_arrive():
    Path(JOURNAL).parent.mkdir()
    Path(JOURNAL).write_bytes(Journal("webdataset", ["train/train-00000.tar"], False).encode())
    async with browsing(".") as pilot:
        assert "Waiting for the first shard" in screen_text(pilot.app)
        Path("train").mkdir()
        write_tar(Path("whole"), ring(1)).rename("train/train-00000.tar")
        await appears(pilot, r"(?s)ring-01.*unfinished")


async def test_an_outlier_and_a_bar_lead_to_their_samples(rings):
    async with browsing(rings, (120, 40)) as pilot:
        await press(pilot, "2")
        while "─ label.genus ─" not in screen_text(pilot.app):
            await press(pilot, "j")
        assert re.search(r"test \(4\) +train \(16\)", screen_text(pilot.app))
        assert re.search(r"│▸ +1 +▆+ 4 +▆+ 15", screen_text(pilot.app))
        await press(pilot, "enter", "enter")
        assert screen_text(pilot.app).startswith(" ring-05")
        await press(pilot, "escape", "h", "enter")
        assert "19 of 20 match" in screen_text(pilot.app)


KEYS = [*"hjklgG[]1234vVxsemMwbpnNf?0+-/:acuUEdDSQ,.", "space", "tab", "pagedown", *["enter", "escape"] * 6]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
async def test_no_keys_at_any_size_end_the_app_on_damaged_shards(rings, seed):
    os.truncate(rings / "train/train-00001.tar", 30_000)
    (rings / "train/train-00002.tar").write_bytes(b"junk" * 500)
    odd = {
        "a.vertices.npy": npy([[float("nan"), 0, 0], [1e300, 0, 0], [0, 1, 0], [0, 0, 1]]),
        "a.faces.npy": npy([[0, 1, 2], [1, 2, 3], [-1, 9, 2]]),
        "b.pcd.npy": npy([[0.0, 0, 0]]),
        "b.json": b'{"genus": "many", "colour": 1e999, "": [1], "components": NaN}',
        "c.png": png("red", "blue")[:60],
        "d.png": png("red", "blue"),
        "d.npy": npy(5),
        "e.vertices.npy": b"",
    }
    write_tar(rings / "a/odd.tar", odd)
    choose = random.Random(seed)
    async with browsing(rings) as pilot:
        for _ in range(120 if seed else 30):
            if choose.random() < 0.04:
                await pilot.resize_terminal(*choose.choice([(80, 24), (180, 50), (125, 30), (20, 5), (1, 1)]))
            await pilot.press(choose.choice(KEYS))
        await settle(pilot)
        assert pilot.app.is_running
        assert [note.message for note in pilot.app._notifications if "Error:" in note.message] == []
