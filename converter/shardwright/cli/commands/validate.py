from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from shardwright.cli.cluster_options import cluster_options_and_dry_run
from shardwright.cli.output import SHOWN_PER_CODE, json_option, say, show_findings, show_json, tally
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.table_files import output_file
from shardwright.model.wording import counted, format_duration, format_size

if TYPE_CHECKING:
    from shardwright.commands.validate import Validation


@click.command("validate", short_help="Check shards, ours or anyone's.")
@click.argument("paths", type=PATH, metavar="PATH...", nargs=-1, required=True)
@click.option("--quick", is_flag=True, help="Read headers only: no contents and no checksums.")
@click.option("--strict", is_flag=True, help="Let warnings fail too.")
@click.option(
    "--require",
    metavar="EXPRESSION",
    help="Fail the samples that do not meet this: 'watertight and volume > 0'",
)
@click.option("--split", metavar="NAME", help="Check only this split.")
@click.option(
    "--members",
    metavar="SUFFIX,...",
    multiple=True,
    help="The members that each sample must have, with ? after an optional one: jpg,cls,json?",
)
@click.option("--output", "-o", type=PATH, metavar="FILE.csv", help="Write every finding to this file.")
@json_option
@cluster_options_and_dry_run
def command(
    paths: tuple[str, ...], members: tuple[str, ...], output: str | None, as_json: bool, **options: Any
) -> None:
    """Check the archives, members and contents of the shards in PATH, and compare samples across them.

    PATH is a folder, a shard, a glob, a brace pattern such as 'train-{00000..00049}.tar', or a URL.
    Exit status 1 means errors, or with --strict warnings.
    """
    from shardwright.codecs.findings_csv import write_findings
    from shardwright.commands.validate import validate

    file = output_file(output, ".csv")
    with TerminalReporter() as reporter:
        validation = validate(paths, members=members or None, reporter=reporter, **options)
    if file:
        write_findings(file, validation.findings)
    if as_json:
        show_json(validation.to_json())
    else:
        _show(validation, output)
    if not validation.ok:
        raise SystemExit(1)


def _show(validation: Validation, output: str | None) -> None:
    findings = validation.findings
    show_findings(findings, err=False)
    if output:
        say(f"All findings are in {output}.")
    elif max(Counter(finding.code for finding in findings).values(), default=0) > SHOWN_PER_CODE:
        say("For all findings, add --output FILE.csv or --json.")
    say(f"Checked {_extent(validation)} in {format_duration(validation.seconds)}.")
    if validation.ok:
        say(f"Passed: {tally(findings)}.", bold=True, fg="yellow" if validation.warnings else "green")
    else:
        say(f"Failed{'' if validation.errors else ' by --strict'}: {tally(findings)}.", bold=True, fg="red")


def _extent(validation: Validation) -> str:
    if validation.kind == "objects":
        return counted(validation.samples, "object")
    if validation.kind == "fields":
        files = f"{counted(validation.shards, 'file')} of fields ({format_size(validation.size)})"
        return f"the presence of {files}" if validation.quick else files
    extent = f"{counted(validation.samples, 'sample')} in {counted(validation.shards, 'shard')}"
    return (
        f"{'the headers of ' if validation.quick else ''}{extent} ({format_size(validation.size)})"
        f"{' against the manifest' if validation.has_manifest else ''}"
    )
