"""Whole numbers in text that float64 cannot hold are exact, or else come with a warning."""

import numpy as np
import pytest

from shardwright.codecs.meshes import ReadOptions, lines, read_mesh
from tests.support import clouds, codes

ALL = ReadOptions(attributes="all")
VALUES = {
    "uint64": [7, 2**53 + 1, 1700000000123456789, 2**64 - 1],
    "int64": [-(2**63), 7, -(2**53) - 1, 2**63 - 1],
}
XYZ = dict.fromkeys("xyz", np.float32(range(4)))


def ply(type_, values, row="1 2 3 {}\n", before=""):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    header = (
        f"ply\nformat ascii 1.0\nelement vertex {len(values)}\n{axes}{before}property {type_} t\nend_header\n"
    )
    return (header + "".join(map(row.format, values))).encode()


@pytest.mark.parametrize("type_", VALUES)
def test_pcd(type_):
    times = np.array(VALUES[type_], type_)
    pairs = np.stack([times, times[::-1]], axis=1)
    mesh = read_mesh(clouds.pcd("ascii", pair=pairs, **XYZ, t=times), "pcd", ALL)
    assert (mesh.attributes["t"].tolist(), mesh.findings) == (VALUES[type_], ())
    assert mesh.attributes["pair"].tolist() == pairs.tolist()


@pytest.mark.parametrize("type_", VALUES)
@pytest.mark.parametrize("block_size", [8, 1 << 20])
@pytest.mark.parametrize("row", ["1 2 3 {}\n", "1 2 3 {} 9\r\n", "1 2\n3 {} ", "1 2 3 {}# comment\n"])
def test_ply(type_, row, block_size, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_SIZE", block_size)
    times = read_mesh(ply(type_, VALUES[type_], row), "ply", ALL).attributes["t"]
    assert (times.dtype, times.tolist()) == (type_, VALUES[type_])


def test_ply_after_a_list():
    data = ply("int64", [f"0 {2**60 + 1}", f"1\n5 {2**60 + 3}"], before="property list uchar int near\n")
    assert read_mesh(data, "ply", ALL).attributes["t"].tolist() == [2**60 + 1, 2**60 + 3]


@pytest.mark.parametrize("block_size", [8, 1 << 20])
@pytest.mark.parametrize(
    ("extension", "data"),
    [
        ("xyz", b"x y z t\n1 2 3 1700000000123456789\n"),
        ("xyz", b"1 2 3 1700000000123456789\n"),
        ("ply", ply("uint", [2**60 + 1])),
        ("ply", ply("uint64", [2**60 + 1, -1])),
        ("ply", ply("int64", ["1.7000000001234567e18"])),
        ("pcd", clouds.pcd("ascii", **XYZ, t=np.uint64(VALUES["uint64"])).replace(b" 7\n", b" nan\n")),
    ],
)
def test_rounding_is_reported_where_the_column_is_stored(extension, data, block_size, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_SIZE", block_size)
    assert "integers-rounded" in codes(read_mesh(data, extension, ALL).findings)
    assert not read_mesh(data, extension).findings
