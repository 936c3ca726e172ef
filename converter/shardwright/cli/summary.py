"""How a command that wrote shards ends."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from shardwright.cli.output import (
    SHOWN_PER_CODE,
    say,
    show_findings,
    show_job_script,
    show_json,
    suggest,
    tell,
)
from shardwright.cluster import ClusterOptions, job_script
from shardwright.model.wording import counted, format_duration, format_size
from shardwright.shards.manifest import DROPPED, FINDINGS

if TYPE_CHECKING:
    from shardwright.engine.result import Conversion

_SHOWN_SHARDS = 12
_LEFT_OUT = {
    "dropped-by-step": "a step dropped",
    "excluded": "--exclude names",
    "duplicate-dropped": "--unique found twice",
}
_DONE = {"write": "written", "verify": "verified", "keep": "already right"}
_TO_DO = {"write": "to write", "verify": "to compare, and replace if changed", "keep": "already right"}


def show_conversion(
    result: Conversion, cluster: ClusterOptions, *, as_json: bool, then: str | None = "validate"
) -> None:
    script = job_script(cluster, holds_gil=result.runs_functions) if result.dry_run else None
    show_findings([*result.findings, *result.notes])
    if as_json:
        show_json(result.to_json() | ({"job_script": script} if script else {}))
    elif result.dry_run:
        _show_plan(result, script)
    else:
        _show_done(result)
        if then:
            suggest(then, result.out)


def _show_done(result: Conversion) -> None:
    if result.findings:
        tell(f"All findings are in {result.out}/{FINDINGS}.")
    _show_losses(result, "Skipped", "Dropped", "Removed")
    _show_splits(result)
    if result.point_store:
        say(f"  The clouds are also in {result.point_store}")
    written = sum(shard.size for shard in result.shards if shard.action == "write")
    rate = f", {format_size(written / result.seconds)}/s" if written else ""
    took = f"{format_duration(result.seconds)}{rate}"
    say(f"{_totals(result)} in {result.out}: {_actions(result, _DONE)} ({took}).", bold=True)


def _show_plan(result: Conversion, script: str | None) -> None:
    about = "about " if result.sizes_estimated else ""
    say("Steps: " + (", ".join(result.steps) or "none"))
    width = max(map(len, result.schema), default=0)
    for suffix, spec in result.schema.items():
        say(f"  member  {suffix:{width}}  {spec}")
    for shards in result.splits.values():
        width = max(len(shard.path) for shard in shards)
        shown = shards if len(shards) <= _SHOWN_SHARDS else [*shards[: _SHOWN_SHARDS - 1], shards[-1]]
        for shard in shown:
            if shard is shards[-1] and len(shards) > len(shown):
                say(f"  ... {len(shards) - len(shown):,} more; --json lists all")
            samples, size = counted(shard.samples, "sample"), about + format_size(shard.size)
            say(f"  {shard.action:6}  {shard.path:{width}}  {samples:>14}  {size:>10}")
    _show_losses(result, "Would skip", "Would drop", "Would remove")
    if script:
        show_job_script(script)
    if seconds := result.core_seconds:
        work = (
            f"{seconds / 3600:,.1f} core-hours"
            if seconds >= 3600
            else f"{format_duration(seconds)} on one core"
        )
        say(f"The work would take about {work}, going by two samples.")
    say(f"Dry run. {_totals(result, about)} in {result.out}: {_actions(result, _TO_DO)}.", bold=True)


def _show_splits(result: Conversion) -> None:
    width = max(map(len, result.splits))
    for split, shards in result.splits.items():
        samples = counted(sum(shard.samples for shard in shards), "sample")
        size = format_size(sum(shard.size for shard in shards))
        say(f"  {split:{width}}  {samples:>15}  {counted(len(shards), 'shard'):>12}  {size:>9}")


def _show_losses(result: Conversion, skipped: str, dropped: str, removed: str) -> None:
    if bad := {finding.sample for finding in result.skipped}:
        say(f"{skipped} {counted(len(bad), 'bad sample')}.", fg="yellow")
    for code, cause in _LEFT_OUT.items():
        if count := sum(note.code == code for note in result.notes):
            say(f"Left out {counted(count, 'sample')} that {cause}.")
    if result.dropped:
        where = "--json lists all" if result.dry_run else f"all are in {result.out}/{DROPPED}"
        say(
            f"{dropped} {counted(len(result.dropped), 'sample')}: {_first(result.dropped, 20, where)}",
            fg="yellow",
        )
    if stale := result.removed:
        say(f"{removed} {counted(len(stale), 'stale shard')}: {_first(stale, SHOWN_PER_CODE)}")


def _first(names: list[str], most: int, rest: str = "") -> str:
    more = f" and {len(names) - most:,} more" + (f" ({rest})" if rest else "")
    return ", ".join(names[:most]) + (more if len(names) > most else "")


def _totals(result: Conversion, about: str = "") -> str:
    shards = counted(len(result.shards), "shard")
    return f"{counted(result.samples, 'sample')}, {shards}, {about}{format_size(result.size)}"


def _actions(result: Conversion, words: dict[str, str]) -> str:
    counts = Counter[str](shard.action for shard in result.shards)
    if set(counts) == {"keep"} and not result.removed:
        return "all built by an earlier run" if result.resumed else "nothing to do"
    return ", ".join(f"{counts[action]:,} {word}" for action, word in words.items() if counts[action])
