from typing import Any

import click

from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.summary import show_conversion
from shardwright.cli.write_options import write_options

_COUNT = click.IntRange(min=1)


@click.command("convert", short_help="Turn a dataset into shards.")
@click.argument("src", type=PATH)
@click.argument("out", type=PATH, required=False)
@click.option(
    "--splits", type=PATH, metavar="DIR", help="The folder of split lists.  [default: SRC/splits/full]"
)
@click.option("--split-ratio", metavar="NAME=SHARE,...", help="Split by id, such as train=0.9,test=0.1.")
@click.option(
    "--append", is_flag=True, help="Add new samples as new shards, and leave the old shards as they are."
)
@click.option("--zarr", is_flag=True, help="Also keep the clouds, ids and labels in a Zarr store.")
@click.option(
    "--zarr-path",
    type=PATH,
    metavar="DIR",
    help="Where; implies --zarr.  [default: OUT/.shardwright/points.zarr]",
)
@click.option("--points", type=_COUNT, metavar="N", help="Give every cloud this many points.")
@click.option(
    "--sampling",
    type=click.Choice(["random", "farthest"], case_sensitive=False),
    default="random",
    help="How the points are chosen.",
)
@click.option(
    "--normalize",
    type=click.Choice(["sphere", "cube"], case_sensitive=False),
    help="Centre and scale mesh and cloud together.",
)
@click.option("--normals", is_flag=True, help="Meshes: add the normals at the cloud's points.")
@click.option("--weld", type=float, metavar="TOLERANCE", help="Meshes: join vertices that are this close.")
@click.option("--encoding", metavar="NAME", help="Of text files, metadata.csv and split lists.")
@click.option(
    "--tokenizer", type=PATH, metavar="NAME_OR_FILE", help="Text: write token ids from this tokenizer."
)
@click.option("--concat-tokens", type=_COUNT, metavar="N", help="Text: the tokens in each packed sample.")
@click.option("--bos-text", metavar="TEXT", help="Text: tokenized before each file.")
@click.option("--eos-text", metavar="TEXT", help="Text: tokenized after each file.")
@click.option("--no-wrap", is_flag=True, help="Text: drop what is left over when a sample is full.")
@write_options
def command(src: str, out: str | None, as_json: bool, **options: Any) -> None:
    """Turn the dataset in SRC into shards in OUT, doing only what is not yet done.

    SRC holds obj/ and pcd/ folders with a metadata.csv, or mesh files, or text files. For the first,
    OUT defaults to SRC. Either may be a URL such as s3://bucket/shapes.
    """
    from shardwright.commands.convert import convert

    with TerminalReporter() as reporter:
        result = convert(src, out, reporter=reporter, **options)
    show_conversion(result, options["cluster"], as_json=as_json)
