"""The browser without a terminal, for the screenshot, the tests and the benchmark."""

import asyncio
from contextlib import asynccontextmanager

from shardwright import Inspection
from shardwright_tui.app import Browser


@asynccontextmanager
async def browsing(path, size=(80, 24), *, colours="truecolor", **options):
    """A Pilot on a browser that has done all of its loading."""
    with Inspection(path) as inspection:
        app = Browser(inspection, **options)
        app.colour_system = colours
        async with app.run_test(size=size, notifications=True) as pilot:
            await settle(pilot)
            yield pilot


async def settle(pilot):
    """Wait until no work is left, and the screen shows its results."""
    app, quiet_rounds = pilot.app, 0
    while quiet_rounds < 2:
        await pilot.pause(0)
        is_quiet = not any(not worker.is_finished for worker in app.workers) and app.session.is_current
        quiet_rounds = quiet_rounds + 1 if is_quiet else 0
        await asyncio.sleep(0.02)


async def press(pilot, *keys):
    for key in keys:
        await pilot.press(key)
        await settle(pilot)


async def enter(pilot, key, text):
    """Open a prompt with this key, and submit the text in place of what it holds."""
    await press(pilot, key)
    pilot.app.focused.value = text
    await press(pilot, "enter")


def screen_lines(app):
    """The rows of the screen, each as Rich segments."""
    with app._context():
        update = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
    return [[segment for strip in row for segment in strip] for row in update.strips]


def screen_text(app):
    return "".join("".join(segment.text for segment in row).rstrip() + "\n" for row in screen_lines(app))
