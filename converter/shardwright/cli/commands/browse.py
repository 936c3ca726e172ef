"""`shardwright browse`."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from typing import TYPE_CHECKING

import click

from shardwright.cli.path_type import PATH
from shardwright.model.findings import UsageError
from shardwright.model.wording import printable

if TYPE_CHECKING:
    from shardwright import Inspection

_SECONDS_TO_END = 0.5
_SWITCH_SECONDS = 0.0005


@click.command("browse")
@click.argument("paths", type=PATH, metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--output", type=PATH, metavar="DIR", default=".", help="The folder for saved meshes and exports."
)
@click.option(
    "--mesh-format",
    type=click.Choice(["ply", "obj"], case_sensitive=False),
    default="ply",
    help="How meshes are saved.",
)
@click.option(
    "--theme",
    type=click.Choice(["auto", "dark", "light"]),
    default="auto",
    help="By default it follows the terminal's background.",
)
@click.option(
    "--pictures",
    type=click.Choice(["auto", "cells", "kitty", "sixel"]),
    default="auto",
    help="In text cells, or in real pixels by one of two protocols. By default the terminal is asked.",
)
def command(paths: tuple[str, ...], output: str, mesh_format: str, theme: str, pictures: str) -> None:
    """See shards, their problems and their shapes in the terminal.

    PATH is a folder, a shard, a pattern or a URL, with or without a manifest. It may also be a mesh
    file or a folder of them. Press ? for the keys.
    """
    from shardwright.commands.inspection.inspection import Inspection

    with Inspection(paths) as inspection:
        if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
            raise UsageError(
                "browse needs a terminal: use `ssh -t` or `srun --pty`, and no pipe.\n"
                "For a script or a log, use `shardwright stats` or `shardwright validate`."
            )
        status = _browse(inspection, output, mesh_format, theme, pictures)
    sys.exit(status)


def _browse(inspection: Inspection, output: str, mesh_format: str, theme: str, pictures: str) -> int:
    # If these are set, Textual ignores a resize of the window.
    for name in ("COLUMNS", "LINES"):
        os.environ.pop(name, None)
    # To start sooner, the sample table is read while Textual is imported, with garbage collection off.
    threading.Thread(target=inspection.load_records, daemon=True).start()
    gc.disable()
    from shardwright_tui.app import Browser
    from shardwright_tui.lanes import wait_for_threads
    from shardwright_tui.terminal import probe

    gc.freeze()
    gc.enable()
    # A scan in another thread would keep the screen waiting for 5 ms after each of its system calls.
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A dropped connection must end the process, or Textual's input thread would spin on the dead terminal.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    browser = Browser(inspection, output=output, mesh_format=mesh_format, terminal=probe(theme, pictures))
    browser.run()
    if command := browser.session.marking.command:
        click.echo(f"To copy the dataset without the exported samples:\n  {printable(command)}")
    # The last change may still be waiting for its turn to be saved.
    inspection.marks.save()
    if not wait_for_threads(_SECONDS_TO_END):
        # A read may hang for minutes, and Python cannot shut down safely under a thread in Arrow.
        os._exit(browser.return_code or 0)
    return browser.return_code or 0
