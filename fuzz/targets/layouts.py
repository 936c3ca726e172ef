"""The members of archives, dicts saved with NumPy, and the side files of a layout."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fuzz.target import Target
from shardwright.codecs.meshes import ReadOptions
from shardwright.sources.archives.members import read_index, read_member
from shardwright.sources.base import Entry
from shardwright.sources.census import kind_of_text
from shardwright.sources.layout.reader import LayoutAddress, LayoutReader
from shardwright.storage import locate, stays_inside

_POINTS = np.eye(3, dtype=np.float32)


def archive(name: str, data: bytes, folder: Path) -> None:
    (folder / name).write_bytes(data)
    file = locate(folder / name)
    with file.open() as reader:
        for path, member in read_index(file, file)[0].items():
            assert stays_inside(path)
            assert len(read_member(reader, member, file)) == member.size


def sample(member: str, name: str, data: bytes, folder: Path) -> None:
    np.save(folder / "points.npy", _POINTS)
    (folder / name).write_bytes(data)
    kind_of_text(data)
    address = LayoutAddress(b'{"id": "a"}', tuple(({"pcd": "points.npy"} | {member: name}).items()))
    read = LayoutReader(locate(folder), ReadOptions("all")).read(Entry("a", "", address))
    assert not read.row_mismatches()


def _zips() -> Iterator[bytes]:
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as file:
            file.writestr(zipfile.ZipInfo("a/é.xyz"), "0 0 0\n" * 9, method)
        yield buffer.getvalue()


def _tars() -> Iterator[bytes]:
    link = tarfile.TarInfo("a/b.xyz")
    link.type, link.linkname = tarfile.SYMTYPE, "c.xyz"
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as file:
        file.addfile(tarfile.TarInfo("a/c.xyz"))
        file.addfile(link)
    yield buffer.getvalue()[:2048]


def _dicts() -> Iterator[bytes]:
    shape = {"xyz": _POINTS, "rgb": _POINTS, "text": ["a"], "text_feat": [{"first": np.ones((1, 5))}]}
    np.save(buffer := io.BytesIO(), np.array(shape))
    yield buffer.getvalue()


TARGETS = [
    Target("zip-members", partial(archive, "a.zip"), _zips),
    Target("tar-members", partial(archive, "a.tar"), _tars),
    Target("saved-dict", partial(sample, "pcd", "a.npy"), _dicts),
    Target("label-file", partial(sample, "segment", "a.seg"), lambda: [b"1\n0\n2\n", bytes(12)]),
]
