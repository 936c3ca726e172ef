from typing import Any

import click

from shardwright.cli.copy_options import copy_options, seed_option, tolerance_option
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.summary import show_conversion


@click.command("split", short_help="Copy a dataset with new splits that do not leak.")
@click.argument("path", type=PATH)
@click.argument("out", type=PATH)
@click.option("--ratio", required=True, metavar="NAME=SHARE,...", help="Such as train=0.8,val=0.2.")
@click.option(
    "--from", "sources", multiple=True, metavar="SPLIT", help="Divide only this split, and keep the others."
)
@click.option("--stratify", metavar="LABEL", help="Give each split its share of each value of this label.")
@click.option(
    "--group",
    multiple=True,
    metavar="LABEL|duplicates",
    help="Keep samples with one value of this label, or with one shape, in one split. Repeat it for both.",
)
@tolerance_option
@seed_option("Of the splits and of --shuffle.", default=0)
@copy_options
def command(path: str, out: str, sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Deal the samples of the shards at PATH out to new splits, in a new dataset in OUT.

    Samples keep their bytes, their measures and their order.
    """
    from shardwright.commands.reshaping.split import split

    with TerminalReporter() as reporter:
        result = split(path, out, from_split=sources or None, reporter=reporter, **options)
    show_conversion(result, options["cluster"], as_json=as_json)
