from __future__ import annotations

from typing import TYPE_CHECKING

import click

from shardwright.cli.cluster_options import cluster_options_and_dry_run
from shardwright.cli.output import json_option, show_findings, show_json, tell
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.table_files import output_file, write_table
from shardwright.model.wording import counted

if TYPE_CHECKING:
    import pyarrow as pa

    from shardwright.cluster import ClusterOptions
    from shardwright.storage import Location


@click.command("stats", short_help="Summarise a dataset's samples, geometry and labels.")
@click.argument("paths", type=PATH, metavar="PATH...", nargs=-1, required=True)
@click.option("--split", metavar="NAME", help="Only this split.")
@click.option("--where", "condition", metavar="EXPRESSION", help="Only samples such as 'genus >= 3'.")
@click.option("--no-geometry", is_flag=True, help="Show only what the manifest has values for.")
@click.option(
    "--output",
    "-o",
    type=PATH,
    metavar="FILE.csv|.parquet",
    help="Write a row for every sample to this file.",
)
@json_option
@cluster_options_and_dry_run
def command(
    paths: tuple[str, ...],
    split: str | None,
    condition: str | None,
    no_geometry: bool,
    output: str | None,
    as_json: bool,
    cluster: ClusterOptions,
) -> None:
    """Show the splits, members, geometry and labels of the shards in PATH, with histograms.

    With a manifest no shard is read, except for the labels of points, which are counted by class. Other
    shards are measured once, and their folder is left as it is.
    """
    from shardwright.checks.defects import defects_in
    from shardwright.cli.stats_summary import show_summary
    from shardwright.commands.stats import refuse_for_objects, survey
    from shardwright.commands.stats_classes import point_classes
    from shardwright.commands.stats_summary import summarize
    from shardwright.reading.schema import recorded_schema, schema_of
    from shardwright.reading.shard_jobs import ShardJobs
    from shardwright.stores.objects.stats import object_store_at

    file = output_file(output, ".csv", ".parquet")
    if store := object_store_at(list(paths)):
        refuse_for_objects(split, condition)
        _show_objects(store, file, as_json)
        return
    with TerminalReporter() as reporter:
        jobs = ShardJobs(cluster, reporter=reporter)
        found, table, findings = survey(paths, jobs, split=split, where=condition, geometry=not no_geometry)
        classes = {} if no_geometry else point_classes(found.shards, table, jobs)
    summary = summarize(table, found.shards, (recorded_schema if found.manifest else schema_of)(found.shards))
    summary["defects"] = [{"name": d.name, "samples": d.count, "where": d.where} for d in defects_in(table)]
    summary |= {"point_classes": classes} if classes else {}
    if as_json:
        problems = [finding.to_json() for finding in findings]
        show_json({"ok": True, "path": str(found.root), **summary, "findings": problems})
    else:
        show_summary(str(found.root), summary)
    show_findings(findings)
    if unmeasured := {finding.sample for finding in findings} - {None}:
        tell(f"The geometry or labels of {counted(len(unmeasured), 'sample')} are left empty.")
    if file:
        _save(table.drop_columns("members"), file)


def _show_objects(store: Location, file: Location | None, as_json: bool) -> None:
    import pyarrow as pa

    from shardwright.cli.object_summary import show_object_stats
    from shardwright.stores.objects.stats import object_stats

    frame = object_stats(store)
    show_object_stats(frame, as_json=as_json)
    if file:
        _save(pa.Table.from_pandas(frame, preserve_index=False), file)


def _save(table: pa.Table, file: Location) -> None:
    write_table(table, file)
    tell(f"Wrote {counted(len(table), 'row')} to {file}.")
