"""Draw the browser on made-up datasets, for the README and docs/browse.md."""

import asyncio
import contextlib
import os
import tempfile
from pathlib import Path

import shardwright
from scripts.dirty_shapes import write_dirty_shapes
from scripts.headless import browsing, enter, press, screen_lines, settle
from scripts.terminal_svg import terminal_svg
from shardwright.sources.demo import make_dataset

IMAGES = Path(__file__).parents[1] / "docs/images"
SIZE = (140, 30)


async def save(pilot, name):
    pilot.app.clear_notifications()
    await settle(pilot)
    (IMAGES / f"{name}.svg").write_text(terminal_svg(screen_lines(pilot.app)))


async def photograph_table(path):
    async with browsing(path, SIZE) as pilot:
        await press(pilot, "V")
        await enter(pilot, "/", "genus in [2, 3] and watertight")
        await enter(pilot, ":", shardwright.stats(path).query("genus == 2 and components == 1")["id"].iloc[1])
        await save(pilot, "browser")


async def photograph_cleaning(path, with_hole):
    async with browsing(path, SIZE) as pilot:
        await press(pilot, "Q", "2", "enter")
        await save(pilot, "browser-overview")
        await press(pilot, "enter", "space", "space", "space")
        await save(pilot, "browser-gallery")
        await enter(pilot, ":", with_hole)
        await press(pilot, "enter", "d")
        await save(pilot, "browser-sample")
        await press(pilot, "escape", "D", "a")
        await save(pilot, "browser-duplicates")


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        make_dataset("shapes", samples=200, vertices=4000, points=2048)
        shardwright.convert("shapes", samples_per_shard=40)
        asyncio.run(photograph_table("shapes"))
        planted, _ = write_dirty_shapes("files", 400, each=2, copies=4, detail=(48, 20))
        shardwright.convert("files", "rings", points=2048, samples_per_shard=80)
        asyncio.run(photograph_cleaning("rings", planted["with_hole"][0]))


if __name__ == "__main__":
    main()
