import csv
import re
from pathlib import Path

from textual.events import Key

from scripts.headless import browsing, enter, press, screen_text, settle
from tests.support.tars import write_tar


def rows(pilot):
    return [int(number) for number in re.findall(r"│[▸ ][●!✗ ]*ring-(\d\d)", screen_text(pilot.app))]


def cursor(pilot):
    return int(re.search(r"▸[●!✗ ]*ring-(\d\d)", screen_text(pilot.app))[1])


async def test_keys_move_through_rows_and_shards(rings):
    async with browsing(rings, (80, 14)) as pilot:
        for key, expected in [("j", 17), ("down", 18), ("k", 17), ("G", 15), ("up", 14), ("g", 16)]:
            await press(pilot, key)
            assert cursor(pilot) == expected
        for key, expected in [("]", range(16, 20)), ("]", range(8)), ("]", range(8, 16)), ("[", range(8))]:
            await press(pilot, key)
            assert rows(pilot) == list(expected)
        await press(pilot, "escape")
        assert "/ 20 samples" in screen_text(pilot.app)
        await pilot.press("q")
        await pilot.app.workers.wait_for_complete()
    assert pilot.app.return_code == 0


async def test_filter_sort_and_export(rings):
    async with browsing(rings, (160, 30)) as pilot:
        await enter(pilot, "/", "genus >= 1 and not watertight")
        assert rows(pilot) == [3]
        await enter(pilot, "/", "colour == 'red' and vertices < 240")
        await press(pilot, "s")
        assert rows(pilot) == [0, 2, 4, 6]
        await press(pilot, "s", "e", "enter", "e", "tab", "enter")
        assert Path("samples.txt").read_text() == "ring-06\nring-04\nring-02\nring-00\n"
        with open("samples.csv", newline="") as file:
            assert [row["vertices"] for row in csv.DictReader(file)] == ["216", "192", "168", "144"]
        await press(pilot, "e", "enter")
        assert "exists already" in screen_text(pilot.app)


async def test_a_wrong_filter_is_explained_and_never_run(rings):
    async with browsing(rings) as pilot:
        await enter(pilot, "/", "genis > 1")
        assert "Did you mean genus" in screen_text(pilot.app)
        pilot.app.focused.value = "open('sprung', 'w')"
        await press(pilot, "enter")
        assert "There is no function open" in screen_text(pilot.app)
        await press(pilot, "escape")
        assert "1 / 20 samples" in screen_text(pilot.app)
    assert not Path("sprung").exists()


async def test_a_jump_leaves_a_filter_and_a_shard_that_hide_the_key(rings):
    async with browsing(rings) as pilot:
        await press(pilot, "]")
        await enter(pilot, "/", "colour == 'red'")
        await enter(pilot, ":", "ring-11")
        assert cursor(pilot) == 11
        await enter(pilot, ":", "nowhere")
        assert "No id holds" in screen_text(pilot.app)


async def test_keys_that_arrive_in_one_burst_act_in_order(rings):
    async with browsing(rings) as pilot:
        for key in ["slash", *"vertices<180", "enter", "j", "enter", "n"]:
            pilot.app.post_message(Key(key, key if len(key) == 1 else None))
        await settle(pilot)
        assert re.match(r" ring-02 .* 3 of 3", screen_text(pilot.app))


async def test_the_mouse_chooses_sorts_and_opens(rings):
    async with browsing(rings, (120, 40)) as pilot:
        for widget, offset in [
            ("#shards", (4, 6)),
            ("#table", (4, 1)),
            ("#table", (4, 1)),
            ("#table", (4, 4)),
        ]:
            await pilot.click(widget, offset)
            await settle(pilot)
        assert (rows(pilot), cursor(pilot)) == ([7, 6, 5, 4, 3, 2, 1, 0], 5)
        await pilot.click("#table", (4, 4))
        await settle(pilot)
        assert screen_text(pilot.app).startswith(" ring-05")


async def test_markup_and_escape_codes_stay_text_on_every_screen():
    nasty, plain = "[red]\x1b[2J[/x]", r"[red]\x1b[2J[/x]"
    labels = b'{"[b]\\u001b": "[@click=app.quit]\\u009b[/]"}'
    files = {f"{nasty}.json": labels, f"{nasty}.[i]\x07": nasty.encode(), "b.json": labels, "c.json": b"{"}
    write_tar(Path("[u]\x1b/[s]\x1b.tar"), files)
    async with browsing("[u]\x1b", (220, 16)) as pilot:
        screens = [screen_text(pilot.app)]
        for key in [
            "]",
            "enter",
            "m",
            "w",
            "escape",
            "2",
            "j",
            "V",
            "3",
            "G",
            "1",
            "4",
            "space",
            "E",
            "enter",
        ]:
            await press(pilot, key)
            screens.append(screen_text(pilot.app))
    assert all(screen.replace("\n", "").isprintable() for screen in screens)
    for text in (plain, r"label.[b]\x1b", r"[@click=app.quit]\x9b[/]", r"[s]\x1b.tar", r"[u]\x1b"):
        assert text in screens[1]
    assert plain in screens[2]
    assert r"[@click=app.quit]\x9b[/]" in screens[7]
    assert plain in screens[9]
