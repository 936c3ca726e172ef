"""Draw the browser on a made-up dataset, for the README and docs/browse.md."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

import shardwright
from scripts.headless import browsing, enter, press, screen_lines, settle
from scripts.terminal_svg import terminal_svg
from shardwright.sources.demo import make_dataset

IMAGES = Path(__file__).parents[1] / "docs/images"
SIZE = (140, 30)


async def photograph(path):
    async with browsing(path, SIZE) as pilot:

        async def save(name):
            pilot.app.clear_notifications()
            await settle(pilot)
            (IMAGES / f"{name}.svg").write_text(terminal_svg(screen_lines(pilot.app)))

        await press(pilot, "V")
        await enter(pilot, "/", "genus in [2, 3] and watertight")
        await enter(
            pilot, ":", shardwright.stats(path).query("genus == 2 and components == 1")["key"].iloc[1]
        )
        await save("browser")
        await press(pilot, "enter")
        await save("browser-sample")
        await press(pilot, "escape", "2", *"j" * 9)
        await save("browser-overview")


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_dataset("shapes", samples=600, vertices=4000, points=2048)
        shardwright.convert("shapes", samples_per_shard=40)
        asyncio.run(photograph("shapes"))


if __name__ == "__main__":
    main()
