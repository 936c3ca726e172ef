import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from shardwright.cluster.attempt import CURRENT, Attempt, Cancelled, Cores, Counts
from shardwright.cluster.tally import Tally
from shardwright.cluster.task import MOST_AHEAD, TaskMeter, prefetch_map
from shardwright.model.progress import Amount


@pytest.fixture
def attempt():
    """A task on a worker that has two idle threads."""
    token = CURRENT.set(running := Attempt(Cores(lambda: 2)))
    yield running
    CURRENT.reset(token)


def test_idle_threads_help_and_the_order_holds(attempt):
    together = threading.Barrier(3)

    def meet(number):
        if number < 3:
            together.wait(60)
        return number

    assert list(prefetch_map(meet, range(100))) == list(range(100))
    assert attempt.cores.spare == 2


def test_with_no_idle_thread_it_is_a_plain_loop():
    assert set(prefetch_map(lambda _: threading.get_ident(), range(20))) == {threading.get_ident()}


def test_reading_ahead_is_bounded():
    started = []
    with closing(prefetch_map(started.append, range(10_000), waits_on_network=True)) as results:
        next(results)
    assert len(started) <= MOST_AHEAD


def test_an_error_comes_in_its_turn(attempt):
    results = prefetch_map(lambda number: 6 // number, [3, 2, 0, 1])
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_cancelled_run_stops_the_task_at_its_next_count(attempt):
    meter = TaskMeter()
    meter.advance(samples=1)
    attempt.cancelled.set()
    with pytest.raises(Cancelled):
        meter.advance(samples=1)
    assert attempt.samples == 1


def test_a_retry_or_a_late_report_counts_nothing_twice():
    tally = Tally("write", Amount(2, 20))
    tally.update(0, Counts(7, 70, {}))
    tally.update(0, Counts(2, 20, {}))
    tally.update(1, Counts(1, 10, {}))
    assert tally.done == Amount(0, 8, 80)
    tally.finish(0, Counts(10, 100, {}))
    tally.update(0, Counts(9, 90, {}))
    assert tally.done == Amount(1, 11, 110)


def test_time_is_added_up_under_any_name(attempt):
    meter = TaskMeter()
    for name in ("reading", "my_steps.py:curvature", "reading"):
        with meter.timing(name):
            pass
    assert list(attempt.counts().seconds) == ["reading", "my_steps.py:curvature"]
    tally = Tally("write", Amount(2))
    tally.update(0, Counts(1, 0, {"reading": 1.0}))
    tally.finish(0, Counts(2, 0, {"reading": 2.0, "sdf": 5.0}))
    tally.update(1, Counts(1, 0, {"sdf": 4.0}))
    assert tally.to_json()["activities"] == {"reading": 2.0, "sdf": 9.0}


def test_the_rate_is_that_of_the_last_half_minute_until_the_stage_ends(monkeypatch):
    monkeypatch.setattr("shardwright.cluster.tally.time", clock := SimpleNamespace(monotonic=lambda: 0))
    tally, samples = Tally("write", Amount(1)), 0
    for second in range(1, 101):
        clock.monotonic, samples = lambda now=second: now, samples + (100 if second <= 50 else 2)
        tally.update(0, Counts(samples, 0, {}))
        rate = tally.to_json()["rate"]["samples"]
    tally.end()
    assert (rate, tally.to_json()["rate"]["samples"]) == (2, 51)
