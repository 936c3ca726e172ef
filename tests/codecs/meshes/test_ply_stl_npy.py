import io

import numpy as np
import pytest

from shardwright.codecs.meshes import read_mesh
from tests.support import meshes
from tests.support.meshes import POLYGONS, POSITIONS, TRIANGLES, ply, refusal

VERTICES = (["float x", "float y", "float z"], POSITIONS)
encodings = pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])


@encodings
@pytest.mark.parametrize("polygons", [POLYGONS, TRIANGLES, POLYGONS[::-1]])
def test_ply_with_any_types_order_and_extras(encoding, polygons):
    data = ply(
        encoding,
        camera=(["list int double view"], [[[1.5]], [[]], [[2, 3]]]),
        face=(
            ["char flag", "list ushort uint vertex_index", "list uchar float texcoord", "short part"],
            [[-1, face, [0.5] * 2 * len(face), 7] for face in polygons],
        ),
        nothing=(["int x"], []),
        vertex=(["uchar red", "short z", "double y", "float x"], [[9, z, y, x] for x, y, z in POSITIONS]),
        edge=(["int vertex1", "int vertex2"], [[0, 1]]),
    )
    vertices, faces, *_ = read_mesh(data, "ply")
    assert vertices.tolist() == POSITIONS
    assert sorted(faces.tolist()) == sorted(TRIANGLES)


@encodings
def test_ply_strips_keep_their_winding(encoding):
    strips = (["list int int vertex_indices"], [[[0, 1, 2, 3, 4, -1, 4, 3, 3, 1, 0]], [[2, 1, 0]]])
    faces = read_mesh(ply(encoding, vertex=VERTICES, tristrips=strips), "ply").faces
    assert faces.tolist() == [[0, 1, 2], [2, 1, 3], [2, 3, 4], [3, 1, 0], [2, 1, 0]]


@encodings
def test_ply_cloud_with_normals(encoding):
    names = ["x", "y", "z", "nx", "ny", "nz"]
    vertex = ([f"float {name}" for name in names], [[1, 2, 3, 0, 1, 0]])
    mesh = read_mesh(ply(encoding, vertex=vertex, face=(["list uchar int vertex_indices"], [])), "ply")
    assert (mesh.vertices.tolist(), mesh.faces.shape, mesh.normals.tolist()) == (
        [[1, 2, 3]],
        (0, 3),
        [[0, 1, 0]],
    )


@encodings
@pytest.mark.parametrize("count", [b"4", b"6", b"999999999999", b"-1"])
def test_ply_with_a_wrong_count(encoding, count):
    assert refusal(ply(encoding).replace(b"face 5", b"face " + count), "ply").code == "damaged-mesh"


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_binary_ply_whose_data_starts_with_a_line_feed(end):
    data = ply("binary_big_endian", vertex=(["uchar x", "uchar y", "uchar z"], [[10, 13, 32]]))
    assert read_mesh(data[:-3].replace(b"\n", end) + data[-3:], "ply").vertices.tolist() == [[10, 13, 32]]


def test_text_ply_rows_may_wrap_but_not_borrow_values():
    assert read_mesh(ply().replace(b"\n4 0 3", b"\n4\n0 3"), "ply").faces.tolist() == TRIANGLES
    assert refusal(ply().replace(b"2 0 0\n2 2 0", b"2 0\n0 2 2 0"), "ply").cause.startswith("line 12 ")


@pytest.mark.parametrize("header", [b"", b"solid made by a CAD program"])
def test_binary_stl_is_welded(header):
    vertices, faces, *_ = read_mesh(meshes.binary_stl(header), "stl")
    assert len(vertices) == 5
    assert np.array_equal(vertices[faces], np.float32(POSITIONS)[TRIANGLES])


def test_binary_stl_with_more_triangles_than_it_states():
    assert "states 6 triangles" in refusal(meshes.binary_stl() + bytes(50), "stl").cause


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_npy_clouds():
    table = np.array([[1, 2, 3, 0, 0, 1], [4, 5, 6, 1, 0, 0]], ">f8", order="F")
    mesh = read_mesh(saved(table), "npy")
    assert (mesh.vertices.tolist(), mesh.normals.tolist()) == (table[:, :3].tolist(), table[:, 3:].tolist())
    assert read_mesh(saved(table * 255), "npy").normals is None


@pytest.mark.parametrize("array", [np.zeros(9), np.zeros((3, 1024)), np.zeros((4, 2)), np.full((4, 3), "a")])
def test_npy_that_is_no_cloud(array):
    assert refusal(saved(array), "npy").code == "unsupported-mesh"


def test_binary_stl_welds_as_numpy_finds_equal_rows():
    corners = np.random.default_rng(0).choice(np.float32([-0.0, 0, 1, 2, 3, -1, 1e-45]), (900, 3))
    records = b"".join(bytes(12) + triangle.tobytes() + bytes(2) for triangle in corners.reshape(-1, 9))
    vertices, faces, *_ = read_mesh(bytes(80) + (300).to_bytes(4, "little") + records, "stl")
    firsts = np.sort(np.unique(corners + 0, axis=0, return_index=True)[1])
    assert vertices.tobytes() == corners[firsts].tobytes()
    assert np.array_equal(vertices[faces.ravel()], corners)
