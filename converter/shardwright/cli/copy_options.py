"""The options of the commands that work on existing shards."""

from collections.abc import Callable
from typing import Any

import click

from shardwright.cli.cluster_options import cluster_options
from shardwright.cli.flags import flags
from shardwright.cli.output import json_option
from shardwright.cli.path_type import PATH
from shardwright.commands.duplicates import TOLERANCE
from shardwright.engine.options import WriteOptions

_Command = Callable[..., Any]
_COUNT = click.IntRange(min=1)

_SELECTORS = (
    click.option("--where", "filter_text", metavar="EXPRESSION", help="Such as 'genus >= 3 and watertight'."),
    click.option("--ids", type=PATH, metavar="FILE", help="A list with one id a line."),
    click.option("--take", type=_COUNT, metavar="N", help="This many in all, chosen at random."),
    click.option(
        "--stratify", metavar="LABEL", help="Make --take keep the share of each value of this label."
    ),
)
_NOT_FOR_COPIES = ("time_limit", "seed", "zarr", "zarr_path", "append")
_AS_IN_THE_INPUT = {
    **dict.fromkeys(["format", "hashes"], "as in the input"),
    "samples_per_shard": "as in the input, or no limit with --shard-size",
    "compression": "as in the input; none turns it off",
    "shuffle": "the order is kept",
}


tolerance_option = click.option(
    "--tolerance",
    default=TOLERANCE,
    metavar="SHARE",
    help="The largest gap between duplicates once they are aligned, as a share of their radius.",
)


def selector_options(command: _Command) -> _Command:
    """`--where` comes as `filter_text`, because `where` is the cluster's."""
    return _with(_SELECTORS, command)


def seed_option(help_text: str, default: int | None = None) -> Callable[[_Command], _Command]:
    return click.option("--seed", type=click.IntRange(min=0), default=default, metavar="N", help=help_text)


def copy_options(command: _Command) -> _Command:
    """Add those of `WriteArguments` but the seed, with the cluster's (as `cluster`) and `--json`."""
    return flags(WriteOptions, without=_NOT_FOR_COPIES, defaults=_AS_IN_THE_INPUT)(
        cluster_options(json_option(command))
    )


def _with(options: tuple[Callable[[_Command], _Command], ...], command: _Command) -> _Command:
    for option in reversed(options):
        command = option(command)
    return command
