import pytest

from shardwright import UsageError, open_dataset
from shardwright.reading import to_dask
from tests.support.tars import numbered_shards, plain, write_tar


def test_a_bag_has_the_samples_in_order(clean_converted, client, monkeypatch):
    dataset = open_dataset(clean_converted)
    assert dataset.to_bag().npartitions == 4
    monkeypatch.setattr(to_dask, "PARTITION_BYTES", 1)
    bag = dataset.to_bag()
    assert bag.npartitions == 15
    assert plain(bag.compute(scheduler=client)) == plain(list(dataset))


def test_a_bag_can_be_used_twice_in_one_graph(tmp_path, client):
    bag = open_dataset(numbered_shards(tmp_path, [3, 0, 4], "gz")).to_bag()
    total, count = client.compute([bag.pluck("cls").sum(), bag.count()], sync=True)
    assert (total, count) == (21, 7)


def test_a_frame_keeps_arrays_and_dicts(tmp_path, client):
    frame = open_dataset(numbered_shards(tmp_path, [3, 4]), expand_json=True).to_dataframe()
    assert frame[frame["kind"] == 1]["cls"].sum().compute(scheduler=client) == 1 + 4
    rows = frame.compute(scheduler=client)
    assert rows["__key__"].tolist() == list("0123456")
    assert rows["rows.npy"].iloc[6].tolist() == [[6, 6, 6]] * 2
    assert rows["json"].iloc[5] == {"kind": 2}
    assert rows.dtypes.equals(frame.dtypes)


@pytest.mark.parametrize("late", [b'{"x": 1.5}', b'{"x": 1, "y": 1}'])
def test_a_guess_from_the_first_samples_never_changes_a_later_one(late, tmp_path):
    files = {f"{number}.json": b'{"x": 1}' for number in range(40)} | {"late.json": late}
    dataset = open_dataset(write_tar(tmp_path / "a.tar", files), expand_json=True)
    with pytest.raises(UsageError, match=r"'late'.*meta="):
        dataset.to_dataframe().compute(scheduler="sync")
    assert len(dataset.to_dataframe({"x": "float64"}).compute(scheduler="sync")) == 41


def test_a_frame_keeps_integers_of_any_size(tmp_path):
    dataset = open_dataset(write_tar(tmp_path / "a.tar", {"a.cls": b"1", "b.cls": b"%d" % 2**63}))
    assert dataset.to_dataframe().compute(scheduler="sync")["cls"].tolist() == [1, 2**63]
