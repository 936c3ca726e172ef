"""Whole screens as text. After a change of looks: `pytest tests/tui --snapshot-update`, and read the diff."""

import os

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from scripts.headless import browsing, press, screen_lines, screen_text, settle


class Screens(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    file_extension = "txt"


@pytest.mark.parametrize("size", [(80, 24), (140, 30)], ids=["80x24", "140x30"])
async def test_screens(rings, size, snapshot):
    os.truncate(rings / "train/train-00001.tar", 30_000)
    visits = {
        "samples": "V",
        "overview": "2",
        "findings": "3",
        "help": "?",
        "gallery": "?4",
        "sample": ["enter"],
    }
    async with browsing(rings, size) as pilot:
        for name, keys in visits.items():
            await press(pilot, *keys)
            pilot.app.clear_notifications()
            await settle(pilot)
            assert screen_text(pilot.app) == snapshot(name=name, extension_class=Screens)


async def test_without_colours_the_cursor_the_tab_and_the_shape_still_show(rings, monkeypatch, snapshot):
    monkeypatch.setenv("NO_COLOR", "1")
    async with browsing(rings, colours=None) as pilot:
        reversed_text = "".join(
            part.text for row in screen_lines(pilot.app) for part in row if part.style.reverse
        )
        assert "1 Samples" in reversed_text
        assert "ring-16" in reversed_text
        assert "ring-17" not in reversed_text
        await press(pilot, "enter")
        assert screen_text(pilot.app) == snapshot(extension_class=Screens)
