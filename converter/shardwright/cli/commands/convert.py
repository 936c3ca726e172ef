from functools import partial
from typing import Any

import click

from shardwright.cli.cluster_options import cluster_options
from shardwright.cli.flags import GroupedCommand, flags
from shardwright.cli.output import json_option
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.summary import show_conversion
from shardwright.commands.convert_options import ConvertOptions

_EXAMPLES = """\b
Examples:
  shardwright convert ModelNet40 shards --points 2048 --normalize sphere
  shardwright convert scans shards --attributes all --split-ratio train=0.9,test=0.1
  shardwright convert shards richer --step 'my_steps.py:curvature(k=16)'
  shardwright convert meshes again --config shards/.shardwright/settings.toml
  shardwright convert meshes s3://bucket/shards --cluster slurm --jobs 8
"""


@click.command("convert", cls=GroupedCommand, short_help="Turn a dataset into shards.", epilog=_EXAMPLES)
@click.argument("src", type=PATH)
@click.argument("out", type=PATH, required=False)
@flags(ConvertOptions)
@partial(cluster_options, make=dict)
@json_option
def command(src: str, out: str | None, as_json: bool, **given: Any) -> None:
    """Turn the dataset in SRC into shards in OUT, doing only what is not yet done.

    SRC is a dataset as it was downloaded, in a folder or an archive: meshes, scans, HDF5 or NumPy arrays,
    shards, or text. For obj/ and pcd/ folders, OUT defaults to SRC. Either may be a URL.
    """
    from shardwright.commands.convert import convert
    from shardwright.commands.settings import with_config

    options = with_config(given)
    with TerminalReporter() as reporter:
        result = convert(src, out, reporter=reporter, **options)
    show_conversion(result, options["cluster"], as_json=as_json)
