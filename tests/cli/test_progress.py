import io
import sys

import pytest

from shardwright.cli import progress
from shardwright.cluster.lost import WORKER_KILLED
from shardwright.model.progress import Amount


@pytest.mark.parametrize(
    ("done", "total", "line"),
    [
        (
            Amount(1, 1500, 30_000_000),
            Amount(10, 6000),
            "1,500/6,000 samples, 30.0 MB, 3.0 MB/s, 30.0 s left",
        ),
        (Amount(0, 7, 500), Amount(2, 0, 1000), "7 samples, 500 B, 50 B/s, 10.0 s left"),
        (Amount(1), Amount(20), "1/20 tasks, 3 min 10 s left"),
        (Amount(), Amount(2, 9), "0/9 samples"),
    ],
)
def test_the_figures_after_ten_seconds(done, total, line):
    assert progress.describe(done, total, 10.0) == line


def watch(monkeypatch, *, is_terminal):
    """What is written in a run of 40 seconds that reports every second."""
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setattr(progress, "monotonic", iter(range(100)).__next__)
    with progress.TerminalReporter() as reporter:
        for second in range(41):
            reporter.progress("write", Amount(0, second, second * 10**6), Amount(1, 40))
    return screen.getvalue()


def test_a_log_gets_a_line_now_and_then(monkeypatch):
    assert watch(monkeypatch, is_terminal=False).splitlines() == [
        "write: 15/40 samples, 15.0 MB, 1.0 MB/s, 25.0 s left",
        "write: 30/40 samples, 30.0 MB, 1.0 MB/s, 10.0 s left",
    ]


def test_a_terminal_gets_a_bar_that_fits_and_is_taken_away(monkeypatch):
    *bars, last = watch(monkeypatch, is_terminal=True).split("\r\x1b[K")
    assert (last, max(map(len, bars))) == ("", 59)
    assert "━" in bars[-1]
    assert "40/40 samples" in bars[-1]


def test_errors_are_counted_as_they_come_and_printed_on_ctrl_c(monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", iter(range(0, 100, 20)).__next__)

    def work(reporter):
        for done, sample in enumerate(["chair", "chair", "lamp"]):
            reporter.found([WORKER_KILLED.finding("a cause", sample=sample)])
            reporter.progress("write", Amount(0, done), Amount(1, 4))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.TerminalReporter() as reporter:
        work(reporter)
    assert capsys.readouterr().err.splitlines()[:5] == [
        "write: 1/4 samples, 1 error, 1 min 00 s left",
        "write: 2/4 samples, 2 errors, 40.0 s left",
        "error: worker-killed (2)",
        "  chair: a cause",
        "  lamp: a cause",
    ]
