from typing import Any

import click

from shardwright.cli.copy_options import copy_options, seed_option, selector_options, tolerance_option
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.summary import show_conversion


@click.command("subset", short_help="Copy some samples into a new dataset.")
@click.argument("path", type=PATH)
@click.argument("out", type=PATH)
@selector_options
@click.option("--exclude", type=PATH, metavar="FILE", help="Leave out the ids in this list or CSV file.")
@click.option("--unique", is_flag=True, help="Keep one of each group of duplicates, the test split's if any.")
@tolerance_option
@seed_option("Of --take and --shuffle.", default=0)
@copy_options
def command(path: str, out: str, filter_text: str | None, as_json: bool, **options: Any) -> None:
    """Copy some samples of the shards at PATH into a new dataset in OUT.

    --ids, --exclude, --where, --unique and --take apply in that order.
    Samples keep their bytes, their split and their order.
    """
    from shardwright.commands.reshaping.subset import subset

    with TerminalReporter() as reporter:
        result = subset(path, out, where=filter_text, reporter=reporter, **options)
    show_conversion(result, options["cluster"], as_json=as_json)
