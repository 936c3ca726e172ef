"""What commands print. Results go to standard output, all else to standard error."""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from shardwright.model.findings import DataError, Finding, Severity, UsageError
from shardwright.model.wording import counted, printable

SHOWN_PER_CODE = 5
_LONGEST_LINE = 600
_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "blue"}
_JSON_WANTED = "shardwright.json"

_Command = TypeVar("_Command", bound=Callable[..., Any])


def json_option(command: _Command) -> _Command:
    """Add `--json` as the parameter `as_json`. With it, a failure is a JSON document too."""

    def remember(context: click.Context, _: click.Parameter, value: bool) -> bool:
        context.meta[_JSON_WANTED] = value
        return value

    help_text = "Print one JSON document on standard output."
    return click.option("--json", "as_json", is_flag=True, callback=remember, help=help_text)(command)


def say(line: str = "", *, err: bool = False, **style: Any) -> None:
    """Print a line of a result, with control characters spelled out."""
    click.secho(printable(line), err=err, **style)


def tell(line: str = "", **style: Any) -> None:
    say(line, err=True, **style)


def show_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps(document, indent=2))


def suggest(*arguments: object) -> None:
    """Name the next command to try."""
    say("Next: " + shlex.join(["shardwright", *map(str, arguments)]))


def show_job_script(script: str) -> None:
    say("Each worker job would run:")
    for line in script.splitlines():
        say(line)


def show_findings(findings: Iterable[Finding], *, err: bool = True) -> None:
    """Print findings grouped by cause, errors first, the first few of each."""
    groups: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity.rank):
        groups.setdefault(finding.code, []).append(finding)
    for code, group in groups.items():
        count = f" ({len(group):,})" if len(group) > 1 else ""
        say(
            f"{group[0].severity}: {code}{count}",
            err=err,
            bold=True,
            fg=_COLOURS[group[0].severity],
        )
        for finding in group[:SHOWN_PER_CODE]:
            say(f"  {_shortened(str(finding))}", err=err)
        if len(group) > SHOWN_PER_CODE:
            say(f"  ... and {len(group) - SHOWN_PER_CODE:,} more", err=err)
        for remedy in dict.fromkeys(finding.remedy for finding in group[:SHOWN_PER_CODE]):
            say(f"  -> {remedy}", err=err, fg="cyan")


def tally(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    shown = (severity for severity in Severity if severity is not Severity.NOTE or counts[severity])
    return ", ".join(counted(counts[severity], severity) for severity in shown)


def show_failure(error: DataError) -> None:
    """Print a failure's findings, then the notes added to it with `add_note`."""
    notes = error.flag_notes
    if _json_wanted():
        show_json({"ok": False, "findings": [finding.to_json() for finding in error.findings]})
    show_findings(error.findings)
    for note in notes:
        tell(note)


def show_usage_error(error: UsageError) -> None:
    if _json_wanted():
        show_json({"ok": False, "error": error.args[0], "findings": []})
    for line in f"error: {error.args[0]}".split("\n"):
        tell(line)


def _json_wanted() -> bool:
    return bool(click.get_current_context().meta.get(_JSON_WANTED))


def _shortened(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"
