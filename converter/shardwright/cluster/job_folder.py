"""A private folder that the compute nodes share with us, for the jobs' TLS key and their logs."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from shardwright.cluster.job_spec import TLS_FILES, JobSpec
from shardwright.model.findings import UsageError
from shardwright.storage import Location

_PREFIX = ".shardwright-jobs-"
# The path goes into a job's directives, where some batch systems accept no quotes.
_PLAIN_PATH = re.compile(r"[\w./@+-]+")
_LOG_TAIL = 65536
# In the words of Slurm, PBS and LSF. Grid Engine writes nothing to the log.
_TIME_LIMIT = re.compile(r"DUE TO TIME LIMIT|job killed: walltime|TERM_RUNLIMIT")


@contextmanager
def job_folder(spec: JobSpec, writes: Sequence[Location], tls: Mapping[str, str]) -> Iterator[Path]:
    """It lies in the output if possible, because the nodes can write there. A home may be read-only."""
    outputs = [place.address for place in writes if place.is_local]
    for output in outputs:
        for left in Path(output).glob(f"{_PREFIX}*"):  # Left by a run that was killed.
            shutil.rmtree(left, ignore_errors=True)
    configured = spec.configured("shared-temp-directory")
    folder = _make([configured] if configured else [*outputs, os.curdir, "~"], spec.system)
    try:
        for role, name in TLS_FILES.items():
            (folder / name).touch(0o600)
            (folder / name).write_text(tls[role])
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def last_log_line(logs: Path, job: str) -> str | None:
    """The last error in a job's log, or else its last line. None if the job left no log."""
    if (lines := _log_tail(logs, job)) is None:
        return None
    errors = [line for line in lines if re.search("error|exception|cancelled", line, re.IGNORECASE)]
    return (errors or lines or ["its log is empty"])[-1]


def reached_time_limit(logs: Path, job: str) -> bool:
    return any(map(_TIME_LIMIT.search, _log_tail(logs, job) or ()))


def _log_tail(logs: Path, job: str) -> list[str] | None:
    lines: list[str] | None = None
    with suppress(OSError):
        # In reverse order, standard error comes after standard output.
        for file in sorted(logs.iterdir(), reverse=True):
            if re.search(rf"(?<!\d){job}(?!\d)", file.name):
                text = file.read_bytes()[-_LOG_TAIL:].decode(errors="replace")
                lines = [*(lines or ()), *filter(None, map(str.strip, text.splitlines()))]
    return lines


def _make(candidates: Sequence[str], system: str) -> Path:
    for candidate in candidates:
        parent = os.path.abspath(os.path.expanduser(candidate))
        if _PLAIN_PATH.fullmatch(parent):
            with suppress(OSError):
                return Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    raise UsageError(
        "The jobs need a folder that all nodes can write to, with no space or special character in its "
        f"path. Name one as jobqueue.{system}.shared-temp-directory in Dask's configuration."
    )
