"""Tasks for the cluster's tests, in a module that worker processes can import."""

import os
import signal
import time
from pathlib import Path

from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.model.progress import Reporter


class Recorder(Reporter):
    def __init__(self):
        self.notes, self.steps, self.findings = [], [], []

    def note(self, text):
        self.notes.append(text)

    def progress(self, stage, done, total):
        self.steps.append((stage, done, total))

    def found(self, findings):
        self.findings += findings


def until(condition, seconds=120):
    """Wait for something that must come, and return it. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def square(number):
    meter = TaskMeter()
    with meter.timing("measuring"):
        meter.advance(samples=2, bytes=10)
    return number**2


def die_of_poison(samples):
    meter = TaskMeter()

    def touch(sample):
        meter.working_on(sample)
        if sample == "poison":
            os.kill(os.getpid(), signal.SIGKILL)
        return sample

    return list(prefetch_map(touch, samples))


def die_once(mark):
    if not os.path.exists(mark):
        Path(mark).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return os.getpid()
