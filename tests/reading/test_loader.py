import json
import pickle
import shutil
import sys
from collections import Counter
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright import DataError, Loader, UsageError, collate_packed, open_dataset, write_dataset
from shardwright.reading.loader import feed
from tests.support.tars import members_touched, numbered_shards, plain, watch_reads, write_tar

SIZES = [9, 0, 17, 1, 12, 8]
COUNT = sum(SIZES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return numbered_shards(tmp_path_factory.mktemp("numbered"), SIZES)


@pytest.fixture(scope="module")
def dataset(folder):
    return open_dataset(folder)


def jitter(sample, random):
    return sample | {"noise": random.random()}


def through_workers(loader, workers):
    """What a DataLoader does: each worker iterates a copy, and they are asked in turn."""
    if not workers:
        return list(loader)
    shares = []
    for number in range(workers):
        seat = SimpleNamespace(id=number, num_workers=workers)
        # `mock.patch.dict` would empty `sys.modules` for a moment, under the feet of Dask's threads.
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "torch.utils.data", SimpleNamespace(get_worker_info=lambda s=seat: s))
            batches = iter(pickle.loads(pickle.dumps(loader)))
        shares.append(list(batches))
    return [shares[step % workers][step // workers] for step in range(sum(map(len, shares)))]


def global_batches(dataset, width, ranks, workers, state=None, **options):
    by_rank = []
    for rank in range(ranks):
        loader = Loader(dataset, width // ranks, rank=rank, world_size=ranks, collate=list, **options)
        if state:
            loader.load_state_dict(state)
            loader.set_epoch(state["epoch"])
        by_rank.append(through_workers(loader, workers))
        assert len(by_rank[-1]) == len(loader) - (state["step"] if state else 0)
        assert {len(batch) for batch in by_rank[-1]} <= {width // ranks}
    return [[plain(sample) for part in parts for sample in part] for parts in zip(*by_rank, strict=True)]


def numbers(batches):
    return [number for batch in batches for number in batch["cls"][~batch["__padding__"]].tolist()]


RANKS, WORKERS = st.sampled_from([1, 2, 3, 6]), st.integers(0, 3)
OPTIONS = st.fixed_dictionaries(
    {"seed": st.integers(0, 9), "remainder": st.sampled_from(["pad", "drop"])},
    optional={"where": st.just("kind != 1"), "shards_at_once": st.integers(1, 9)},
)


@given(st.sampled_from([6, 12, 30]), RANKS, WORKERS, OPTIONS, st.booleans())
def test_every_sample_once_and_as_many_batches_for_each_rank(
    dataset, width, ranks, workers, options, shuffle
):
    batches = global_batches(dataset, width, ranks, workers, shuffle=shuffle, **options)
    seen = [sample["cls"] for batch in batches for sample in batch if not sample["__padding__"]]
    wanted = {number for number in range(COUNT) if "where" not in options or number % 3 != 1}
    assert len(seen) == len(set(seen) & wanted)
    assert len(wanted) - len(seen) == (len(wanted) % width if options["remainder"] == "drop" else 0)


@given(RANKS, RANKS, WORKERS, OPTIONS, st.sampled_from([None, "kind"]), st.data())
def test_a_state_resumes_on_any_ranks_and_workers(dataset, before, after, workers, options, balance, data):
    options |= {"transform": jitter, "balance": balance}
    unbroken = global_batches(dataset, 6, 1, 0, **options)
    taken = data.draw(st.integers(0, len(unbroken)))
    loader = Loader(dataset, 6 // before, rank=before - 1, world_size=before, **options)
    list(islice(loader, taken))
    state = json.loads(json.dumps(loader.state_dict()))
    assert global_batches(dataset, 6, after, workers, state, **options) == unbroken[taken:]


def test_resuming_reads_nothing_that_was_consumed(folder, dataset, monkeypatch):
    first, second = Loader(dataset, 5), Loader(dataset, 5)
    consumed = numbers(islice(first, 6))
    second.load_state_dict(first.state_dict())
    reads = watch_reads(monkeypatch)
    rest = numbers(second)
    assert sorted(consumed + rest) == list(range(COUNT))
    assert {int(name.partition(".")[0]) for name in members_touched(folder, reads)} == set(rest)


def test_reads_are_mostly_sequential(tmp_path, monkeypatch):
    dataset = open_dataset(numbered_shards(tmp_path, [200] * 6), members="cls")
    loader = Loader(dataset, 8, rank=1, world_size=2)
    reads = watch_reads(monkeypatch)
    assert np.mean(np.diff(numbers(loader)) == 1) < 0.02
    order = [int(name.partition(".")[0]) for name in members_touched(tmp_path, reads)]
    assert len(order) == 600
    assert np.mean(np.diff(order) == 1) > 0.9


def test_large_samples_are_not_read_far_ahead(folder, dataset, monkeypatch):
    monkeypatch.setattr(feed, "READ_AHEAD_BYTES", 1)
    batches = iter(Loader(dataset, 2))
    reads = watch_reads(monkeypatch)
    for taken, _ in enumerate(batches, 1):
        assert len(members_touched(folder, reads)) <= 3 * 2 * (taken + 1)


def test_epochs_follow_each_other_unless_one_is_named(dataset):
    loader = Loader(dataset, 4)
    first, second = numbers(loader), numbers(loader)
    assert first != second
    assert loader.state_dict().items() >= {"epoch": 2, "step": 0}.items()
    loader.set_epoch(1)
    next(iter(loader))
    assert numbers(loader) == second


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loop_of_exactly_as_many_batches_as_an_epoch_has_moves_on(dataset, workers):
    whole, exact, resumed = (Loader(dataset, 4) for _ in range(3))
    epochs = [numbers(whole) for _ in range(3)]
    assert [numbers(islice(exact, len(exact))) for _ in range(2)] == epochs[:2]
    resumed.load_state_dict(exact.state_dict())
    assert numbers(through_workers(resumed, workers)) == epochs[2]


def test_the_usual_loop_resumes_once(dataset):
    def train(loader):
        for epoch in range(loader.epoch, 3):
            loader.set_epoch(epoch)
            for batch in loader:
                yield batch["__key__"], loader.state_dict()

    unbroken = list(train(Loader(dataset, 16)))
    assert len(unbroken) == 9
    for taken, (_, state) in enumerate(unbroken, 1):
        loader = Loader(dataset, 16)
        loader.load_state_dict(state)
        assert loader.state_dict() == state
        assert list(train(loader)) == unbroken[taken:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed 0, not 1"),
        ({"batch_size": 5}, "global_batch_size 4, not 5"),
        ({"rank": 0, "world_size": 2}, "global_batch_size 4, not 8"),
        ({"shuffle": False}, "shuffle True, not False"),
        ({"shards_at_once": 2}, "shards_at_once 16, not 2"),
        ({"where": "kind > 0"}, "other samples"),
        ({"balance": "kind"}, "other samples"),
    ],
)
def test_a_state_of_another_order_is_refused(change, message, dataset):
    with pytest.raises(UsageError, match=message):
        Loader(dataset, **{"batch_size": 4} | change).load_state_dict(Loader(dataset, 4).state_dict())


def test_a_state_follows_the_samples_and_not_their_folder(dataset, tmp_path):
    state = Loader(dataset, 4).state_dict()
    Loader(open_dataset(numbered_shards(tmp_path, SIZES, "gz")), 4).load_state_dict(state)
    write_tar(tmp_path / "part-3.tar.gz", {"other.cls": b"1"}, "gz")
    with pytest.raises(UsageError, match="other samples"):
        Loader(open_dataset(tmp_path), 4).load_state_dict(state)
    for broken in ({}, None, state | {"step": 13}, state | {"epoch": -1}):
        with pytest.raises(UsageError):
            Loader(dataset, 4).load_state_dict(broken)


def test_filters_are_answered_from_the_table(clean_converted, monkeypatch):
    dataset = open_dataset(clean_converted)
    wanted = {
        one["__key__"] for one in dataset if one["json"]["genus"] > 1 and len(one["vertices.npy"]) > 300
    }
    reads = watch_reads(monkeypatch)
    loader = Loader(dataset, 2, where="label.genus > 1 and vertices > 300", collate=collate_packed)
    assert reads == []
    assert 0 < len(wanted) < len(dataset)
    assert {key for batch in loader for key in batch["__key__"]} == wanted
    assert {name.partition(".")[0] for name in members_touched(clean_converted, reads)} == wanted


def test_geometry_is_measured_where_no_table_has_it(clean_shards, clean_converted):
    bare, ours = (
        Loader(open_dataset(root, "train"), 1, where="faces > 700")
        for root in (clean_shards, clean_converted)
    )
    assert 0 < len(bare) < 12
    assert plain(list(bare)) == plain(list(ours))


def test_balancing_by_a_label(tmp_path):
    dataset = open_dataset(numbered_shards(tmp_path, [30, 30], label=lambda n: "rare" if n < 3 else "usual"))
    kinds = Counter(kind for batch in Loader(dataset, 6, balance="kind") for kind in batch["json"]["kind"])
    assert kinds == {"rare": 30, "usual": 30}


def test_balancing_needs_a_class_for_every_sample(tmp_path):
    dataset = open_dataset(numbered_shards(tmp_path, [4], label=lambda number: number or None))
    with pytest.raises(UsageError, match="no value for 1 sample, such as '0'"):
        Loader(dataset, 1, balance="kind")
    assert sorted(numbers(Loader(dataset, 1, balance="kind", where="kind is not null"))) == [1, 2, 3]


@pytest.mark.parametrize("batch_size", [1, 4])
def test_bad_samples_give_way_to_padding(batch_size, folder):
    def spoil(sample):
        return None if sample["cls"] < 10 else sample | {"inverse": 1 / (sample["cls"] % 7)}

    told = []
    dataset = open_dataset(folder, decode=[True, spoil], on_error=told.append)
    batches = list(Loader(dataset, batch_size, shuffle=False))
    assert [len(batch["cls"]) for batch in batches] == [batch_size] * -(-COUNT // batch_size)
    assert numbers(batches) == [number for number in range(10, COUNT) if number % 7]
    assert [finding.sample for finding in told] == ["14", "21", "28", "35", "42"]
    assert dataset.skipped == told


def test_padding_shares_no_array_with_its_original(tmp_path):
    def shift(sample, _):
        sample["rows.npy"] += 1
        return sample

    (batch,) = Loader(open_dataset(numbered_shards(tmp_path, [1])), 3, transform=shift)
    assert batch["rows.npy"].tolist() == [[[1, 1, 1]]] * 3


def test_errors_reach_the_training_loop(tmp_path):
    shard = write_tar(tmp_path / "a.tar", {"a.cls": b"1", "b.cls": b"x"})
    batches = iter(Loader(open_dataset(shard), 1, shuffle=False))
    assert next(batches)["cls"] == [1]
    with pytest.raises(DataError, match=r"b: .*a\.tar: cls"):
        next(batches)
    with pytest.raises(DataError, match="none of this rank's 2 samples"):
        list(Loader(open_dataset(shard, decode=lambda sample: None), 1))
    loader = Loader(open_dataset(shard), 1)
    shard.unlink()
    with pytest.raises(DataError, match=r"a\.tar"):
        list(loader)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"batch_size": 48, "remainder": "drop"}, "47 samples cannot fill one global batch of 48"),
        ({"remainder": "keep"}, "'pad' or 'drop'"),
        ({"where": "kind > 5"}, "None of the 47 samples"),
        ({"where": "knid > 5"}, "kind"),
        ({"where": len}, "takes text"),
        ({"balance": "colour"}, "The labels are: cls, kind"),
        ({"balance": "kind", "shuffle": False}, "needs shuffle"),
        ({"transform": lambda sample, random: None}, "must return a dict"),
        ({"collate": "packed"}, "take functions"),
        ({"dataset": "demo"}, "what `open_dataset` returns"),
    ],
)
def test_wrong_calls(options, message, dataset):
    with pytest.raises(UsageError, match=message):
        list(Loader(**{"dataset": dataset, "batch_size": 2} | options))


def test_a_filter_does_not_hide_a_bad_sample(tmp_path):
    shard = write_tar(tmp_path / "a.tar", {"a.json": b'{"n": 1}', "b.json": b"{"})
    with pytest.raises(DataError, match=r"^b: "):
        Loader(open_dataset(shard), 1, where="n > 0")
    dataset = open_dataset(shard, on_error="skip")
    assert len(Loader(dataset, 1, where="n > 0")) == 1
    assert [finding.sample for finding in dataset.skipped] == ["b"]


def test_an_unused_iterator_keeps_the_loaded_place(dataset):
    first, second = Loader(dataset, 4), Loader(dataset, 4)
    next(iter(first))
    second.load_state_dict(first.state_dict())
    iter(second)
    assert len(list(second)) == len(first) - 1


@pytest.mark.parametrize("has_manifest", [True, False])
def test_class_ids_are_the_same_in_all_splits(has_manifest, client, out):
    kinds = {"train": ["lamp", "chair", "bed", "lamp"], "test": ["lamp", None, "sofa"]}
    splits = {split: [{"json": {"category": kind}} for kind in names] for split, names in kinds.items()}
    write_dataset(splits, out, cluster=client)
    if not has_manifest:
        shutil.rmtree(out / ".shardwright")
    for split, expected in {"train": [2, 1, 0, 2], "test": [2, -1, 3]}.items():
        dataset = open_dataset(out, split)
        assert dataset.classes == ["bed", "chair", "lamp", "sofa"]
        [batch] = Loader(dataset, len(dataset), shuffle=False, class_ids="category")
        assert batch["class_id"].tolist() == expected
    with pytest.raises(UsageError, match="The labels are: category"):
        dataset.classes_of("kind")
