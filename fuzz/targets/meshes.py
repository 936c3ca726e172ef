"""Mesh files, and the compiled kernels on any arrays."""

import json
import struct
from contextlib import suppress
from functools import partial

import numpy as np

from fuzz.target import Target
from shardwright.codecs.meshes import read_mesh
from shardwright.geometry.boxes import overlap_from_above, points_in_boxes
from shardwright.geometry.describe import describe
from shardwright.geometry.points import farthest_rows
from shardwright.geometry.polygons import triangulate
from shardwright.geometry.proximity import far_points
from shardwright.geometry.rng import SampleRng
from shardwright.geometry.surface import sample_surface
from shardwright.geometry.weld import weld
from shardwright.model.findings import DataError
from tests.support import meshes

# A byte picks a coordinate, so that equal, collinear and extreme positions are common.
COORDINATES = np.float32([*range(-4, 8), 1e-45, 1e-20, 3e38, -3e38])
MOST_VERTICES = 64


def mesh_file(extension, data, _):
    vertices, faces, *_ = read_mesh(data, extension)
    assert np.isfinite(vertices).all()
    assert ((faces >= 0) & (faces < len(vertices))).all()
    describe(vertices, faces, None)


def glb_document(text, folder):
    """Only the JSON varies, so that its changes are not all stopped by the lengths before it."""
    binary, text = meshes.Glb().binary, text + b" " * (-len(text) % 4)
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
    return [json.dumps(one.root).encode() for one in (plain, placed)]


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
        assert np.isfinite(sample_surface(vertices, faces, 9, SampleRng(0, "", ""), normals=True)[0]).all()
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
        meshes.obj(polygons=[[0, 4, 1, 2, 3]]) + b"vn 0 0 1\nf -1//1 1/2/1 \\\n2\n",
    ],
    "off": lambda: [meshes.off()],
    "ply": lambda: map(meshes.ply, ["ascii", "binary_little_endian", "binary_big_endian"]),
    "stl": lambda: [meshes.text_stl(), meshes.binary_stl()],
    "glb": lambda: [bytes(meshes.Glb())],
    "xyz": lambda: [meshes.xyz(), b"x,y,z\n" + meshes.xyz().replace(b" ", b",")],
}
TARGETS = [
    *(Target(extension, partial(mesh_file, extension), seeds) for extension, seeds in FILES.items()),
    Target("glb-json", glb_document, glb_documents),
    Target("kernels", kernels, shapes),
]
