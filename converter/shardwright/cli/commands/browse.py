"""`shardwright browse`."""

import os
import sys

import click

from shardwright.findings import UsageError

_SECONDS_TO_END = 0.5


@click.command("browse")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--output", metavar="DIR", default=".", help="The folder for saved meshes and exports.")
@click.option(
    "--mesh-format",
    type=click.Choice(["ply", "obj"], case_sensitive=False),
    default="ply",
    help="How meshes are saved.",
)
def command(paths: tuple[str, ...], output: str, mesh_format: str) -> None:
    """See shards, their problems and their shapes in the terminal.

    PATH is a folder, a shard, a pattern or a URL, with or without a manifest. Press ? for the keys.
    """
    from shardwright.validation.inspection.inspection import Inspection

    with Inspection(paths) as inspection:
        if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
            raise UsageError(
                "browse needs a terminal: use `ssh -t` or `srun --pty`, and no pipe.\n"
                "For a script or a log, use `shardwright stats` or `shardwright validate`."
            )
        from shardwright_tui.app import Browser
        from shardwright_tui.lanes import wait_for_threads

        browser = Browser(inspection, output=output, mesh_format=mesh_format)
        browser.run()
        if not wait_for_threads(_SECONDS_TO_END):
            # A read may hang for minutes, and Python cannot shut down safely under a thread in Arrow.
            os._exit(browser.return_code or 0)
    sys.exit(browser.return_code)
