"""The options of every command that writes shards. Their names are those of `WriteOptions`."""

from collections.abc import Callable
from typing import Any

import click

from shardwright.cli.cluster_options import cluster_options
from shardwright.cli.output import json_option

_OPTIONS = (
    click.option(
        "--samples-per-shard",
        type=click.IntRange(min=1),
        metavar="N",
        help="The most samples in a shard.  [default: 600, or no limit with --shard-size]",
    ),
    click.option("--shard-size", metavar="SIZE", help="The most bytes in a shard's file, such as 500MB."),
    click.option(
        "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of every random choice."
    ),
    click.option(
        "--format", type=click.Choice(["webdataset", "mds"], case_sensitive=False), default="webdataset"
    ),
    click.option("--compression", metavar="NAME[:LEVEL]", help="For MDS, such as zstd or zstd:7."),
    click.option("--hashes", default="", metavar="NAMES", help="For the MDS index, such as sha256,xxh64."),
)
RUN_OPTIONS = (
    click.option("--members", metavar="NAMES", help="Write only these, such as pcd,json."),
    click.option("--geometry/--no-geometry", default=True, help="Measure each mesh and check its labels."),
    click.option(
        "--on-error",
        type=click.Choice(["fail", "skip"], case_sensitive=False),
        default="fail",
        help="With skip, bad samples are left out and recorded.",
    ),
    click.option("--strict", is_flag=True, help="Fail on warnings too."),
    click.option("--dry-run", is_flag=True, help="Show the plan with sizes, and write nothing."),
    click.option(
        "--overwrite",
        is_flag=True,
        help="Replace shards that we have no record of, and allow dropping most samples.",
    ),
)


def write_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add them, with the cluster's options (as `cluster`) and `--json` (as `as_json`)."""
    command = cluster_options(json_option(command))
    for option in reversed((*_OPTIONS, *RUN_OPTIONS)):
        command = option(command)
    return command
