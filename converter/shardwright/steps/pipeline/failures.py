"""An exception in a step, as a finding that says where it was raised."""

from __future__ import annotations

import sysconfig
import traceback
from pathlib import Path

from shardwright.model.findings import DataError, FindingKind, Severity

STEP_FAILED = FindingKind(
    "step-failed",
    Severity.ERROR,
    "A step raised an exception for a sample.",
    "Mend the step or the sample. --on-error skip converts the rest.",
    skippable=True,
)
STEP_BROKEN = FindingKind(
    "step-broken",
    Severity.ERROR,
    "A step could not reach a file, a server, a module or enough memory, which says nothing of the sample.",
    "Check that the workers have what the step needs, then run the same command again.",
)

_NOT_THE_SAMPLE = (OSError, MemoryError, ImportError)
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[2]), "<")


def step_failure(title: str, error: BaseException) -> DataError:
    frames = traceback.extract_tb(error.__traceback__)
    # The user's own last line says more than one deep inside NumPy.
    frame = next((one for one in reversed(frames) if not is_library(one.filename)), frames[-1])
    where = f"{Path(frame.filename).name}, line {frame.lineno}"
    cause = f"{title} raised {type(error).__name__}: {str(error)[:500]} ({where})"
    return (STEP_BROKEN if _is_about_the_machine(error) else STEP_FAILED).error(cause)


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def _is_about_the_machine(error: BaseException | None) -> bool:
    """Libraries wrap such failures in errors of their own, so the whole chain counts."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, _NOT_THE_SAMPLE) or "OutOfMemory" in type(error).__name__:
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
