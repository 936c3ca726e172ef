"""Progress on standard error: a bar on a terminal, a line now and then in a log."""

import logging
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from time import monotonic
from typing import Self

from shardwright.cli.output import show_findings, tell
from shardwright.cluster.signals import before_exit_at_once
from shardwright.model.findings import Finding
from shardwright.model.progress import Amount, Reporter
from shardwright.model.wording import counted, format_duration, format_size, printable

_SECONDS_BETWEEN_BARS = 0.1
_SECONDS_BETWEEN_LOG_LINES = 15.0
_WIDEST_BAR = 30
_CLEAR_LINE = "\r\x1b[K"


class TerminalReporter(Reporter):
    """Use it as a context manager, which takes the bar away before the result is printed.

    If the block is interrupted, there will be no result, so it prints the findings that it has heard of.
    """

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._lock = threading.Lock()
        self._stage = ""
        self._started = self._shown = 0.0
        self._findings: dict[Finding, None] = {}
        self._errors = 0
        self._log = _Notes(self)

    def __enter__(self) -> Self:
        logger = logging.getLogger("shardwright")
        logger.addHandler(self._log)
        logger.setLevel(logging.INFO)
        self._stack = ExitStack()
        self._stack.callback(logger.removeHandler, self._log)
        self._stack.enter_context(before_exit_at_once(lambda: show_findings(self._findings)))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._stack.close()
        with self._lock:
            self._draw("")
        if isinstance(error, KeyboardInterrupt):
            show_findings(self._findings)

    def found(self, findings: Sequence[Finding]) -> None:
        with self._lock:
            for finding in findings:
                self._errors += finding.is_error and finding not in self._findings
                self._findings[finding] = None

    def note(self, text: str) -> None:
        with self._lock:
            self._draw("")
            for line in text.split("\n"):
                tell(line)

    def progress(self, stage: str, done: Amount, total: Amount) -> None:
        with self._lock:
            now = monotonic()
            if stage != self._stage:
                self._stage, self._started, self._shown = stage, now, now
            elif now - self._shown >= (
                _SECONDS_BETWEEN_BARS if self._on_terminal else _SECONDS_BETWEEN_LOG_LINES
            ):
                self._shown = now
                line = describe(done, total, now - self._started, self._errors)
                if self._on_terminal:
                    self._draw(_with_bar(printable(stage), done.fraction_of(total), line))
                else:
                    tell(f"{stage}: {line}")

    def _draw(self, line: str) -> None:
        if self._on_terminal:
            sys.stderr.write(_CLEAR_LINE + line)
            sys.stderr.flush()


class _Notes(logging.Handler):
    """Shows the package's own notices, such as that it is compiling, and the warnings of its parts."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter = reporter

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "shardwright" or record.levelno >= logging.WARNING:
            self._reporter.note(record.getMessage())


def describe(done: Amount, total: Amount, seconds: float, errors: int = 0) -> str:
    parts = []
    if done.files:
        parts.append(counted(done.files, "file"))
    elif total.samples or done.samples:
        parts.append(f"{done.samples:,}" + (f"/{total.samples:,}" if total.samples else "") + " samples")
    else:
        parts.append(f"{done.shards:,}/{total.shards:,} tasks")
    if errors:
        parts.append(counted(errors, "error"))
    if done.bytes:
        parts += [format_size(done.bytes), f"{format_size(done.bytes / seconds)}/s"]
    if (left := done.seconds_left(total, seconds)) is not None:
        parts.append(f"{format_duration(left)} left")
    return ", ".join(parts)


def _columns() -> int:
    """Of standard error. `shutil` would ask standard output, which is a file with `--json > FILE`."""
    with suppress(KeyError, ValueError):
        return int(os.environ["COLUMNS"])
    with suppress(OSError, ValueError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80


def _with_bar(stage: str, fraction: float, figures: str) -> str:
    columns = _columns() - 1
    width = max(0, min(_WIDEST_BAR, columns - len(stage) - len(figures) - 2))
    filled = round(width * fraction)
    return f"{stage} {'━' * filled}{'·' * (width - filled)} {figures}"[:columns]
