from __future__ import annotations

import json
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from shardwright.cli.cluster_options import cluster_options_and_dry_run
from shardwright.cli.output import json_option, say, show_findings, show_json
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.model.wording import counted

if TYPE_CHECKING:
    from shardwright.commands.diff import Diff, SampleDiff

_SHOWN = 20
_LONGEST_VALUE = 40
_MARKS = {
    "added": ("+", "green"),
    "removed": ("-", "red"),
    "moved": (">", "cyan"),
    "changed": ("~", "yellow"),
}


@click.command("diff", short_help="List the samples in which two datasets differ.")
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@click.option(
    "--all", "show_all", is_flag=True, help=f"List every sample, not the first {_SHOWN} of each kind."
)
@click.option("--read", is_flag=True, help="Read the shards even where a manifest describes them.")
@json_option
@cluster_options_and_dry_run
def command(a: str, b: str, show_all: bool, as_json: bool, **options: Any) -> None:
    """List the samples that B adds to A, removes, moves to another split, and changes.

    Sharding, order, compression and format make no difference. Exit status 1 means that they differ.
    """
    from shardwright.commands.diff import diff

    with TerminalReporter() as reporter:
        result = diff(a, b, reporter=reporter, **options)
    show_findings(result.findings)
    if as_json:
        show_json(result.to_json())
    else:
        _show(result, None if show_all else _SHOWN)
    if not result.same:
        raise SystemExit(1)


def _show(result: Diff, most: int | None) -> None:
    if result.same:
        say(f"No difference: both hold the same {counted(result.unchanged, 'sample')}.", bold=True)
        return
    for kind, samples in result.groups.items():
        if not samples:
            continue
        mark, colour = _MARKS[kind]
        say(f"{kind} ({len(samples):,})", bold=True, fg=colour)
        for sample in samples[:most]:
            say(f"  {mark} {sample.id}  {_details(kind, sample)}")
        if most and len(samples) > most:
            say(f"  ... and {len(samples) - most:,} more; --all lists them")
            if kind == "changed":
                _show_totals(samples)
    counts = "".join(f"{len(samples):,} {kind}, " for kind, samples in result.groups.items())
    say(f"{counts}{result.unchanged:,} unchanged.", bold=True)


def _show_totals(samples: list[SampleDiff]) -> None:
    totals = Counter(f"{suffix} {how}" for sample in samples for suffix, how in sample.members.items())
    totals.update(f"label {name} changed" for sample in samples for name in sample.labels)
    for what, count in totals.most_common(_SHOWN):
        say(f"  {what} in {counted(count, 'sample')}")


def _details(kind: str, sample: SampleDiff) -> str:
    if kind == "moved":
        return f"{sample.split_before} -> {sample.split_after}"
    if kind != "changed":
        return f"({sample.split_before or sample.split_after})"
    members = ", ".join(f"{suffix} {how}" for suffix, how in sample.members.items())
    labels = (f"{name}: {_value(old)} -> {_value(new)}" for name, (old, new) in sample.labels.items())
    return "; ".join([members, *labels])


def _value(label: Any) -> str:
    text = "none" if label is None else json.dumps(label, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
