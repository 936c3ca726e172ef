import errno
import os

import pytest

from shardwright.storage import BROKEN, locate


def test_a_file_appears_only_on_commit(tmp_path):
    target, scratch = locate(tmp_path / "train/a.tar"), locate(tmp_path / "scratch")
    with target.create(scratch) as sink:
        sink.write([b"ab", b"", memoryview(b"c")])
        assert not (tmp_path / "train").exists()
        sink.commit()
    with target.create(scratch) as sink:
        sink.write([b"never committed"])
    assert target.read_bytes() == b"abc"
    assert scratch.children() == {}


def test_short_writes_and_very_many_buffers_lose_nothing(tmp_path, monkeypatch):
    writev = os.writev
    monkeypatch.setattr(os, "writev", lambda file, buffers: writev(file, [b"".join(buffers)[:7]]))
    parts = [str(number).encode() for number in range(1500)]
    with locate(tmp_path / "a").create() as sink:
        sink.write(parts)
        sink.commit()
    assert (tmp_path / "a").read_bytes() == b"".join(parts)


def test_publishing_reaches_a_folder_on_another_disk(tmp_path, monkeypatch):
    replace = os.replace

    def within_a_folder(path, target):
        if os.path.dirname(path) != os.path.dirname(target):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(path, target)

    monkeypatch.setattr(os, "replace", within_a_folder)
    locate(tmp_path / "far/a").write_bytes(b"abc", locate(tmp_path / "near"))
    assert [(file.name, file.read_bytes()) for file in tmp_path.glob("*/*")] == [("a", b"abc")]


def test_walking_follows_links_once_and_skips_litter(tmp_path):
    for name in ("top/real/a", "top/real/._a", "top/.git/b", "top/__MACOSX/c", "elsewhere/d"):
        locate(tmp_path / name).write_bytes(b"x")
    for name, target in {"alias": "real", "loop": ".", "far": "../elsewhere", "dangling": "nowhere"}.items():
        (tmp_path / "top" / name).symlink_to(target)
    assert sorted(name for name, _ in locate(tmp_path / "top").walk()) == ["dangling", "far/d", "real/a"]
    assert locate(tmp_path / "top").children()["dangling"] == BROKEN


def test_a_location_is_shown_as_typed_and_stays_put(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = locate("data/") / "a"
    monkeypatch.chdir("/")
    file.write_bytes(b"abc")
    assert (str(file), str(file.parent)) == ("data/a", "data")
    assert (tmp_path / "data/a").read_bytes() == b"abc"


@pytest.mark.parametrize(("offset", "data"), [(0, b"abcd"), (4, b"ef"), (9, b"")])
def test_reads_are_short_only_at_the_end(tmp_path, offset, data):
    (tmp_path / "a").write_bytes(b"abcdef")
    with locate(tmp_path / "a").open() as reader:
        buffer = bytearray(4)
        assert buffer[: reader.read_into(offset, memoryview(buffer))] == reader.read_at(offset, 4) == data
