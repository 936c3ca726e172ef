from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import shardwright
from shardwright.sources.hdf5.files import Hdf5File
from shardwright.storage import locate
from tests.support.downloads import cloud, h5, rows, write

h5py = pytest.importorskip("h5py")


def convert(tmp_path, files):
    result = shardwright.convert(write(tmp_path / "src", files), tmp_path / "out", strict=True)
    return result, list(shardwright.open_dataset(tmp_path / "out"))


@pytest.mark.parametrize("label", [1, 1.0, [1]])
@pytest.mark.parametrize("points", [cloud(0), cloud(0)[None]], ids=["one cloud", "rows"])
def test_single_values_become_labels(tmp_path, label, points):
    files = {"a.h5": h5(points=points, label=label, name="Stühle", scale=0.5), "classes.txt": "bed\nchair\n"}
    result, [sample] = convert(tmp_path, files)
    del sample["json"]["id"]
    assert sample["json"] == {"label": 1, "name": "Stühle", "scale": 0.5, "category": "chair"}
    assert type(sample["json"]["label"]) is int
    assert not result.notes


def test_one_note_names_what_is_not_read(tmp_path):
    write(tmp_path / "src", {f"{n}.h5": h5(points=cloud(n), z=np.complex64(1)) for n in range(2)})
    with h5py.File(tmp_path / "src/1.h5", "r+") as file:
        file["feat/color"], file.attrs["unit"], file["points"].attrs["frame"] = cloud(0), "mm", "world"
    [note] = convert(tmp_path, {})[0].notes
    assert (
        note.cause == "did not use z, the group feat, the file attribute unit, the attribute frame of points"
    )


@pytest.mark.parametrize(
    ("train", "test", "lists"),
    [
        ("trainset", "testset", {"train_files.txt": "data/trainset.h5", "test_files.txt": "data/testset.h5"}),
        ("trainset", "testset", {}),
        ("a", "b", {"train.txt": "./a.h5", "test.txt": "C:\\data\\b.h5"}),
        ("x/a", "x/b", {"train_files.txt": "x/a.h5", "test_files.txt": "/home/x/b.h5"}),
        ("train0", "train1", {"train_files.txt": "train0.h5", "test_files.txt": "train1.h5"}),
        ("train0", "test0", {"val_files.txt": "test0.h5", "test_files.txt": "test0.h5"}),
    ],
)
def test_lists_and_names_give_the_splits(tmp_path, train, test, lists):
    _, samples = convert(tmp_path, {f"{train}.h5": rows([0]), f"{test}.h5": rows([1])} | lists)
    splits = {sample["__url__"].split("/")[-2]: sample["json"]["id"] for sample in samples}
    assert splits == {"train": f"{train}/00000", "test": f"{test}/00000"}


def test_a_file_in_two_splits_is_refused(tmp_path):
    with pytest.raises(shardwright.DataError, match=r"in test_files\.txt and in train_files\.txt"):
        convert(tmp_path, {"a.h5": rows([0]), "train_files.txt": "a.h5", "test_files.txt": "a.h5"})


def test_threads_read_compressed_files_at_once(tmp_path):
    """The oldest h5py that we allow crashes, or calls a good file damaged, if two threads enter HDF5."""
    clouds = np.random.default_rng(0).random((4, 200, 8, 3), np.float32)
    write(tmp_path, {f"{n}.h5": h5(chunks=(1, 8, 3), data=data) for n, data in enumerate(clouds)})

    def read(number):
        with closing(Hdf5File(locate(tmp_path / f"{number}.h5"))) as file:
            return file.read("data")

    numbers = [0, 1, 2, 3] * 25
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(read, numbers)), clouds[numbers])
