"""Findings as a table, for when there are too many for the screen."""

import csv
import io
from collections.abc import Iterable
from operator import attrgetter

from shardwright.codecs.csv_writer import undefused, write_csv
from shardwright.model.findings import Finding, Severity
from shardwright.storage import Location

_COLUMNS = ("severity", "code", "sample", "file", "member", "cause", "remedy")


def write_findings(file: Location, findings: Iterable[Finding], scratch: Location | None = None) -> None:
    write_csv(file, _COLUMNS, map(attrgetter(*_COLUMNS), findings), scratch)


def read_findings(file: Location) -> list[Finding]:
    """What `write_findings` wrote. Raises `ValueError` for anything else."""
    try:
        header, *rows = csv.reader(io.StringIO(file.read_bytes().decode(), newline=""))
    except csv.Error as error:
        raise ValueError(error) from None
    if tuple(header) != _COLUMNS:
        raise ValueError("its header is not that of findings")
    return [
        Finding(Severity(severity), code, cause, remedy, sample or None, path or None, member or None)
        for severity, code, sample, path, member, cause, remedy in (map(undefused, row) for row in rows)
    ]
