"""Findings as a table, for when there are too many for the screen."""

from collections.abc import Iterable
from operator import attrgetter

from shardwright.codecs.csv_writer import write_csv
from shardwright.model.findings import Finding
from shardwright.storage import Location

_COLUMNS = ("severity", "code", "sample", "file", "member", "cause", "remedy")


def write_findings(file: Location, findings: Iterable[Finding], scratch: Location | None = None) -> None:
    write_csv(file, _COLUMNS, map(attrgetter(*_COLUMNS), findings), scratch)
