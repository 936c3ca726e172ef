from typing import Any

import click

from shardwright.cli.copy_options import copy_options, seed_option
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.summary import show_conversion


@click.command("reshard", short_help="Copy a dataset in another shard size, order or format, or relabelled.")
@click.argument("path", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--labels", type=PATH, metavar="FILE.csv", help="Change or add these labels, for the ids that it lists."
)
@seed_option("Shuffle, with this seed.")
@copy_options
def command(path: str, out: str, as_json: bool, **options: Any) -> None:
    """Copy the shards at PATH into OUT in another shard size, order or format, or with other labels.

    What no option names stays as it is. The source of the shards is not needed.
    """
    from shardwright.commands.reshaping.reshard import reshard

    with TerminalReporter() as reporter:
        result = reshard(path, out, reporter=reporter, **options)
    show_conversion(result, options["cluster"], as_json=as_json)
