from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from shardwright.cli.cluster_options import cluster_options
from shardwright.cli.copy_options import seed_option, selector_options
from shardwright.cli.output import json_option, say, show_findings, show_job_script, show_json, suggest
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cluster import job_script
from shardwright.model.wording import counted, format_duration

if TYPE_CHECKING:
    from shardwright.commands.extraction.result import Extraction

_FORMS = {
    "layout": "the obj/pcd layout",
    "obj": "OBJ files",
    "ply": "PLY files",
    "files": "their members' files",
}


@click.command("extract", short_help="Turn shards back into files.")
@click.argument("path", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--to",
    "--format",
    "to",
    type=click.Choice(list(_FORMS), case_sensitive=False),
    help="[default: layout if the samples fit it, else files]",
)
@selector_options
@seed_option("Of --take.", default=0)
@click.option("--members", metavar="NAMES", help="Extract only these, such as pcd,json.")
@click.option(
    "--on-error",
    type=click.Choice(["fail", "skip"], case_sensitive=False),
    default="fail",
    help="With skip, bad samples are left out.",
)
@click.option("--dry-run", is_flag=True, help="Count the samples and their files, and write nothing.")
@click.option(
    "--overwrite", is_flag=True, help="Replace files that differ, and remove stale ones that we extracted."
)
@cluster_options
@json_option
def command(path: str, out: str, filter_text: str | None, as_json: bool, **options: Any) -> None:
    """Write the samples of the shards at PATH as plain files in OUT.

    `layout` is the obj/pcd layout, from which convert makes the same samples again. `obj` and `ply` are a
    mesh file for each sample. `files` is every member as it is.
    """
    from shardwright.commands.extraction.extract import extract

    with TerminalReporter() as reporter:
        result = extract(path, out, where=filter_text, reporter=reporter, **options)
    show_findings(result.findings)
    script = job_script(options["cluster"]) if result.dry_run else None
    if as_json:
        show_json(result.to_json() | ({"job_script": script} if script else {}))
        return
    if script:
        show_job_script(script)
    _show(result)


def _show(result: Extraction) -> None:
    if bad := {finding.sample for finding in result.skipped}:
        say(
            f"{'Would skip' if result.dry_run else 'Skipped'} {counted(len(bad), 'bad sample')}.", fg="yellow"
        )
    if result.removed:
        verb = "Would remove" if result.dry_run else "Removed"
        say(f"{verb} {counted(len(result.removed), 'stale file')} of an earlier extraction.")
    what, others = (
        f"{counted(result.samples, 'sample')} as {_FORMS[result.to]} in {result.out}",
        result.files - result.written,
    )
    if result.dry_run:
        say(f"Dry run. {what}: {counted(result.written, 'file')} to write, {others:,} to compare.", bold=True)
        return
    done = f"{counted(result.written, 'file')} written" + (f", {others:,} already right" if others else "")
    say(
        f"{what}: {done if result.written else 'nothing to do'} ({format_duration(result.seconds)}).",
        bold=True,
    )
    if result.to == "layout":
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in result.convert_options.items()]
        suggest("convert", result.out, *flags)
