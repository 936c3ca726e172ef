"""A file past a stated limit is refused by a process with little memory and time."""

import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

from tests.support import meshes
from tests.support.meshes import Glb

CAPPED_READER = """
import json, pathlib, psutil, resource, sys
from shardwright.codecs.meshes import ReadOptions, read_mesh
from shardwright.model.findings import DataError
from tests.support import meshes

# Compiling the kernels is not what is capped.
read_mesh(meshes.obj(), "obj"), read_mesh(bytes(meshes.Glb()), "glb")

process = psutil.Process()
memory, seconds = process.memory_info().vms + 1_000_000_000, int(process.cpu_times().user) + 30
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
causes = {}
for file in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read_mesh(file.read_bytes(), file.suffix, ReadOptions(attributes="all"))
    except DataError as error:
        causes[file.name] = f"{error.findings[0].code}: {error.findings[0].cause}"
print(json.dumps(causes))
"""


def scene(nodes=None, **primitive):
    glb = Glb()
    glb.primitive |= primitive
    if nodes:
        glb.root |= {"nodes": nodes, "scenes": [{"nodes": list(range(len(nodes)))}]}
    return glb


def stating(glb, accessor, count):
    glb.root["accessors"][accessor]["count"] = count
    return glb


def instances(count):
    glb = scene([{"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"SCALE": 2}}}}])
    return stating(glb, glb.accessor(np.ones((1, 3), np.float32)), count)


def posed(nodes, targets):
    weights = [{"mesh": 0, "weights": [number + 1] * targets} for number in range(nodes)]
    glb = scene(weights, targets=[{"POSITION": 0}] * targets)
    glb.root["meshes"][0]["primitives"] *= 101
    return glb


def unpacking(count):
    meshes.with_meshopt(glb := Glb())
    stated = {"count": count, "byteOffset": len(glb.binary), "byteLength": 4_000_000}
    glb.root["bufferViews"][0]["extensions"]["EXT_meshopt_compression"] |= stated
    glb.binary += bytes(4_000_000)
    return glb


def textured(side, images=1):
    """The images state their size, and hold no pixels."""
    image = bytearray(meshes.png([[0]]))
    image[16:24] = struct.pack(">II", side, side)
    image[29:33] = struct.pack(">I", zlib.crc32(image[12:29]))
    meshes.with_texture(glb := Glb(), bytes(image), np.zeros((5, 2)))
    numbers = range(images)
    glb.root["images"] *= images
    glb.root["textures"] = [{"source": n} for n in numbers]
    glb.root["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": n}}} for n in numbers]
    glb.root["meshes"][0]["primitives"] = [glb.primitive | {"material": n} for n in numbers]
    return glb


def star(corners):
    angles, radii = np.arange(corners) * 2 * np.pi / corners, 1 + np.arange(corners) % 2
    return meshes.obj(
        np.column_stack([radii * np.cos(angles), radii * np.sin(angles), 0 * angles]), [range(corners)]
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce a cap on memory")
def test_each_limit_is_enforced_before_the_work(tmp_path):
    many = b"999999999999"
    cases = {
        "nodes.glb": (scene([{"mesh": 0}] * 1_000_001), "scene-too-large: the file has 1,000,001 nodes"),
        "instances.glb": (instances(1_000_001), "scene-too-large: the scene places 1,000,001 meshes"),
        "vertices.glb": (stating(Glb(), 0, 50_000_001), "with 50,000,001 vertices"),
        "triangles.glb": (stating(Glb(), 1, 150_000_003), "and 50,000,001 triangles"),
        "poses.glb": (posed(100, 100), "scene-too-large: the scene poses 1,010,000"),
        "unpacked.glb": (unpacking(340_000_000), "scene-too-large: its arrays unpack to more than"),
        "inflated.glb": (unpacking(10**12), "damaged-mesh: the meshopt data is too short"),
        "texture.glb": (textured(8193), "texture-too-large: image 0 has 8,193 x 8,193"),
        "huge-texture.glb": (textured(100_000), "texture-too-large: image 0"),
        "textures.glb": (textured(8192, 9), "texture-too-large: with image 8"),
        "star.obj": (star(20_002), "polygon-too-complex"),
        "header.ply": (b"ply\n" + b"comment\n" * 200_000 + meshes.ply()[4:], "in the first 1,048,576 bytes"),
        "text.ply": (meshes.ply().replace(b"face 5", b"face " + many), "is not there"),
        "binary.ply": (meshes.ply("binary_big_endian").replace(b"face 5", b"face " + many), "is not there"),
        "counts.off": (meshes.off().replace(b"5 5 0", b"5 " + many), "but 5 and 5 follow"),
        "corners.off": (meshes.off().replace(b"\n4 ", b"\n" + many + b" "), "as many corners"),
        "count.stl": (bytes(80) + b"\xff" * 4 + bytes(50), "the header states 4,294,967,295 triangles"),
    }
    for name, (data, _) in cases.items():
        (tmp_path / name).write_bytes(bytes(data))
    done = subprocess.run([sys.executable, "-c", CAPPED_READER, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    causes = json.loads(done.stdout)
    assert {
        name: causes.get(name) for name, (_, words) in cases.items() if words not in causes.get(name, "")
    } == {}
