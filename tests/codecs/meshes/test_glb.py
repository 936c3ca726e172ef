import base64

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shardwright.codecs.meshes import read_mesh
from tests.support.meshes import POSITIONS, TRIANGLES, Glb, refusal, volume


@pytest.fixture
def glb():
    return Glb()


def read(glb):
    return read_mesh(bytes(glb), "glb")[:2]


def test_nodes_are_placed_by_their_transforms(glb):
    turn = Rotation.from_rotvec([0.3, -1, 2])
    glb.root["nodes"] = [
        {"matrix": [2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 0, 10, 20, 30, 1], "children": [1]},
        {"mesh": 0, "translation": [1, 2, 3], "rotation": turn.as_quat().tolist(), "scale": [1, 2, 3]},
        {"mesh": 0},
    ]
    glb.root |= {"scenes": [{"nodes": [2]}, {"nodes": [0]}], "scene": 1}
    vertices, faces = read(glb)
    assert np.allclose(
        vertices, 2 * (turn.apply(np.multiply(POSITIONS, [1, 2, 3])) + np.array([1, 2, 3])) + [10, 20, 30]
    )
    assert faces.tolist() == TRIANGLES


@pytest.mark.parametrize("absent", [[], ["scenes"]])
def test_a_mirrored_copy_faces_outwards_and_welds(glb, absent):
    glb.root["nodes"] = [{"mesh": 0, "children": [1]}, {"mesh": 0, "scale": [1, 1, -1]}]
    glb.root = {name: value for name, value in glb.root.items() if name not in absent}
    vertices, faces = read(glb)
    assert (len(vertices), volume(vertices, faces)) == (6, pytest.approx(8))


def test_instances(glb):
    moves = glb.accessor(np.float32([[0, 0, 0], [9, 0, 0]]))
    glb.root["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": moves}}}
    vertices, faces = read(glb)
    assert vertices.tolist() == POSITIONS + [[x + 9, y, z] for x, y, z in POSITIONS]
    assert volume(vertices, faces) == pytest.approx(8)


def test_quantised_strided_and_sparse_positions(glb):
    padded = np.int8([[9, 127, -128, 0]] + [[9, 0, 0, i] for i in range(1, 5)])
    sparse = {
        "count": 1,
        "indices": {"bufferView": glb.view(np.uint8([4])), "componentType": 5121},
        "values": {"bufferView": glb.view(np.int8([0, 127, 0]))},
    }
    glb.root["accessors"][0] |= {"bufferView": glb.view(padded, byteStride=4), "byteOffset": 1}
    glb.root["accessors"][0] |= {"componentType": 5120, "normalized": True, "sparse": sparse}
    glb.root["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_texture_basisu"]
    assert np.allclose(read(glb)[0], [[1, -1, 0], *([0, 0, i / 127] for i in (1, 2, 3)), [0, 1, 0]])


@pytest.mark.parametrize(
    ("mode", "faces"),
    [(0, []), (5, [[0, 1, 2], [2, 1, 3], [2, 3, 4]]), (6, [[0, 1, 2], [0, 2, 3], [0, 3, 4]])],
)
def test_points_strips_and_fans(glb, mode, faces):
    glb.primitive["mode"] = mode
    del glb.primitive["indices"]
    assert read(glb)[1].tolist() == faces


def test_a_buffer_may_be_embedded_but_is_never_fetched(glb, tmp_path):
    (tmp_path / "data.bin").write_bytes(glb.binary)
    embedded = "data:application/octet-stream;base64," + base64.b64encode(glb.binary).decode()
    glb.binary = b""
    glb.root["buffers"] = [{"uri": embedded}]
    assert read(glb)[0].tolist() == POSITIONS
    glb.root["buffers"] = [{"uri": str(tmp_path / "data.bin")}]
    assert "another file" in refusal(bytes(glb), "glb").cause


@pytest.mark.parametrize("declared", [True, False])
def test_draco_is_a_finding(glb, declared):
    glb.primitive["extensions"] = {"KHR_draco_mesh_compression": {"bufferView": 0}}
    glb.root["extensionsRequired" if declared else "extensionsUsed"] = ["KHR_draco_mesh_compression"]
    del glb.root["accessors"][0]["bufferView"]
    finding = refusal(bytes(glb), "glb")
    assert (finding.code, "Draco" in finding.cause) == ("unsupported-mesh", True)


@pytest.mark.parametrize(
    "nodes",
    [
        [{"mesh": 0, "children": [0]}],
        [{"children": [level + 1] * 2} for level in range(60)] + [{"mesh": 0}],
    ],
)
def test_nodes_must_form_trees(glb, nodes):
    glb.root["nodes"] = nodes
    assert "two parents" in refusal(bytes(glb), "glb").cause


def test_a_deep_chain_of_nodes(glb):
    glb.root["nodes"] = [{"children": [level + 1]} for level in range(1500)] + [{"mesh": 0}]
    assert read(glb)[0].tolist() == POSITIONS


def test_a_small_file_cannot_ask_for_a_huge_mesh(glb):
    glb.primitive["indices"] = glb.accessor(np.zeros(30_000, np.uint8))
    glb.root["meshes"][0]["primitives"] *= 100
    glb.root |= {"nodes": [{"mesh": 0}] * 100, "scenes": [{"nodes": list(range(100))}]}
    assert refusal(bytes(glb), "glb").code == "scene-too-large"
