import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys, time
from shardwright.cli.interrupts import Interrupted, signals_as_interrupts

class Swallows:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))

class HalfMade:
    def __init__(self):
        signal.raise_signal(int(sys.argv[1]))
        self.handle = None

    def __del__(self):
        self.handle

signal.signal(int(sys.argv[1]), getattr(signal, sys.argv[2]))
with signals_as_interrupts():
    try:
        globals()[sys.argv[3]]()
        time.sleep(float(sys.argv[4]))
    except Interrupted as interrupt:
        print(interrupt.number, end="")
"""


def outputs(*arguments):
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, done.stderr


@pytest.mark.parametrize("victim", ["Swallows", "HalfMade"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_at_a_bad_moment_arrives_without_a_traceback(number, victim):
    said = "Stopping. Press Ctrl-C again to end at once.\n" if number == signal.SIGINT else ""
    assert outputs(int(number), "SIG_DFL", victim, 60) == (str(int(number)), said)


def test_under_nohup_a_hang_up_stays_ignored():
    assert outputs(int(signal.SIGHUP), "SIG_IGN", "HalfMade", 0) == ("", "")
