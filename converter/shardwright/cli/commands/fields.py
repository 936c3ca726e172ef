import re
from dataclasses import asdict
from typing import Any

import click

from shardwright.cli import output
from shardwright.cli.cluster_options import cluster_options_and_dry_run
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.model.findings import UsageError
from shardwright.model.wording import counted, format_size
from shardwright.storage import locate


@click.group("fields", short_help="Prepare a Zarr store of gridded fields for sampling.")
def command() -> None:
    """Prepare a Zarr store of gridded fields for shardwright.FieldSampler."""


@command.command("rechunk", short_help="Rewrite a store into chunks that suit windows.")
@click.argument("src", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--chunks", default="8,32,64", metavar="STEPS,ROWS,COLUMNS", help="A chunk of one field and level."
)
@click.option("--shard-size", default="200MB", metavar="SIZE", help="The most in a file, uncompressed.")
@click.option("--overwrite", is_flag=True, help="Replace the rechunked store that OUT holds.")
@cluster_options_and_dry_run
@output.json_option
def rechunk(src: str, out: str, chunks: str, as_json: bool, **options: Any) -> None:
    """Rewrite the store SRC as OUT, from which a window is read without the rest of the globe.

    SRC is a Zarr v2 or v3 store in AtmoRep's layout. OUT is Zarr v3 with the same arrays and values, in
    sharded chunks. After a stop, the same command goes on.
    """
    from shardwright.stores.fields.rechunk.rechunk import rechunk_fields

    if not re.fullmatch(r"\s*\d{1,9}(\s*[,x ]\s*\d{1,9}){2}\s*", chunks):
        raise UsageError(f"--chunks must be steps, rows and columns, like 8,32,64, not {chunks!r}.")
    sides = list(map(int, re.findall(r"\d+", chunks)))
    with TerminalReporter() as reporter:
        result = rechunk_fields(src, out, chunks=sides, reporter=reporter, **options)
    if as_json:
        output.show_json({"ok": True} | asdict(result))
        return
    amount = f"{counted(result.arrays, 'array')} of {format_size(result.bytes)}"
    kept = result.blocks - result.blocks_written
    if not result.blocks_written:
        output.say(f"{locate(out)} is up to date: {amount}")
    else:
        earlier = f" ({kept:,} of {counted(result.blocks, 'block')} were there already)" if kept else ""
        output.say(f"Wrote {amount} to {locate(out)}{earlier}")
        output.suggest("validate", locate(out))
