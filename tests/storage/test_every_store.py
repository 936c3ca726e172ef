"""What `Location` promises, on each kind of store that can be written."""

import os
import pickle

import pytest

from shardwright.storage import locate

SERVED = [pytest.param(store, marks=pytest.mark.slow) for store in ("s3", "sftp", "azure")]


@pytest.fixture(params=["local", "memory", *SERVED])
def root(request, tmp_path):
    if request.param in ("s3", "sftp"):
        return locate(f"{request.getfixturevalue(request.param).url}/data/")
    if request.param == "azure":
        return locate(f"az://{request.getfixturevalue('azure')}/data")
    return locate(tmp_path / "data" if request.param == "local" else f"memory://{os.urandom(4).hex()}/data")


def test_what_is_missing_is_told_apart_from_a_failure(root):
    file = root / "a/b"
    assert (file.info(), file.is_dir(), file.children(), list(file.walk())) == (None, False, {}, [])
    for read in (file.read_bytes, file.open, file.stream):
        with pytest.raises(FileNotFoundError):
            read()
    file.remove()
    file.remove_tree()
    file.remove_if_empty()


def test_a_file_appears_whole_or_not_at_all(root):
    file = root / "train/a.tar"
    with file.create(root / ".scratch") as sink:
        reused = bytearray(b"ab")
        sink.write([reused, b""])
        reused[:] = b"cd"
        sink.write([memoryview(reused)])
        assert file.info() is None
        sink.commit()
    with file.create(root / ".scratch") as sink:
        sink.write([b"never committed"])
    assert file.read_bytes() == b"abcd"
    assert (root / ".scratch").children() == {}


def test_listings_agree_with_the_files_and_skip_litter(root):
    kept = ["a b+c%20#?.npy", "sub/[x]*.npy", "sub/deep/é東.npz", "sub-2/empty"]
    for name in [*kept, ".hidden/x", "sub/._x", "__MACOSX/y"]:
        (root / name).write_bytes(b"" if "empty" in name else name.encode())
    assert dict(root.walk()) == {name: (root / name).info() for name in kept}
    assert list((root / "sub").children()) == ["._x", "[x]*.npy", "deep"]
    assert (root / "sub").children()["deep"] is None
    assert (root / "sub").children()["[x]*.npy"] == (root / kept[1]).info()
    assert [(root / name).read_bytes() for name in kept] == [*(name.encode() for name in kept[:3]), b""]
    assert ((root / "sub").is_dir(), (root / "su").is_dir(), (root / kept[0]).is_dir()) == (
        True,
        False,
        False,
    )


def test_reading_at_any_offset(root):
    data = bytes(range(256)) * 4
    (file := root / "a").write_bytes(data)
    with pickle.loads(pickle.dumps(file)).open() as reader:
        assert reader.size == 1024
        for offset, size in [(0, 1024), (5, 0), (1000, 100), (1024, 1), (2000, 5), (17, 300)]:
            assert reader.read_at(offset, size) == data[offset : offset + size]
        buffer = bytearray(30)
        assert reader.read_into(1000, memoryview(buffer)) == 24
        assert buffer[:24] == data[1000:]
    with file.stream() as stream:
        assert (stream.read(3), stream.read()) == (data[:3], data[3:])


def test_moving_replaces_the_target_and_changes_its_stamp(root):
    (old := root / "train/a").write_bytes(b"old")
    before = old.info()
    # SFTP tells the time in whole seconds, so there only another size is sure to show.
    data = b"newer" if str(root).startswith("sftp") else b"new"
    (new := root / "staged/[b]").write_bytes(data)
    new.move_to(old)
    assert (old.read_bytes(), new.info()) == (data, None)
    assert old.info().stamp != before.stamp


def test_removing_a_folder_spares_its_namesakes(root):
    for name in ("[ab]/x", "[ab]/deep/y", "[ab]c/x", "a/x"):
        (root / name).write_bytes(b"1")
    (root / "[ab]").remove_tree()
    (root / "a").remove_if_empty()
    assert sorted(dict(root.walk())) == ["[ab]c/x", "a/x"]
