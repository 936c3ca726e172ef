"""Random positions, and how ranks, workers and restarts share the batches."""

import json
import pickle
import sys
from collections import Counter
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from shardwright import UsageError
from tests.support.fields import small_sampler, summary

TILED = [[2021, 1, 1, 5]]


def test_batches_follow_from_the_seed_and_the_epoch(world):
    sampler = small_sampler(world, num_samples=7)
    first = summary(sampler)
    assert len(first) == len(sampler) == 3
    assert summary(pickle.loads(pickle.dumps(sampler))) == first
    assert summary([sampler[2], sampler[-2]]) == first[:0:-1]
    assert summary(small_sampler(world, num_samples=7, seed=1)) != first
    sampler.set_epoch(1)
    assert summary(sampler) != first
    with pytest.raises(IndexError):
        sampler[3]


@pytest.mark.parametrize(
    ("years", "ends"), [([2020], range(3, 14)), ([2021], range(17, 28)), (None, range(3, 28))]
)
def test_each_window_that_fits_in_the_years_comes_once(world, years, ends):
    batches = small_sampler(world, years=years, batch_size=1, num_samples=10**9)
    assert sorted(batch.time_idx[0, -1] for batch in batches) == list(ends)


@pytest.mark.parametrize(
    ("name", "sides", "places"), [("global", [30, 45], (32, 48)), ("regional", [1.5, 1.5], (19, 27))]
)
def test_every_place_is_equally_likely(field_stores, name, sides, places):
    from scipy.stats import chisquare

    fields = [["t2m", [], [0], [1, 1, 1], [1, 6, 6]]]
    (batch,) = small_sampler(field_stores[name], fields=fields, n_size=[1, *sides], batch_size=4000)
    for indices, count in zip((batch.lat_idx, batch.lon_idx), places, strict=True):
        drawn = Counter(indices[:, 0].tolist())
        assert sorted(drawn) == list(range(count))
        assert chisquare(list(drawn.values())).pvalue > 0.001
    np.testing.assert_array_equal(batch.centres, np.stack([batch.lats[:, 3], batch.lons[:, 3]], axis=1))


@pytest.mark.parametrize(
    "pick", [lambda sampler: sampler, lambda sampler: sampler.tiles(TILED, batch_size=6)]
)
def test_ranks_and_workers_share_evenly_with_none_lost_or_repeated(world, monkeypatch, pick):
    whole, shares = summary(pick(small_sampler(world))), []
    for rank, worker in np.ndindex(2, 3):
        seat = SimpleNamespace(id=worker, num_workers=3)
        monkeypatch.setitem(
            sys.modules, "torch.utils.data", SimpleNamespace(get_worker_info=lambda s=seat: s)
        )
        shares.append(summary(pick(small_sampler(world, rank=rank, world_size=2))))
    assert sorted(batch for share in shares for batch in share) == whole
    assert max(map(len, shares)) - min(map(len, shares)) == 1


def test_drop_uneven_gives_each_rank_as_many(world):
    def lengths(**options):
        return [len(small_sampler(world, rank=rank, world_size=3, **options)) for rank in range(3)]

    assert (lengths(), lengths(drop_uneven=True)) == ([5, 5, 4], [4, 4, 4])


@pytest.mark.parametrize("done", [0, 3, 5])
def test_a_saved_state_resumes(world, done):
    first, second = (small_sampler(world, num_samples=10) for _ in range(2))
    first.set_epoch(4)
    whole = summary(first)
    batches = iter(first)
    list(islice(batches, done))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert len(second) == 5 - done
    assert summary(second) == whole[done:]
    second.set_epoch(5)
    assert len(second) == 5


def test_resuming_with_another_number_of_ranks(world):
    before = [small_sampler(world, rank=rank, world_size=2) for rank in range(2)]
    states = [sampler.state_dict(after=sampler[2]) for sampler in before]
    assert states[0] == states[1]
    rest = []
    for rank in range(3):
        sampler = small_sampler(world, rank=rank, world_size=3)
        sampler.load_state_dict(states[0])
        rest += summary(sampler)
    assert sorted(rest) == summary(small_sampler(world))[6:]


def test_the_state_of_other_batches_is_refused(world):
    sampler = small_sampler(world)
    for other in (small_sampler(world, seed=1), small_sampler(world, years=[2021]), sampler.tiles(TILED)):
        with pytest.raises(UsageError, match="This state is of"):
            other.load_state_dict(sampler.state_dict())
