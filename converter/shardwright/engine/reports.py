"""The lists that are too long for the screen, kept beside the records."""

from collections.abc import Sequence

from shardwright.codecs.findings_csv import write_findings
from shardwright.model.findings import Finding
from shardwright.model.wording import printable
from shardwright.shards.manifest import DROPPED, FINDINGS
from shardwright.storage import Location


def save_findings(out: Location, findings: Sequence[Finding]) -> Location | None:
    """Keep the last run's findings. Returns the file, if there are any."""
    file = out / FINDINGS
    if not findings:
        file.remove()
        return None
    write_findings(file, findings)
    return file


def save_dropped(out: Location, ids: Sequence[str]) -> None:
    """Keep the ids that a run dropped, until another run drops some."""
    if ids:
        (out / DROPPED).write_bytes("".join(f"{printable(name)}\n" for name in ids).encode())
