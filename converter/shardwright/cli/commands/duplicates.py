from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import click

from shardwright.cli.cluster_options import cluster_options_and_dry_run
from shardwright.cli.copy_options import tolerance_option
from shardwright.cli.output import json_option, say, show_findings, show_json, tell
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.table_files import output_file, write_table
from shardwright.model.wording import counted

if TYPE_CHECKING:
    from shardwright.cluster import ClusterOptions
    from shardwright.commands.duplicates.search import Duplicate, Search

_GROUPS_SHOWN = 10
_SAMPLES_SHOWN = 5


@click.command("duplicates", short_help="Find samples that are the same shape, and leaks between splits.")
@click.argument("path", type=PATH)
@click.argument("other", type=PATH, required=False)
@tolerance_option
@click.option(
    "--output", "-o", type=PATH, metavar="FILE.csv|.parquet", help="Write a row for every grouped sample."
)
@json_option
@cluster_options_and_dry_run
def command(
    path: str, other: str | None, tolerance: float, output: str | None, as_json: bool, cluster: ClusterOptions
) -> None:
    """Group the meshes and clouds in PATH that are one shape, however they were moved, scaled or meshed.

    With OTHER, find what the two datasets have in common. Exit status 1 means that a group spans two
    splits, or the two datasets.
    """
    from shardwright.commands.duplicates.search import find_duplicates
    from shardwright.reading.discovery import find_shards
    from shardwright.reading.shard_jobs import ShardJobs

    file = output_file(output, ".csv", ".parquet")
    datasets = [find_shards(one) for one in (path, other) if one is not None]
    with TerminalReporter() as reporter:
        search = find_duplicates(datasets, ShardJobs(cluster, reporter=reporter), tolerance)
    show_findings(search.left_out)
    if as_json:
        show_json(
            {
                "ok": not search.leaks,
                "shapes": search.shapes,
                "leaks": search.leaks,
                "groups": [[one._asdict() for one in group] for group in search.groups],
                "findings": [finding.to_json() for finding in search.left_out],
            }
        )
    else:
        _show(search, between=other is not None)
    if file:
        write_table(table := search.table(), file)
        tell(f"Wrote {counted(len(table), 'row')} to {file}.")
    if search.leaks:
        raise SystemExit(1)


def _show(search: Search, *, between: bool) -> None:
    def place(one: Duplicate) -> str:
        return f"{one.split} of {one.dataset}" if between else one.split

    leaks, others = search.groups[: search.leaks], search.groups[search.leaks :]
    leak_title = "In both datasets" if between else "Leaks between splits"
    for title, groups, colour in (leak_title, leaks, "red"), ("Within one split", others, "yellow"):
        if groups:
            say(f"{title} ({counted(len(groups), 'group')})", bold=True, fg=colour)
        for group in groups[:_GROUPS_SHOWN]:
            say(f"  group {group[0].group}")
            # One sample of each split comes first, so that a large group still shows its leak.
            firsts = {place(one): one for one in reversed(group)}.values()
            for one in sorted(group, key=lambda one: one not in firsts)[:_SAMPLES_SHOWN]:
                gap = f" {one.distance:.2%}" if one.kind == "near" else ""
                say(f"    {one.id}  ({place(one)})  {one.kind}{gap}")
            if len(group) > _SAMPLES_SHOWN:
                say(f"    ... and {len(group) - _SAMPLES_SHOWN:,} more")
        if len(groups) > _GROUPS_SHOWN:
            say(f"  ... and {len(groups) - _GROUPS_SHOWN:,} more; --output lists them")
    found = counted(len(search.groups), "group") if search.groups else "No duplicates"
    say(f"{found} among {counted(search.shapes, 'shape')}.", bold=True)
    if leaked := Counter(place(one) for group in leaks for one in group):
        say("Samples in a leak: " + ", ".join(f"{count:,} in {name}" for name, count in leaked.items()) + ".")
