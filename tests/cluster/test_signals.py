import signal
import time

import pytest

from shardwright.cluster.signals import uninterrupted


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize(("signals", "steps"), [(1, [0, "end"]), (2, [0])])
def test_one_signal_waits_for_the_call_and_a_second_does_not(signals, steps):
    done = []

    def call():
        for number in range(signals):
            signal.raise_signal(signal.SIGINT)
            done.append(number)
            time.sleep(0.15)
        done.append("end")

    with pytest.raises(KeyboardInterrupt):
        uninterrupted(call)
    assert done == steps
