from typing import Any

import click

from shardwright.cli.cluster_options import cluster_options
from shardwright.cli.flags import flags
from shardwright.cli.output import json_option, say, show_findings, suggest, tally
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.cli.summary import show_conversion
from shardwright.engine.options import WriteOptions
from shardwright.model.findings import UsageError
from shardwright.model.progress import Amount, Reporter
from shardwright.storage import Location, locate

_SAMPLES, _SAMPLES_PER_SHARD, _VERTICES, _POINTS = 200, 40, 3000, 1024
_MARK = ".shardwright-demo"


@click.command("demo", short_help="Make a small dataset, convert it and validate it.")
@click.argument("folder", type=PATH, metavar="[DIR]", default="demo")
@flags(WriteOptions, without=["append"], defaults={"samples_per_shard": str(_SAMPLES_PER_SHARD)})
@cluster_options
@json_option
def command(folder: str, as_json: bool, **options: Any) -> None:
    """Make 200 shapes of known topology in DIR (by default demo), then convert and validate them there."""
    from shardwright.commands.convert import convert
    from shardwright.commands.validate import validate

    if not options.keys() & {"samples_per_shard", "shard_size"}:
        options["samples_per_shard"] = _SAMPLES_PER_SHARD
    with TerminalReporter() as reporter:
        _make_source(locate(folder), reporter)
        result = convert(folder, reporter=reporter, **options)
    show_conversion(result, options["cluster"], as_json=as_json, then=None)
    if result.dry_run:
        return
    with TerminalReporter() as reporter:
        validation = validate(
            folder, strict="strict" in options, cluster=options["cluster"], reporter=reporter
        )
    show_findings(validation.findings)
    say(f"Validated: {tally(validation.findings)}.", err=as_json, bold=True)
    if not validation.ok:
        raise SystemExit(1)
    if not as_json:
        suggest("browse", folder)


def _make_source(root: Location, reporter: Reporter) -> None:
    from shardwright.sources.demo import make_dataset

    mark = (root / _MARK).info()
    if mark and mark.size:
        return
    if not mark and (root.info() or root.children()):
        raise UsageError(f"{root} is not empty, and the demo writes over nothing. Name another folder.")
    # An empty mark claims the folder, so that a demo that was broken off can go on.
    (root / _MARK).write_bytes(b"")
    reporter.note(f"Making {_SAMPLES} shapes in {root}")
    make_dataset(
        root,
        samples=_SAMPLES,
        vertices=_VERTICES,
        points=_POINTS,
        on_progress=lambda done: reporter.progress("make", Amount(samples=done), Amount(samples=_SAMPLES)),
    )
    (root / _MARK).write_bytes(b"`shardwright demo` made this folder. You may delete it.\n")
