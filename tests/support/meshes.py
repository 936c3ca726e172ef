"""Mesh files for tests, written without any of the code that reads them."""

import io
import json
import struct
import zlib

import DracoPy
import meshopt
import numpy as np
import pytest
from PIL import Image

from shardwright.codecs.meshes import read_mesh
from shardwright.model.findings import DataError

# A square pyramid of volume 4, wound outwards.
POSITIONS = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 1.5, 3]]
POLYGONS = [[0, 3, 2, 1], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]
TRIANGLES = [[0, 3, 2], [0, 2, 1], *POLYGONS[1:]]

_PLY_CODES = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"}
_PLY_CODES |= {"float": "f", "double": "d"}
_GLTF_COMPONENTS = {
    "int8": 5120,
    "uint8": 5121,
    "int16": 5122,
    "uint16": 5123,
    "uint32": 5125,
    "float32": 5126,
}


def refusal(data, extension, *options):
    with pytest.raises(DataError) as caught:
        read_mesh(data, extension, *options)
    return caught.value.findings[0]


def volume(vertices, faces):
    return np.linalg.det(np.asarray(vertices, float)[faces]).sum() / 6


def _line(*values):
    return " ".join(map(str, values)) + "\n"


def obj(positions=POSITIONS, polygons=POLYGONS):
    lines = [_line("v", *p) for p in positions] + [_line("f", *(i + 1 for i in f)) for f in polygons]
    return "".join(lines).encode()


def off(positions=POSITIONS, polygons=POLYGONS):
    lines = ["OFF\n", _line(len(positions), len(polygons), 0)]
    return "".join(lines + [_line(*p) for p in positions] + [_line(len(f), *f) for f in polygons]).encode()


def xyz(positions=POSITIONS):
    return "".join(_line(*p) for p in positions).encode()


def text_stl():
    lines = ["solid a pyramid\n"]
    for face in TRIANGLES:
        corners = [_line("  vertex", *POSITIONS[i]) for i in face]
        lines += ["facet normal 0 0 0\n", " outer loop\n", *corners, " endloop\n", "endfacet\n"]
    return "".join([*lines, "endsolid a pyramid\n"]).encode()


def binary_stl(header=b""):
    records = (struct.pack("<12fH", 0, 0, 0, *np.ravel([POSITIONS[i] for i in f]), 0) for f in TRIANGLES)
    return header.ljust(80) + struct.pack("<I", len(TRIANGLES)) + b"".join(records)


def ply(encoding="ascii", **elements):
    """An element is (properties, rows), like `face=(["list uchar int vertex_indices"], [[[0, 1, 2]]])`."""
    elements = elements or {
        "vertex": (["float x", "float y", "float z"], POSITIONS),
        "face": (["list uchar int vertex_indices"], [[face] for face in POLYGONS]),
    }
    header, body = f"ply\nformat {encoding} 1.0\ncomment no end_header here\n", b""
    for name, (properties, rows) in elements.items():
        header += f"element {name} {len(rows)}\n" + "".join(f"property {p}\n" for p in properties)
        for row in rows:
            codes, values = ">" if "big" in encoding else "<", []
            for words, value in zip(map(str.split, properties), row, strict=True):
                if words[0] == "list":
                    codes += _PLY_CODES[words[1]] + _PLY_CODES[words[2]] * len(value)
                    values += [len(value), *value]
                else:
                    codes += _PLY_CODES[words[0]]
                    values.append(value)
            body += _line(*values).encode() if encoding == "ascii" else struct.pack(codes, *values)
    return f"{header}end_header\n".encode() + body


class Glb:
    """The pyramid on one node. Change `root` or add accessors, then take `bytes()` of it."""

    def __init__(self):
        self.binary = b""
        self.root = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": [], "buffers": [{}]}
        positions, indices = self.accessor(np.float32(POSITIONS)), self.accessor(np.uint16(TRIANGLES).ravel())
        self.primitive = {"attributes": {"POSITION": positions}, "indices": indices}
        self.root |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [{"mesh": 0}]}
        self.root |= {"scenes": [{"nodes": [0]}]}

    def view(self, array, **fields):
        self.root["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(self.binary), "byteLength": array.nbytes, **fields}
        )
        self.binary += array.tobytes() + bytes(-array.nbytes % 4)
        return len(self.root["bufferViews"]) - 1

    def accessor(self, array, **fields):
        described = {"componentType": _GLTF_COMPONENTS[array.dtype.name], "count": len(array)}
        described["type"] = "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}"
        self.root["accessors"].append({"bufferView": self.view(array), **described, **fields})
        return len(self.root["accessors"]) - 1

    def __bytes__(self):
        text = json.dumps(self.root).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def column_major(*matrices):
    return np.float32([np.transpose(matrix).ravel() for matrix in matrices])


def with_skin(glb, joints, inverse_binds, weights):
    """Nodes 1 and on are the joints. Every vertex names the first four."""
    glb.root["nodes"] = [{"mesh": 0, "skin": 0}, *joints]
    glb.root["scenes"] = [{"nodes": list(range(1 + len(joints)))}]
    inverse = glb.accessor(column_major(*inverse_binds), type="MAT4")
    glb.root["skins"] = [{"joints": list(range(1, 1 + len(joints))), "inverseBindMatrices": inverse}]
    glb.primitive["attributes"] |= {
        "JOINTS_0": glb.accessor(np.uint8([[0, 1, 2, 3]] * 5)),
        "WEIGHTS_0": glb.accessor(weights, normalized=weights.dtype.kind == "u"),
    }


def with_draco(glb):
    packed = DracoPy.encode(np.float32(POSITIONS), np.uint32(TRIANGLES), quantization_bits=20)
    view = glb.view(np.frombuffer(packed, np.uint8))
    glb.primitive["extensions"] = {
        "KHR_draco_mesh_compression": {"bufferView": view, "attributes": {"POSITION": 0}}
    }
    glb.root["extensionsRequired"] = ["KHR_draco_mesh_compression"]
    for accessor in glb.root["accessors"]:
        del accessor["bufferView"]


def with_meshopt(glb):
    glb.root["buffers"].append({"extensions": {"EXT_meshopt_compression": {"fallback": True}}})
    glb.root["extensionsRequired"] = ["EXT_meshopt_compression"]
    arrays = {"ATTRIBUTES": np.float32(POSITIONS), "TRIANGLES": np.uint16(TRIANGLES).ravel()}
    for view, (mode, array) in zip(glb.root["bufferViews"][:2], arrays.items(), strict=True):
        packed = glb.view(np.frombuffer(meshopt.encode_gltf_buffer(array, mode), np.uint8))
        settings = {"mode": mode, "count": len(array), "byteStride": array[0].nbytes}
        view |= {
            "buffer": 1,
            "extensions": {"EXT_meshopt_compression": glb.root["bufferViews"][packed] | settings},
        }


def png(pixels, dtype=np.uint8):
    Image.fromarray(np.asarray(pixels, dtype)).save(file := io.BytesIO(), "png")
    return file.getvalue()


def filtered_png(rows, width, channels):
    """Of as many rows as these bytes hold, each with its filter first. The data is in two chunks."""
    size = 1 + width * channels
    header = struct.pack(">2I5B", width, len(rows) // size, 8, {3: 2, 4: 6}[channels], 0, 0, 0)
    packed = zlib.compress(rows[: len(rows) // size * size])
    chunks = [b"IHDR" + header, b"IDAT" + packed[:5], b"IDAT" + packed[5:], b"IEND"]
    framed = (struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def with_texture(glb, image, uvs, sampler=None, factor=(1, 1, 1, 1), **reference):
    """`uvs` has a row for each vertex. `reference` adds to the material's reference to the texture."""
    glb.primitive["material"] = 0
    glb.primitive["attributes"][f"TEXCOORD_{reference.get('texCoord', 0)}"] = glb.accessor(np.float32(uvs))
    color = {"baseColorFactor": list(factor), "baseColorTexture": {"index": 0, **reference}}
    glb.root |= {
        "materials": [{"pbrMetallicRoughness": color}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [sampler or {}],
        "images": [{"bufferView": glb.view(np.frombuffer(image, np.uint8))}],
    }
