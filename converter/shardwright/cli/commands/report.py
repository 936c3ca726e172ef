from typing import Any

import click

from shardwright.cli.cluster_options import cluster_options_and_dry_run
from shardwright.cli.copy_options import tolerance_option
from shardwright.cli.output import say
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter


@click.command("report", short_help="Describe a dataset on one page to share.")
@click.argument("path", type=PATH)
@click.option(
    "--output", "-o", type=PATH, metavar="FILE.html", help="[default: report.html, unless --card is given]"
)
@click.option("--card", type=PATH, metavar="README.md", help="Write a Hugging Face dataset card.")
@click.option(
    "--quick", is_flag=True, help="Check only the shards' headers, and do not search for duplicates."
)
@tolerance_option
@cluster_options_and_dry_run
def command(path: str, output: str | None, card: str | None, **options: Any) -> None:
    """Write one HTML file, which opens offline, about the shards in PATH.

    It shows their members, splits, classes, distributions, findings, defects and duplicates, with pictures.
    The exit status is 0 whatever it shows.
    """
    from shardwright.commands.report.report import report

    output = output or (None if card else "report.html")
    with TerminalReporter() as reporter:
        made = report(path, output, card=card, reporter=reporter, **options)
    say(f"Wrote {' and '.join(filter(None, [output, card]))}: {made.headline}.")
