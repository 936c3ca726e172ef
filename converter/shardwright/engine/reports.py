"""The lists that are too long for the screen, kept beside the records."""

from collections.abc import Sequence

from shardwright.codecs.findings_csv import write_findings
from shardwright.model.findings import Finding
from shardwright.model.wording import printable
from shardwright.shards.hugging_face import FEATURES, FEATURES_MARK
from shardwright.shards.manifest import DROPPED, FINDINGS, SCRATCH, SETTINGS
from shardwright.storage import Location

SETTINGS_MARK = (
    b"# The settings of the last run. `shardwright convert SRC OUT --config THIS_FILE` repeats it.\n"
)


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


def save_settings(out: Location, settings: bytes | None) -> None:
    """Without `settings`, an earlier run's file goes, since it no longer tells how OUT was made."""
    _keep_current(out, SETTINGS, settings, SETTINGS_MARK, replaces_any=True)


def save_features(out: Location, features: bytes | None) -> None:
    """A file of that name that is the user's own stays as it is."""
    _keep_current(out, FEATURES, features, FEATURES_MARK, replaces_any=False)


def _keep_current(out: Location, path: str, data: bytes | None, mark: bytes, *, replaces_any: bool) -> None:
    file = out / path
    old = file.read_bytes() if file.info() else None
    is_ours = old is not None and old.startswith(mark)
    if data and data != old and (old is None or is_ours or replaces_any):
        file.write_bytes(data, out / SCRATCH)
        (out / SCRATCH).remove_tree()
    elif not data and is_ours:
        file.remove()
