"""An exception in a step, as a finding that says where it was raised."""

from __future__ import annotations

import traceback
from pathlib import Path

from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.steps.pipeline.imports import is_library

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
_COMPILED = (".pyx", ".pxd", ".pxi", ".c", ".cpp")


def step_failure(title: str, error: BaseException) -> DataError:
    frame = _users_frame(traceback.extract_tb(error.__traceback__))
    # Dask sends a script's own `Step` classes without their file's name.
    file = f"in {frame.name}" if frame.filename == "<dynamic-code>" else Path(frame.filename).name
    where = f"{file}, line {frame.lineno}"
    cause = f"{title} raised {type(error).__name__}: {str(error)[:500]} ({where})"
    return (STEP_BROKEN if _is_about_the_machine(error) else STEP_FAILED).error(cause)


def _users_frame(frames: traceback.StackSummary) -> traceback.FrameSummary:
    """The user's own last line says more than one deep inside NumPy."""
    own = [one for one in frames if not is_library(one.filename) and not one.filename.endswith(_COMPILED)]
    own = [one for one in own if not one.filename.startswith("<frozen")]
    # Code that was typed in has a name such as <stdin>, but so has code that a library generates.
    own = [one for one in own if not one.filename.startswith("<") or one.filename == own[0].filename]
    return (own or frames)[-1]


def _is_about_the_machine(error: BaseException | None) -> bool:
    """Libraries wrap such failures in errors of their own, so the whole chain counts."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, _NOT_THE_SAMPLE) or "OutOfMemory" in type(error).__name__:
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
