from dataclasses import asdict
from typing import Any

import click
from click.core import ParameterSource

from shardwright.cli.copy_options import copy_options, seed_option
from shardwright.cli.output import SHOWN_PER_CODE, say, show_json, suggest
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.summary import show_conversion
from shardwright.model.findings import UsageError
from shardwright.model.wording import counted


@click.command("merge", short_help="Join datasets.")
@click.argument("paths", type=PATH, nargs=-1, required=True, metavar="PATH...")
@click.option("--output", "-o", type=PATH, metavar="OUT", help="The folder for the joined dataset.")
@click.option(
    "--in-place", is_flag=True, help="Join the MDS datasets in PATH's subfolders by moving their shards."
)
@click.option("--number-keys", is_flag=True, help="Put each dataset's number before its keys: 0-KEY, 1-KEY.")
@seed_option("Shuffle, with this seed.")
@copy_options
def command(
    paths: tuple[str, ...], output: str | None, in_place: bool, as_json: bool, **options: Any
) -> None:
    """Join the datasets at each PATH into one in --output, split by split, in the order given.

    Keys that collide are refused, and so are members or labels that disagree. Shard size and format are
    those of the first dataset, unless options name others.
    """
    if in_place:
        _merge_in_place(paths, as_json)
        return
    if output is None:
        raise UsageError("Name the folder for the joined dataset: merge A B --output OUT")

    from shardwright.commands.reshaping.merge import merge

    with TerminalReporter() as reporter:
        result = merge(paths, output, reporter=reporter, **options)
    show_conversion(result, options["cluster"], as_json=as_json)


def _merge_in_place(paths: tuple[str, ...], as_json: bool) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name not in ("paths", "in_place", "as_json"):
            raise UsageError(f"--in-place only moves shards, so {option.opts[0]} does not go with it.")
    if len(paths) != 1:
        raise UsageError("--in-place takes one folder: the one whose subfolders are the MDS datasets.")

    from shardwright.commands.merge_mds_groups import merge_shard_groups

    merged = merge_shard_groups(paths[0])
    if as_json:
        show_json({"ok": True, **asdict(merged)})
        return
    if left := merged.left:
        shown = ", ".join(left[:SHOWN_PER_CODE]) + (", ..." if len(left) > SHOWN_PER_CODE else "")
        say(f"Left in place, because no index names them: {shown}", fg="yellow")
    done = f"joined {counted(merged.groups, 'folder')}" if merged.groups else "nothing to do"
    say(
        f"{counted(merged.samples, 'sample')}, {counted(merged.shards, 'shard')} in {paths[0]}: {done}.",
        bold=True,
    )
    suggest("validate", paths[0])
