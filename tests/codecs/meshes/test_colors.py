"""The colours that each format gives to points of its surface."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from shardwright.codecs.meshes import ReadOptions, read_mesh
from shardwright.codecs.meshes.side_files import MISSING_SIDE_FILE
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import draw_points
from tests.support import meshes
from tests.support.meshes import POSITIONS, Glb, png, with_texture

IMAGE = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
# The pyramid's x and y serve as texture coordinates, so a point's own position says where it looks.
UVS = np.float32(POSITIONS)[:, :2]
WRAPS = {10497: "grid-wrap", 33071: "nearest", 33648: "reflect"}
RED, BLUE, GREY = [255, 0, 0], [0, 0, 255], [102] * 3


def colored(data, extension, **side_files):
    def open_file(path):
        name = path.replace("/", "_").replace(".", "_").replace(" ", "_")
        if name not in side_files:
            raise MISSING_SIDE_FILE.error(path)
        return side_files[name]

    return read_mesh(bytes(data), extension, ReadOptions(attributes=("colors",), open_file=open_file))


def points_and_colors(mesh):
    drawn = draw_points(mesh.vertices, mesh.faces, 500, SampleRng(0, "", ""))
    return drawn.points.astype(float), mesh.paint.colors(drawn.faces, drawn.weights)


def face_colors(mesh):
    return mesh.paint.colors(np.arange(len(mesh.faces)), np.full(mesh.faces.shape, 1 / 3)).tolist()


def looked_up(image, u, v, mode="grid-wrap", order=1):
    """By SciPy, with v downwards."""
    at = [v * image.shape[0] - 0.5, u * image.shape[1] - 0.5]
    return np.stack([map_coordinates(plane, at, float, order, mode) for plane in image.transpose(2, 0, 1)], 1)


def linear(srgb):
    return np.where(srgb <= 10.31475, srgb / 255 / 12.92, ((srgb / 255 + 0.055) / 1.055) ** 2.4)


def srgb(light):
    return 255 * np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def assert_rounded(colors, exact):
    assert np.abs(colors - exact).max() < 0.51


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize(("magnify", "order"), [(9729, 1), (9728, 0)])
def test_gltf_multiplies_factor_texture_and_vertex_colors_in_linear_light(wrap, magnify, order):
    sampler = {"wrapS": wrap, "wrapT": wrap, "magFilter": magnify}
    with_texture(glb := Glb(), png(IMAGE), 2 * UVS - 1.5, sampler, factor=(1, 0.5, 0.1, 1))
    glb.primitive["attributes"]["COLOR_0"] = glb.accessor(np.float32(POSITIONS) / 3)
    points, colors = points_and_colors(colored(glb, "glb"))
    texels = looked_up(linear(IMAGE), *(2 * points[:, :2] - 1.5).T, WRAPS[wrap], order)
    assert_rounded(colors, srgb(texels * [1, 0.5, 0.1] * points / 3))


def test_gltf_texture_transform_and_second_uv_set():
    moved = {"KHR_texture_transform": {"offset": [0.25, 0.5], "rotation": np.pi / 2, "scale": [2, 3]}}
    with_texture(glb := Glb(), png(IMAGE), UVS, texCoord=1, extensions=moved)
    glb.primitive["attributes"]["TEXCOORD_0"] = glb.accessor(np.zeros((5, 2), np.float32))
    points, colors = points_and_colors(colored(glb, "glb"))
    u, v = 0.25 + 3 * points[:, 1], 0.5 - 2 * points[:, 0]
    assert_rounded(colors, srgb(looked_up(linear(IMAGE), u, v)))


def test_colors_stay_on_their_corners_in_a_mirrored_copy():
    with_texture(glb := Glb(), png(IMAGE), UVS)
    glb.root["nodes"] = [{"mesh": 0, "children": [1]}, {"mesh": 0, "scale": [-1, 1, 1]}]
    mesh = colored(glb, "glb")
    points, colors = points_and_colors(mesh)
    assert_rounded(colors, srgb(looked_up(linear(IMAGE), *np.abs(points[:, :2]).T)))
    plain = read_mesh(bytes(glb), "glb")
    assert (plain.faces.tolist(), plain.paint, plain.left_out) == (mesh.faces.tolist(), None, ("colors",))


@pytest.mark.parametrize(
    "image", [{"uri": "gone.png"}, {"uri": "https://example.invalid/a.png"}, {"bufferView": 0}]
)
def test_a_texture_that_cannot_be_read_is_a_warning_and_the_material_color(image):
    with_texture(glb := Glb(), png(IMAGE), UVS, factor=(0.5, 0, 1, 1))
    glb.root["images"] = [image]
    mesh = colored(glb, "glb")
    assert face_colors(mesh) == [[188, 0, 255]] * 6
    assert [finding.code for finding in mesh.findings] == ["missing-texture"]


@pytest.mark.parametrize(
    ("image", "color"),
    [(png([[7]]), [7] * 3), (png([[0x8000]], np.uint16), [128] * 3), (png([[[1, 2, 3, 0]]]), [1, 2, 3])],
    ids=["grey", "16 bits", "alpha"],
)
def test_kinds_of_image(image, color):
    with_texture(glb := Glb(), image, UVS)
    assert face_colors(colored(glb, "glb")) == [color] * 6


def test_a_failing_disk_is_not_a_missing_texture():
    def failing(path):
        raise PermissionError(path)

    with pytest.raises(PermissionError):
        read_mesh(b"mtllib a.mtl\n" + meshes.obj(), "obj", ReadOptions(attributes="all", open_file=failing))


def textured_obj(library):
    text = f"mtllib {library}\nusemtl my paint\n" + "".join(f"vt {u} {v}\n" for u, v in UVS[::-1])
    faces = ("f " + " ".join(f"{i + 1}/{-1 - i}" for i in face) + "\n" for face in meshes.POLYGONS)
    return meshes.obj(polygons=[]) + (text + "".join(faces)).encode()


@pytest.mark.parametrize(
    ("options", "scale", "offset", "mode"),
    [("", 1, 0, "grid-wrap"), ("-s 2 2 1 -o -1 -1 -clamp on -bm 1 ", 2, -1, "nearest")],
)
def test_obj_texture_beside_its_library(options, scale, offset, mode):
    library = f"newmtl my paint\r\n\tKd 1 0.5 1\r\n\tmap_Kd {options}maps\\a b.png\r\n".encode()
    mesh = colored(textured_obj("lib/a.mtl"), "obj", lib_a_mtl=library, lib_maps_a_b_png=png(IMAGE))
    points, colors = points_and_colors(mesh)
    u, v = scale * points[:, :2].T + offset
    assert_rounded(colors, looked_up(IMAGE, u, 1 - v, mode) * [1, 0.5, 1])
    assert (len(mesh.vertices), mesh.findings) == (5, ())


def test_obj_materials_by_face_and_grey_without_one():
    faces = b"f 1 2 5\nusemtl red\nf 1 2\nf 1 4 3 2\nusemtl blue\nf 2 3 5\nusemtl other\nf 3 4 5\n"
    library = b"newmtl blue\nKd 0 0 1\nmap_Kd gone.png\nnewmtl red\nKd 1 0 0\n"
    mesh = colored(b"mtllib a.mtl\n" + meshes.obj(polygons=[]) + faces, "obj", a_mtl=library)
    assert face_colors(mesh) == [GREY, RED, RED, BLUE, GREY]
    causes = [finding.cause for finding in mesh.findings if finding.code == "missing-texture"]
    assert [("gone.png" in cause, "'other'" in cause) for cause in causes] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("extension", "text"),
    [
        ("obj", "v 0 0 0 1 0 0\nv 1 0 0 0 0 1\nv 0 1 0 1 0 0\nf 1 2 3\n"),
        ("off", "COFF\n3 1 0\n0 0 0 255 0 0 255\n1 0 0 0 0 255 255\n0 1 0 255 0 0 255\n3 0 1 2\n"),
        ("off", "CNOFF\n3 1 0\n0 0 0 0 0 1 1 0 0\n1 0 0 0 0 1 0 0 1\n0 1 0 0 0 1 1 0 0\n3 0 1 2\n"),
    ],
)
def test_vertex_colors(extension, text):
    assert colored(text.encode(), extension).attributes["colors"].tolist() == [RED, BLUE, RED]
    assert read_mesh(text.encode(), extension).left_out == ("colors",)


@pytest.mark.parametrize(
    ("stated", "color"),
    [
        ("1 1 0 255", [1, 1, 0]),
        ("1 1 0 1", [255, 255, 0]),
        ("1 1 0", [255, 255, 0]),
        (".2 1 0 255", [51, 255, 0]),
    ],
)
def test_a_fourth_channel_tells_dark_bytes_from_fractions(stated, color):
    corners = ["0 0 0", "1 0 0", "0 1 0"]
    off = "COFF\n3 1 0\n" + "".join(f"{corner} {stated}\n" for corner in corners) + "3 0 1 2\n"
    obj = "".join(f"v {corner} {stated}\n" for corner in corners) + "f 1 2 3\n"
    for text, extension in (off, "off"), (obj, "obj"):
        assert colored(text.encode(), extension).attributes["colors"].tolist() == [color] * 3
    by_face = "\n".join(["OFF", "3 1 0", *corners, f"3 0 1 2 {stated}\n"])
    assert face_colors(colored(by_face.encode(), "off")) == [color]


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
@pytest.mark.parametrize(("type_", "color"), [("uchar", [1, 1, 0]), ("float", [255, 255, 0])])
def test_ply_face_colors_have_their_declared_type(encoding, type_, color):
    properties = ["list uchar int vertex_indices", *(f"{type_} {name}" for name in ("red", "green", "blue"))]
    vertex = ["float x", "float y", "float z"], POSITIONS
    data = meshes.ply(encoding, vertex=vertex, face=(properties, [[[0, 1, 2], 1, 1, 0]]))
    assert face_colors(colored(data, "ply")) == [color]


def test_obj_vertices_without_colors_show_their_material():
    blue, bare = "v 0 0 0 0 0 1\nv 1 0 0 0 0 1\nv 0 1 0 0 0 1\n", "v 5 0 0\nv 6 0 0\nv 5 1 0\n"
    text = f"mtllib m.mtl\n{blue}{bare}f 4 6 5\nusemtl red\nf 1 2 3\nf 4 5 6\nf 1 5 6\n"
    mesh = colored(text.encode(), "obj", m_mtl=b"newmtl red\nKd 1 0 0\n")
    assert face_colors(mesh) == [GREY, BLUE, RED, [170, 0, 85]]


def test_face_colors_of_off():
    text = meshes.off().replace(b"4 0 3 2 1", b"4 0 3\n2 1 1.0 0 0 1").replace(b"3 0 1 4", b"3 0 1 4 0 0 1.0")
    assert face_colors(colored(text, "off")) == [RED, RED, BLUE, GREY, GREY, GREY]


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_face_colors_and_textures_of_ply(encoding):
    vertex, indices = (["float x", "float y", "float z"], POSITIONS), "list uchar int vertex_indices"
    rows = [[face, *(RED if len(face) == 4 else BLUE)] for face in meshes.POLYGONS]
    data = meshes.ply(
        encoding, vertex=vertex, face=([indices, "uchar red", "uchar green", "uchar blue"], rows)
    )
    assert face_colors(colored(data, "ply")) == [RED] * 2 + [BLUE] * 4

    rows = [[face, UVS[face].ravel().tolist()] for face in meshes.POLYGONS]
    data = meshes.ply(encoding, vertex=vertex, face=([indices, "list uchar float texcoord"], rows))
    data = data.replace(b"comment no end_header here", b"comment TextureFile a.png")
    points, colors = points_and_colors(colored(data, "ply", a_png=png(IMAGE)))
    assert_rounded(colors, looked_up(IMAGE, points[:, 0], 1 - points[:, 1]))
