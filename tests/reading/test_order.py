from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.reading.loader.order import EpochOrder

SIZES = st.lists(st.integers(0, 40), min_size=1, max_size=12).filter(sum)


def order_of(sizes, *, classes=None, seed=0, shuffle=True, streams=16, pad=True):
    return EpochOrder(np.arange(sum(sizes)), np.cumsum([0, *sizes]), classes, seed, shuffle, streams, pad)


@settings(max_examples=300)
@given(SIZES, st.integers(1, 70), st.integers(1, 40), st.booleans(), st.booleans(), st.integers(0, 2**70))
def test_every_sample_comes_once(sizes, width, streams, shuffle, pad, seed):
    count = sum(sizes)
    plan = order_of(sizes, seed=seed, shuffle=shuffle, streams=streams, pad=pad).plan(3, width)
    real = plan.positions[~plan.padding].tolist()
    assert len(real) == len(set(real)) == (count if pad else count - count % width)
    assert plan.padding.sum() == (-count % width if pad else 0)
    assert not plan.padding[:-1].any()
    assert set(plan.positions.ravel().tolist()) <= set(range(count))
    assert shuffle or real == sorted(real)


def test_the_order_that_saved_states_rely_on_stays():
    assert order_of([4, 3, 5], seed=7, streams=2).plan(1, 4).positions.tolist() == [
        [0, 4, 10, 11],
        [1, 2, 7, 8],
        [6, 5, 3, 9],
    ]


def test_each_seed_and_epoch_has_its_own_order_and_drops_other_samples():
    plans = [order_of([50] * 4, seed=n // 5, pad=False).plan(n % 5, 32).positions for n in range(25)]
    assert len({plan.tobytes() for plan in plans}) == 25
    dropped = Counter(one for plan in plans for one in set(range(200)) - set(plan.ravel().tolist()))
    assert max(dropped.values()) <= 6


@pytest.mark.parametrize("width", [1, 4, 32, 256])
def test_shards_are_well_mixed(width):
    positions = order_of([600] * 50).plan(0, width).positions.ravel()[:28_800]
    runs = (positions // 600).reshape(-1, 96)
    if width > 96:
        runs = runs.reshape(-1)[: 112 * width].reshape(-1, width)
    assert np.mean([len(set(run.tolist())) for run in runs]) > 14
    assert np.mean(np.diff(positions) == 1) < 0.03


def test_a_sample_can_come_at_any_time_and_meets_others_each_epoch():
    order, steps, mates = order_of([100] * 16), [], set()
    for epoch in range(60):
        positions = order.plan(epoch, 16).positions
        steps.append(np.argwhere(positions == 0)[0, 0])
        mates |= set(positions[steps[-1]].tolist())
    assert np.histogram(steps, 4, (0, 100))[0].min() >= 7
    assert len(mates) > 550  # A perfect shuffle gives about 690.


def test_a_rank_needs_little_more_than_its_share_of_the_shards():
    order = order_of([600] * 200)
    for rank in range(8):
        positions = order.plan(0, 256, slice(32 * rank, 32 * rank + 32)).positions
        assert len(np.unique(positions // 600)) <= 200 / 8 + 2


@given(SIZES, st.integers(1, 20), st.data())
def test_classes_get_equal_shares_and_repeat_no_more_than_they_must(sizes, width, data):
    labels = data.draw(st.lists(st.integers(0, 4), min_size=sum(sizes), max_size=sum(sizes)))
    classes = np.unique(labels, return_inverse=True)[1]
    plan = order_of(sizes, classes=classes).plan(0, width)
    copies = np.bincount(plan.positions[~plan.padding], minlength=len(classes))
    assert copies.sum() == len(classes)
    assert np.ptp(np.bincount(classes, copies)) <= 1
    assert all(np.ptp(copies[classes == one]) <= 1 for one in set(classes))


def test_a_rare_class_is_spread_over_the_epoch():
    classes = (np.arange(20_000) < 20).astype(np.int64)
    shares = classes[order_of([500] * 40, classes=classes).plan(0, 200).positions].mean(axis=1)
    assert 0.3 < shares.min() < shares.max() < 0.7
