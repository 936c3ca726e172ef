"""The options of the commands that work on existing shards."""

from collections.abc import Callable
from typing import Any

import click

from shardwright.cli.cluster_options import cluster_options
from shardwright.cli.output import json_option
from shardwright.cli.path_type import PATH
from shardwright.cli.write_options import RUN_OPTIONS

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
_SHARDS = (
    click.option(
        "--samples-per-shard",
        type=_COUNT,
        metavar="N",
        help="The most samples in a shard.  [default: as in the input, or no limit with --shard-size]",
    ),
    click.option("--shard-size", metavar="SIZE", help="The most bytes in a shard's file, such as 500MB."),
    click.option(
        "--shuffle", is_flag=True, default=None, help="Shuffle each split. By default the order is kept."
    ),
    click.option(
        "--format",
        type=click.Choice(["webdataset", "mds"], case_sensitive=False),
        help="[default: as in the input]",
    ),
    click.option(
        "--compression",
        metavar="NAME[:LEVEL]",
        help="For MDS: zstd, zstd:7 or none.  [default: as in the input]",
    ),
    click.option("--hashes", metavar="NAMES", help="For the MDS index.  [default: as in the input]"),
)


def selector_options(command: _Command) -> _Command:
    """`--where` comes as `filter_text`, because `where` is the cluster's."""
    return _with(_SELECTORS, command)


def seed_option(help_text: str, default: int | None = None) -> Callable[[_Command], _Command]:
    return click.option("--seed", type=click.IntRange(min=0), default=default, metavar="N", help=help_text)


def copy_options(command: _Command) -> _Command:
    """Add those of `WriteArguments` but the seed, with the cluster's (as `cluster`) and `--json`."""
    return _with((*_SHARDS, *RUN_OPTIONS), cluster_options(json_option(command)))


def _with(options: tuple[Callable[[_Command], _Command], ...], command: _Command) -> _Command:
    for option in reversed(options):
        command = option(command)
    return command
