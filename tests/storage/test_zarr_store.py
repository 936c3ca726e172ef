import pickle
import warnings

import numpy as np
import pytest
import zarr

from shardwright.storage import locate
from shardwright.storage.zarr_store import zarr_store

VALUES = np.arange(120, dtype="f4").reshape(10, 12)


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {"zarr_format": 3, "shards": (4, 12)}])
def test_it_agrees_with_zarrs_own_store(tmp_path, layout):
    store = zarr_store(locate(tmp_path / "ours"), read_only=False, scratch=locate(tmp_path / "scratch"))
    zarr.create_array(store, data=VALUES, chunks=(2, 3), **layout)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "ours", mode="r")[:], VALUES)

    zarr.create_array(tmp_path / "theirs", data=VALUES, chunks=(2, 3), **layout)
    copy = pickle.loads(pickle.dumps(zarr_store(locate(tmp_path / "theirs"))))
    np.testing.assert_array_equal(zarr.open_array(copy, mode="r")[3:5, 4:8], VALUES[3:5, 4:8])


def test_groups_are_listed_without_our_records_and_can_be_replaced(tmp_path):
    group = zarr.open_group(zarr_store(locate(tmp_path), read_only=False), mode="w")
    group.create_array("inner/values", data=VALUES)
    (tmp_path / ".shardwright").mkdir()
    with warnings.catch_warnings(action="error"):
        assert list(group.keys()) == ["inner"]
    assert not group.create_array("inner/values", shape=(10, 12), dtype="f4", overwrite=True)[:].any()


def test_it_is_read_only_unless_asked(tmp_path):
    with pytest.raises(ValueError, match=r"read.only"):
        zarr.create_array(zarr_store(locate(tmp_path)), data=VALUES)
    assert not list(tmp_path.iterdir())
