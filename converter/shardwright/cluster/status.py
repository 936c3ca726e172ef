"""What is known of a run as it goes, in the form that the dashboard's page shows."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

from shardwright.cluster.tally import Tally
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.wording import printable
from shardwright.storage import Location, io_finding

_EXAMPLES_A_CODE = 5
_LONGEST_TEXT = 400


class Status:
    def __init__(self, reads: Sequence[Location], writes: Sequence[Location]) -> None:
        self.stages: list[Tally] = []
        self.summary = ""
        self._run, self._serial = os.urandom(8).hex(), 0
        self._places = {"reads": _outermost(reads), "writes": _outermost(writes)}
        self._findings: dict[Finding, None] = {}
        self._by_code: dict[tuple[int, str], list[Finding]] = {}
        self._ending = {"state": "running", "reason": ""}

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings)

    def add(self, findings: Iterable[Finding]) -> list[Finding]:
        """Return those that are new. A task tells of a finding at once, and again with its result."""
        new = [finding for finding in dict.fromkeys(findings) if finding not in self._findings]
        for finding in new:
            self._findings[finding] = None
            self._by_code.setdefault((finding.severity.rank, finding.code), []).append(finding)
        return new

    def replace(self, findings: Iterable[Finding]) -> None:
        self._findings, self._by_code = {}, {}
        self.add(findings)

    def end(self, error: BaseException | None) -> None:
        state = "done" if error is None else "failed" if isinstance(error, Exception) else "stopped"
        reason = " ".join(getattr(error, "flag_notes", None) or getattr(error, "__notes__", ()))
        if isinstance(error, DataError):
            self.replace(error.findings)
        elif isinstance(error, OSError):
            self.add([io_finding(error)])
        elif isinstance(error, Exception):
            reason = error.args[0] if isinstance(error, UsageError) else "The command's output says why."
        self._ending = {"state": state, "reason": _shown(self.summary if error is None else reason)}

    def to_json(self, threads: Sequence[int], waiting: str | None) -> dict[str, Any]:
        self._serial += 1
        return {
            "run": self._run,
            "serial": self._serial,
            **self._ending,
            **self._places,
            "workers": len(threads),
            "threads": sum(threads),
            "waiting": waiting,
            "stages": [tally.to_json() for tally in self.stages],
            "findings": [_group(self._by_code[key]) for key in sorted(self._by_code)],
        }


def _group(findings: Sequence[Finding]) -> dict[str, Any]:
    examples = findings[:_EXAMPLES_A_CODE]
    return {
        "severity": examples[0].severity.value,
        "code": examples[0].code,
        "count": len(findings),
        "examples": [_shown(str(finding)) for finding in examples],
        "remedies": list(dict.fromkeys(_shown(finding.remedy) for finding in examples)),
    }


def _outermost(places: Sequence[Location]) -> list[str]:
    """As the user named them: OUT for its records, and SRC for the parts of it that are read."""
    names = dict.fromkeys(str(place).partition("/.shardwright/")[0] for place in places)
    outer = [name for name in names if not any(name.startswith(f"{other}/") for other in names)]
    top = min((name.rpartition("/")[0] for name in outer), key=len, default="")
    is_one_source = len(outer) > 1 and top.strip("/") and all(name.startswith(f"{top}/") for name in outer)
    return [_shown(top)] if is_one_source else list(map(_shown, outer))


def _shown(text: str) -> str:
    return printable(text)[:_LONGEST_TEXT]
