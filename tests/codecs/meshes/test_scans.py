"""PCD, PTS, LAS and LAZ, raw sweeps, splats, and gzip around any format."""

import gzip
import struct
from importlib.util import find_spec

import numpy as np
import pytest

from shardwright.codecs.meshes import ReadOptions, gzipped, read_mesh
from shardwright.model.findings import DataError
from tests.support import clouds, meshes
from tests.support.meshes import refusal

ALL = ReadOptions(attributes="all")
RNG = np.random.default_rng(0)
POINTS = RNG.integers(-4000, 4000, (200, 3)) / 8
XYZ = dict(zip("xyz", np.float32(POINTS).T, strict=True))
COLORS = RNG.integers(0, 256, (200, 3), np.uint8)
LABELS = np.arange(200, dtype=np.uint8) // 20
ON_THE_MAP = np.array([512_300, 5_403_100, 300])

encodings = pytest.mark.parametrize("encoding", clouds.PCD_ENCODINGS)
needs_lazrs = pytest.mark.skipif(not find_spec("lazrs"), reason="lazrs has no wheel for this Python")
las_and_laz = pytest.mark.parametrize("compressed", [False, pytest.param(True, marks=needs_lazrs)])


def lists(arrays):
    return {name: array.tolist() for name, array in arrays.items()}


@encodings
@pytest.mark.parametrize("color_type", ["f4", "u4"])
def test_pcd_with_its_fields(encoding, color_type):
    rgb = (COLORS.astype("u4") @ np.uint32([1 << 16, 1 << 8, 1])).view(color_type)
    histogram = RNG.integers(-9, 9, (200, 5), np.int16)
    padding = {} if encoding == "binary_compressed" else {"_": np.zeros((200, 4), "u1")}
    mesh = read_mesh(
        clouds.pcd(encoding, label=LABELS, **XYZ, **padding, rgb=rgb, hist=histogram), "pcd", ALL
    )
    assert (mesh.vertices.tolist(), mesh.origin) == (POINTS.tolist(), None)
    assert lists(mesh.attributes) == lists({"colors": COLORS, "label": LABELS, "hist": histogram})


@encodings
def test_pcd_of_a_depth_camera(encoding):
    data = clouds.pcd(encoding, **XYZ | {"z": np.where(LABELS == 3, np.nan, XYZ["z"])}, label=LABELS)
    assert "--drop-invalid-points" in refusal(data, "pcd").remedy
    mesh = read_mesh(data, "pcd", ReadOptions("all", drop_invalid=True))
    assert mesh.vertices.tolist() == POINTS[LABELS != 3].tolist()
    assert mesh.attributes["label"].tolist() == LABELS[LABELS != 3].tolist()


@encodings
@pytest.mark.parametrize("count", [b"199", b"201", b"99999999999"])
def test_pcd_with_a_wrong_count(encoding, count):
    data = clouds.pcd(encoding, **XYZ).replace(b"H 200", b"H " + count).replace(b"S 200", b"S " + count)
    assert refusal(data, "pcd").code == "damaged-mesh"


@pytest.mark.parametrize("encoding", clouds.PCD_ENCODINGS[1:])
def test_a_cut_pcd_is_never_a_smaller_cloud(encoding):
    data = clouds.pcd(encoding, **{axis: column[:9] for axis, column in XYZ.items()})
    for size in range(len(data)):
        refusal(data[:size], "pcd")


def test_pts_of_several_scans():
    rows = np.column_stack([POINTS, -LABELS.astype(int), COLORS])
    data = b"150\r\n" + clouds.table(rows[:150]) + b"50\n" + clouds.table(rows[150:])
    mesh = read_mesh(data, "pts", ALL)
    assert mesh.vertices.tolist() == POINTS.tolist()
    assert lists(mesh.attributes) == lists({"intensity": rows[:, 3], "colors": COLORS})
    assert "scan 2 states 51 points" in refusal(data.replace(b"\n50\n", b"\n51\n"), "pts").cause
    assert "states 150 points" in refusal(b"150\n" + clouds.table(rows), "pts").cause
    assert read_mesh(clouds.table(POINTS), "pts").vertices.tolist() == POINTS.tolist()


@pytest.mark.parametrize("space", [b"\x0c", b"\x0b", b"\r"])
def test_pts_with_odd_space_before_its_count(space):
    assert read_mesh(space + b"2\n1 2 3\n4 5 6\n", "pts").vertices.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_an_extension_may_name_the_columns():
    assert lists(read_mesh(b"1 2 3 1 0 0\n", "xyzrgb", ALL).attributes) == {"colors": [[255, 0, 0]]}
    assert lists(read_mesh(b"1 2 3 1 0 0\n", "xyzn", ALL).attributes) == {"normals": [[1, 0, 0]]}


@las_and_laz
@pytest.mark.parametrize("point_format", [2, 7])
def test_las_with_its_dimensions(compressed, point_format):
    rgb = dict(zip(["red", "green", "blue"], COLORS.T.astype("u2") * 257, strict=True))
    height = np.float32(POINTS[:, 2])
    data = clouds.las(
        POINTS, compressed=compressed, point_format=point_format, classification=LABELS, height=height, **rgb
    )
    mesh = read_mesh(data, "las", ReadOptions(("colors", "classification", "height")))
    assert (mesh.vertices.tolist(), mesh.origin) == (POINTS.tolist(), None)
    assert lists(mesh.attributes) == lists({"colors": COLORS, "classification": LABELS, "height": height})
    assert "intensity" in mesh.left_out


@las_and_laz
@pytest.mark.parametrize("count", [0, 199, 201, 60_000, 2**40])
def test_las_with_a_wrong_count(compressed, count):
    data = bytearray(clouds.las(POINTS, compressed=compressed))
    struct.pack_into("<Q", data, 247, count)
    assert refusal(bytes(data), "las").code == "damaged-mesh"


@las_and_laz
def test_a_cut_las_is_never_a_smaller_cloud(compressed):
    data = clouds.las(POINTS, compressed=compressed)
    for size in range(1, len(data) - 8, 97):
        assert refusal(data[:size], "las").code == "damaged-mesh"


@needs_lazrs
def test_a_laz_layer_that_claims_gigabytes():
    data = bytearray(clouds.las(POINTS, compressed=True))
    data[struct.unpack_from("<I", data, 96)[0] + 8 + 36 + 7] = 0xA3
    assert "chunk" in refusal(bytes(data), "laz").cause


@needs_lazrs
def test_a_laz_header_with_another_point_format_of_the_same_size():
    data = bytearray(clouds.las(POINTS, compressed=True))
    data[104] = 0x80 | 3
    assert "not of the format" in refusal(bytes(data), "laz").cause


@needs_lazrs
@pytest.mark.parametrize("point_format", range(11))
def test_laz_of_every_point_format_with_extra_bytes(point_format):
    data = clouds.las(POINTS, compressed=True, point_format=point_format, height=np.float32(POINTS[:, 2]))
    assert np.allclose(read_mesh(data, "laz").vertices, POINTS, atol=0.001)


@pytest.mark.parametrize("extension", ["las", "pcd", "pts"])
def test_far_off_scans_are_measured_from_an_origin(extension):
    far = POINTS + ON_THE_MAP
    writers = {
        "las": clouds.las,
        "pcd": lambda rows: clouds.pcd("binary", x=rows[:, 0], y=rows[:, 1], z=rows[:, 2]),
        "pts": clouds.table,
    }
    mesh = read_mesh(writers[extension](far), extension)
    assert np.array_equal(mesh.vertices.astype(float) + mesh.origin, far)
    # A room in millimetres has large numbers too, and no detail to gain.
    assert read_mesh(writers[extension](abs(POINTS) * 40), extension).origin is None


@pytest.mark.parametrize("width", [4, 5])
def test_raw_sweeps_are_told_apart_at_a_size_that_fits_both(width):
    rows = np.column_stack([POINTS, COLORS[:, 0], LABELS])[:, :width]
    mesh = read_mesh(np.float32(rows).tobytes(), "bin", ALL)
    assert mesh.vertices.tolist() == POINTS.tolist()
    assert list(lists(mesh.attributes).values()) == rows.T[3:].tolist()
    assert [finding.code for finding in mesh.findings] == ["columns-guessed"]


@pytest.mark.parametrize(
    "array",
    [np.float32(POINTS), np.float32(np.c_[abs(POINTS) / 100, COLORS]), POINTS, np.arange(600, dtype="u4")],
    ids=["three columns", "six positive columns", "doubles", "integers"],
)
def test_other_binary_files_are_no_sweeps(array):
    assert refusal(array.tobytes(), "bin").code == "unsupported-mesh"


def test_splats_have_their_numbered_columns_joined():
    mesh = read_mesh(clouds.splats(POINTS, [1, 1, 1]), "ply", ALL)
    first = {name: array[0].tolist() for name, array in mesh.attributes.items()}
    assert first == {
        "opacity": 3,
        "f_dc": [4, 5, 6],
        "f_rest": list(range(7, 16)),
        "scale": [0, 0, 0],
        "rot": [19, 20, 21, 22],
    }
    assert mesh.log_lengths == ("scale",)


def test_gzip_around_any_format():
    packed = gzip.compress(meshes.obj()[:20]) + gzip.compress(meshes.obj()[20:])
    assert read_mesh(packed, "OBJ.gz").faces.tolist() == meshes.TRIANGLES
    for damaged in (packed[:-1], packed[:-8] + bytes(8), meshes.obj()):
        assert "gzip" in refusal(damaged, "obj.gz").cause


def test_gzip_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(gzipped, "ALWAYS_ALLOWED", 1000)
    with pytest.raises(DataError, match="inflate to over"):
        read_mesh(gzip.compress(b"1 2 3\n" * 100_000), "xyz.gz")


@pytest.mark.parametrize("names", ["NormalX NormalY NormalZ", "nx ny nz", "normal_x normal_y normal_z"])
def test_normals_are_found_under_each_of_their_names(names):
    normals = np.float32(COLORS / 256)
    columns = dict(zip(names.split(), normals.T, strict=True))
    files = {
        "las": clouds.las(POINTS, compressed=False, **columns),
        "pcd": clouds.pcd("binary", **XYZ, **columns),
        "xyz": f"x y z {names}\n".encode() + clouds.table(np.hstack([POINTS, normals])),
    }
    for extension, data in files.items():
        assert np.allclose(read_mesh(data, extension).normals, normals, atol=1e-6)


def test_only_the_basic_formats_stay_far_from_0():
    shift, glb = ON_THE_MAP + 0.123, meshes.Glb()
    glb.root["nodes"][0]["translation"] = shift.tolist()
    exact = np.add(meshes.POSITIONS, shift)
    xyz = "".join("{} {} {}\n".format(*row) for row in exact.tolist()).encode()
    obj = b"".join(b"v " + line for line in xyz.splitlines(keepends=True)) + b"f 1 2 3\n"
    basic = {"glb": bytes(glb), "xyz": xyz, "obj": obj}
    further = {"gltf": bytes(glb)} | {f"{name}.gz": gzip.compress(data) for name, data in basic.items()}
    for extension, data in basic.items():
        mesh = read_mesh(data, extension)
        assert (mesh.vertices.tolist(), mesh.origin) == (np.float32(exact).tolist(), None)
    for extension, data in further.items():
        mesh = read_mesh(data, extension)
        assert np.abs(mesh.vertices.astype("f8") + mesh.origin - exact).max() < 1e-6
