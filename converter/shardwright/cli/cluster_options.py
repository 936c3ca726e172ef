"""The options of every command that runs on Dask."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from shardwright.cli.output import show_job_script, show_json
from shardwright.cli.path_type import PATH
from shardwright.cluster import ClusterOptions, job_script
from shardwright.model.findings import UsageError

_COUNT = click.IntRange(min=1)
_OPTIONS = (
    click.option(
        "--cluster",
        "where",
        metavar="WHERE",
        help="local (the default), slurm, pbs, lsf, sge, or a running scheduler's address or scheduler file.",
    ),
    click.option("--workers", type=_COUNT, metavar="N", help="Tasks at once. By default, one for each core."),
    click.option("--jobs", type=_COUNT, metavar="N", help="Worker jobs to keep in the batch queue."),
    click.option("--cores", type=_COUNT, metavar="N", help="Cores of each job, or of the local cluster."),
    click.option(
        "--memory", metavar="SIZE", help="Memory of each job or of the local cluster, such as 16GB."
    ),
    click.option("--queue", metavar="NAME", help="The jobs' queue or partition."),
    click.option("--account", metavar="NAME", help="The account or project that the jobs are charged to."),
    click.option("--walltime", metavar="HH:MM:SS", help="Each job's time limit. One that ends is replaced."),
    click.option("--report", type=PATH, metavar="FILE.html", help="Keep Dask's performance report."),
    click.option(
        "--dashboard",
        metavar="[HOST:]PORT|off",
        help="Where the dashboard listens. By default on loopback, at port 8787 if that is free.",
    ),
)


def cluster_options(
    command: Callable[..., Any], make: Callable[..., Any] = ClusterOptions
) -> Callable[..., Any]:
    """Add `--cluster` and its companions. `make` turns the typed ones into the parameter `cluster`."""

    @functools.wraps(command)
    def with_cluster(*arguments: Any, **parameters: Any) -> Any:
        values = {field.name: parameters.pop(field.name) for field in fields(ClusterOptions)}
        return command(
            *arguments, cluster=make(**{n: v for n, v in values.items() if v is not None}), **parameters
        )

    for option in reversed(_OPTIONS):
        with_cluster = option(with_cluster)
    return with_cluster


def cluster_options_and_dry_run(command: Callable[..., Any]) -> Callable[..., Any]:
    """For a command that has no plan to show, so that its `--dry-run` shows the job script alone."""

    @functools.wraps(command)
    def with_dry_run(*arguments: Any, dry_run: bool, **parameters: Any) -> Any:
        if not dry_run:
            return command(*arguments, **parameters)
        script = job_script(parameters["cluster"])
        if script is None:
            raise UsageError(
                "Here --dry-run prints the job script, so it needs --cluster slurm, pbs, lsf or sge."
            )
        return show_json({"job_script": script}) if parameters["as_json"] else show_job_script(script)

    option = click.option(
        "--dry-run", is_flag=True, help="Print the workers' job script, and do nothing else."
    )
    return cluster_options(option(with_dry_run))
