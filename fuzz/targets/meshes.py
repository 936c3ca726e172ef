"""Mesh files, and the compiled kernels on any arrays."""

import io
import json
import struct
from contextlib import suppress
from functools import partial

import numpy as np
from PIL import Image

from fuzz.target import Target
from shardwright.codecs.meshes import ReadOptions, read_mesh
from shardwright.codecs.png import decode_plain_png
from shardwright.geometry.boxes import overlap_from_above, points_in_boxes
from shardwright.geometry.describe import describe
from shardwright.geometry.points import farthest_rows
from shardwright.geometry.polygons import triangulate
from shardwright.geometry.proximity import far_points
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import draw_points
from shardwright.geometry.weld import weld
from shardwright.model.findings import DataError
from tests.support import meshes

# A byte picks a coordinate, so that equal, collinear and extreme positions are common.
COORDINATES = np.float32([*range(-4, 8), 1e-45, 1e-20, 3e38, -3e38])
MOST_VERTICES = 64


IMAGE = meshes.png([[[255, 0, 0], [0, 0, 255]]])
MATERIALS = b"newmtl a\nKd 1 0.5 0\nmap_Kd -o 0.5 0 -s 2 2 -clamp on a.png\nnewmtl b\nKd 0.5\n"
TEXTURED_OBJ = (
    b"mtllib a.mtl\n"
    + meshes.obj(polygons=[])
    + (b"vt 0 1\nvt 1 0\nusemtl a\nf 1/1 2/2 3/-1 4/1\nusemtl b\nf 1 2 5\n")
)


def mesh_file(extension, data, _, materials=MATERIALS):
    def side_file(path):
        return materials if path.endswith(".mtl") else IMAGE

    mesh = read_mesh(data, extension, ReadOptions(attributes="all", open_file=side_file))
    vertices, faces = mesh[:2]
    if mesh.paint:
        by_face = mesh.paint.face_materials, mesh.paint.uvs, mesh.paint.corner_colors
        assert all(array is None or len(array) == len(faces) for array in by_face)
        mesh.paint.colors(np.arange(len(faces)), np.full(faces.shape, 1 / 3))
    assert np.isfinite(vertices).all()
    assert ((faces >= 0) & (faces < len(vertices))).all()
    describe(vertices, faces, None)


def material_library(data, folder):
    mesh_file("obj", TEXTURED_OBJ, folder, data)


def png_rows(data, _):
    """A width, then filtered rows. They are compressed here, or hardly any change would get past zlib."""
    width, channels = 1 + sum(data[:1]) % 8, 3 + sum(data[1:2]) % 2
    file = meshes.filtered_png(data[2:], width, channels)
    if (pixels := decode_plain_png(file)) is not None:
        assert np.array_equal(pixels, Image.open(io.BytesIO(file)))


def rich_glbs():
    """With a skin, morph targets and colours; with Draco; and with meshopt."""
    posed, draco, packed = meshes.Glb(), meshes.Glb(), meshes.Glb()
    meshes.with_skin(posed, [{"scale": [1, 2, 3]}], [np.eye(4)], np.float32([[1, 0, 0, 0]] * 5))
    moved = {"KHR_texture_transform": {"offset": [0, 1], "rotation": 1, "scale": [2, 2]}}
    meshes.with_texture(posed, IMAGE, np.eye(5, 2), {"wrapS": 33648}, extensions=moved)
    posed.primitive["attributes"]["COLOR_0"] = 0
    posed.primitive["targets"], posed.root["meshes"][0]["weights"] = [{"POSITION": 0}], [0.5]
    meshes.with_draco(draco)
    meshes.with_meshopt(packed)
    return posed, draco, packed


POSED = rich_glbs()[0]


def glb_document(text, folder):
    """Only the JSON varies, so that its changes are not all stopped by the lengths before it."""
    binary, text = POSED.binary, text + b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    )
    mesh_file("glb", struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks, folder)


def glb_documents():
    plain, placed = meshes.Glb(), meshes.Glb()
    placed.primitive["mode"] = 5
    placed.root["bufferViews"][0]["byteStride"] = 12
    placed.root["nodes"] = [
        {"children": [1], "rotation": [0, 0, 0, 1], "scale": [1, -1, 2], "translation": [0, 1, 0]},
        {"mesh": 0, "matrix": np.eye(4, dtype=int).ravel().tolist()},
    ]
    return [json.dumps(one.root).encode() for one in (plain, placed, POSED)]


def kernels(data, _):
    """A count of vertices, their coordinates, then corners."""
    count = 1 + sum(data[:1]) % MOST_VERTICES
    values = np.frombuffer(data[1:].ljust(3 * count + 3, b"\0"), np.uint8)
    vertices = COORDINATES[values[: 3 * count] % len(COORDINATES)].reshape(-1, 3)
    corners = (values[3 * count :] % count).astype(np.int32)
    faces = corners[: len(corners) // 3 * 3].reshape(-1, 3)
    reach = float(abs(vertices[0, 0]))
    assert describe(vertices, faces, vertices)["faces"] == len(faces)
    kept, renumbered = weld(vertices, faces, reach)
    assert renumbered.max() < len(kept)
    assert len(set(farthest_rows(vertices, count + 2, 0).tolist())) <= count
    far_points(vertices, faces, vertices, reach)
    with suppress(DataError):
        drawn = draw_points(vertices, faces, 9, SampleRng(0, "", ""), normals=True, smooth=True)
        assert np.isfinite(drawn[:2]).all()
    polygon = corners[:200]
    assert len(triangulate(vertices, polygon, np.array([len(polygon)]))) == len(polygon) - 2
    boxes = np.resize(vertices, (1 + count // 3, 7))
    points_in_boxes(vertices, boxes)
    overlap_from_above(boxes, boxes)


def shapes():
    corners = bytes([4, 4, 4, 5, 4, 4, 4, 5, 4, 4, 4, 5])
    closed = bytes([3]) + corners + bytes([0, 2, 1, 0, 1, 3, 1, 2, 3, 2, 0, 3])
    return [closed, closed[:-3], closed + bytes([0, 1, 2, 1, 1, 2]), np.random.default_rng(0).bytes(600)]


FILES = {
    "obj": lambda: [
        meshes.obj(),
        TEXTURED_OBJ,
        # A concave face, so that its kernel is compiled before the clock starts.
        meshes.obj([[0, 0, 0], [4, 0, 0], [4, 4, 0], [2, 1, 0], [0, 4, 0]], [range(5)]),
        meshes.obj(polygons=[[0, 4, 1, 2, 3]]) + b"vn 0 0 1\nf -1//1 1/2/1 \\\n2\n",
    ],
    "off": lambda: [meshes.off(), meshes.off().replace(b"\n3 0 1 4", b"\n3\n0 1\n4 255 0 0")],
    "ply": lambda: map(meshes.ply, ["ascii", "binary_little_endian", "binary_big_endian"]),
    "stl": lambda: [meshes.text_stl(), meshes.binary_stl()],
    "glb": lambda: map(bytes, [meshes.Glb(), *rich_glbs()]),
    "xyz": lambda: [meshes.xyz(), b"x,y,z\n" + meshes.xyz().replace(b" ", b",")],
}
TARGETS = [
    *(Target(extension, partial(mesh_file, extension), seeds) for extension, seeds in FILES.items()),
    Target("glb-json", glb_document, glb_documents),
    Target(
        "png-rows", png_rows, lambda: [bytes([1, 0]) + b"".join(bytes([n]) + b"abcxyz" for n in range(5))]
    ),
    Target("mtl", material_library, lambda: [MATERIALS]),
    Target("kernels", kernels, shapes),
]
