import pytest

import shardwright
from tests.support.downloads import cloud, spike, table, tarred, write, zipped


def holding(*names, length=1):
    return {name: spike(length) if name.endswith(".obj") else f"Words of {length}." for name in names}


def packed(archives):
    """Files of one name differ between the archives."""
    return {
        path: (zipped if path.endswith(".zip") else tarred)(holding(*names.split(), length=length))
        for length, (path, names) in enumerate(archives.items(), 1)
    }


def convert(tmp_path, files, **options):
    return shardwright.convert(write(tmp_path / "src", files), tmp_path / "out", **options)


def samples(tmp_path):
    return sorted(
        f"{sample['__url__'].split('/')[-2]} {sample['json']['id']} {sample['json'].get('category')}"
        for sample in shardwright.open_dataset(tmp_path / "out")
    )


CASES = {
    "splits with one top folder": (
        {"train.zip": "ds/cup/0.obj ds/pan/1.obj", "test.tar": "README.txt ds/cup/0.obj"},
        ["test test/cup/0 cup", "train train/cup/0 cup", "train train/pan/1 pan"],
    ),
    "splits with a class each": (
        {"train.zip": "cup/0.obj", "test.zip": "pan/0.obj"},
        ["test test/pan/0 pan", "train train/cup/0 cup"],
    ),
    "splits in longer names": (
        {"ds_train_0.zip": "0.obj", "ds_train_1.zip": "1.obj", "ds_testset.zip": "ds_testset/0.obj"},
        ["test test/0 None", "train train/0 None", "train train/1 None"],
    ),
    "classes and splits in the names": (
        {"cup_train.zip": "0.obj", "pan_test.zip": "0.obj"},
        ["test test/pan/0 pan", "train train/cup/0 cup"],
    ),
    "splits that are folders already": (
        {"train.zip": "cup/train/a.obj", "test.zip": "cup/test/b.obj"},
        ["test cup/test/b cup", "train cup/train/a cup"],
    ),
    "a vehicle": (
        {"bus.zip": "0.obj", "car.zip": "0.obj", "train.zip": "0.obj"},
        ["train bus/0 bus", "train car/0 car", "train train/0 train"],
    ),
    "parts": (
        {"part1.zip": "cup/a.obj pan/b.obj README.txt", "part2.zip": "pan/c.obj README.txt"},
        ["train cup/a cup", "train pan/b pan", "train pan/c pan"],
    ),
    "flat parts": ({"part1.zip": "a.obj", "part2.zip": "b.obj"}, ["train a None", "train b None"]),
    "a class in two archives": (
        {"old.zip": "cup/a.obj pan/b.obj", "new.zip": "pan/c.obj"},
        ["train cup/a cup", "train pan/b pan", "train pan/c pan"],
    ),
    "documents that clash": (
        {"a.tar": "cup/a.obj cup/LICENSE", "b.tar": "cup/b.obj cup/LICENSE"},
        ["train cup/a cup", "train cup/b cup"],
    ),
    "a folder for each model": (
        {"cup.zip": "m1/a.obj m2/a.obj", "pan.zip": "m3/a.obj"},
        ["train cup/m1/a cup", "train cup/m2/a cup", "train pan/m3/a pan"],
    ),
    "pictures have no say": (
        {"a.zip": "cup/0.obj", "b.zip": "x/0.png", "c.zip": "x/0.png", "d.zip": "0.png"},
        ["train cup/0 cup"],
    ),
    "the only archive": ({"ds.zip": "cup/0.obj pan/0.obj"}, ["train cup/0 cup", "train pan/0 pan"]),
}


@pytest.mark.parametrize("case", CASES)
def test_ids_classes_and_splits_of_sibling_archives(tmp_path, case):
    archives, expected = CASES[case]
    convert(tmp_path, packed(archives), points=8, strict=True)
    assert samples(tmp_path) == expected


def test_a_clash_between_parts_is_refused(tmp_path):
    with pytest.raises(shardwright.DataError, match=r"cup/0\.obj differs"):
        convert(tmp_path, packed({"part1.zip": "cup/0.obj pan/0.obj", "part2.zip": "cup/0.obj"}))


def test_a_cloud_that_is_named_like_a_document_clashes(tmp_path):
    with pytest.raises(shardwright.DataError, match=r"note\.txt differs"):
        convert(tmp_path, {f"part{n}.zip": zipped({"x/note.txt": table(cloud(n))}) for n in range(2)})


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_the_same_file_in_two_archives_is_read_once(tmp_path, pack):
    kind = "zip" if pack is zipped else "tar"
    convert(tmp_path, {f"{n}.{kind}": pack(holding("cup/0.obj", f"cup/{n}.obj")) for n in "ab"}, points=8)
    assert samples(tmp_path) == ["train cup/0 cup", "train cup/a cup", "train cup/b cup"]


def test_a_new_archive_may_add_samples_but_not_rename_them(tmp_path):
    files = packed({"a.zip": "cup/0.obj", "b.zip": "pan/0.obj", "c.zip": "cup/0.obj"})
    convert(tmp_path, {"a.zip": files["a.zip"]}, points=8)
    convert(tmp_path, {"b.zip": files["b.zip"]}, points=8)
    with pytest.raises(shardwright.DataError) as raised:
        convert(tmp_path, files, points=8)
    assert [one.code for one in raised.value.findings if one.is_error] == ["ids-changed"]
    assert samples(tmp_path) == ["train cup/0 cup", "train pan/0 pan"]
    result = convert(tmp_path, files, points=8, overwrite=True)
    assert [one.code for one in result.findings] == ["archives-kept-apart"]


@pytest.mark.parametrize(
    ("inside", "unpacked_in"), [("cup/", "cup/"), ("", "cup/"), ("", "")], ids=["folder", "own", "flat"]
)
def test_a_half_unpacked_archive_is_refused_and_then_read_once(tmp_path, inside, unpacked_in):
    files = {"cup.zip": zipped({f"{inside}{n}.obj": spike(n + 1) for n in range(5)})}
    files |= {f"{unpacked_in}{n}.obj": spike(n + 1) for n in range(4)}
    with pytest.raises(shardwright.DataError, match=r"only in part.*4\.obj of cup\.zip"):
        convert(tmp_path, files)
    convert(tmp_path, {}, points=8, source="archives")
    assert samples(tmp_path) == [f"train cup/{n} cup" for n in range(5)]


def test_one_archive_of_many_that_is_not_unpacked_is_refused(tmp_path):
    files = {f"{n:02}.zip": zipped(holding(f"c{n}/a.obj")) for n in range(20)}
    with pytest.raises(shardwright.DataError, match=r"c18/a\.obj of 18\.zip"):
        convert(tmp_path, files | holding(*(f"c{n}/a.obj" for n in range(20) if n != 18)))


def test_an_unpacked_archive_with_an_edited_file_is_no_reason_to_refuse(tmp_path):
    files = holding("cup/a.obj", "cup/b.obj")
    convert(tmp_path, files | {"cup.zip": zipped(files), "cup/b.obj": spike(100)}, points=8)
    assert samples(tmp_path) == ["train cup/a cup", "train cup/b cup"]


def test_a_tar_whose_last_file_is_not_unpacked_is_refused(tmp_path):
    names = [f"cup/{n}.obj" for n in range(250)]
    with pytest.raises(shardwright.DataError, match=r"cup/249\.obj of cup\.tar"):
        convert(tmp_path, holding(*names[:-1]) | {"cup.tar": tarred(holding(*names))})
