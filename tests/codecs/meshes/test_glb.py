import base64

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shardwright.codecs.meshes import ReadOptions, read_mesh
from tests.support.meshes import (
    POSITIONS,
    TRIANGLES,
    Glb,
    column_major,
    refusal,
    volume,
    with_draco,
    with_meshopt,
    with_skin,
)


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
    assert refusal(bytes(glb), "glb").code == "outside-source"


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


def test_default_morph_weights_are_applied_and_a_node_overrides_them(glb):
    taller, wider = np.zeros((2, 5, 3), np.float32)
    taller[4, 2], wider[:, 0] = 3, [0, 2, 2, 0, 1]
    glb.primitive["targets"] = [{"POSITION": glb.accessor(moves)} for moves in (taller, wider)]
    assert volume(*read(glb)) == pytest.approx(4)
    glb.root["meshes"][0]["weights"] = [1, 0.5]
    assert volume(*read(glb)) == pytest.approx(4 * 2 * 1.5)
    glb.root["nodes"] = [
        {"mesh": 0, "children": [1]},
        {"mesh": 0, "weights": [0, 1], "translation": [9, 0, 0]},
    ]
    assert volume(*read(glb)) == pytest.approx(12 + 8)


@pytest.mark.parametrize(
    "weights",
    [
        np.float32([[1, 0, 0, 0]] * 4 + [[0.2, 0.8, 0, 0]]),
        np.uint8([[255, 0, 0, 0]] * 4 + [[51, 204, 0, 0]]),
        np.uint8([[254, 0, 0, 0]] * 4 + [[50, 200, 0, 0]]),
    ],
    ids=["floats", "bytes", "not adding up"],
)
def test_a_skinned_mesh_is_placed_by_its_joints_and_not_by_its_node(glb, weights):
    joints = [{"scale": [0.01] * 3}, {"translation": [0, 0, 5]}]
    with_skin(glb, joints, [np.diag([100, 100, 100, 1]), np.eye(4)], weights)
    glb.root["nodes"][0] |= {"scale": [7, 7, 7], "translation": [1, 1, 1]}
    assert np.allclose(read(glb)[0], [*POSITIONS[:4], [1, 1.5, 3 + 0.8 * 5]])


def test_morphs_come_before_the_skin_and_a_mirroring_joint_keeps_the_outside(glb):
    with_skin(glb, [{"scale": [1, 1, -2]}], [np.eye(4)], np.float32([[1, 0, 0, 0]] * 5))
    glb.primitive["targets"] = [{"POSITION": glb.accessor(np.float32([[0, 0, 0]] * 4 + [[0, 0, 1]]))}]
    glb.root["meshes"][0]["weights"] = [1]
    vertices, faces = read(glb)
    assert (vertices[4].tolist(), volume(vertices, faces)) == ([1, 1.5, -8], pytest.approx(32 / 3))


def test_a_skin_in_its_bind_pose_changes_no_bit(glb):
    plain = read(glb)[0]
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec([0.3, -1, 2]).as_matrix(), [0.1, 0.2, 0.7]])
    joint = {"matrix": column_major(matrix)[0].tolist()}
    with_skin(glb, [joint], [np.linalg.inv(matrix)], np.float32([[1, 0, 0, 0]] * 5))
    assert read(glb)[0].tobytes() == plain.tobytes()


def test_a_weight_on_a_joint_that_does_not_exist_is_damage(glb):
    with_skin(glb, [{"scale": [2, 2, 2]}], [np.eye(4)], np.float32([[0.5, 0.5, 0, 0]] * 5))
    assert "joint" in refusal(bytes(glb), "glb").cause


@pytest.mark.parametrize("compress", [with_draco, with_meshopt])
def test_compressed_geometry(glb, compress):
    plain_size = len(glb.binary)
    compress(glb)
    glb.binary = bytes(plain_size) + glb.binary[plain_size:]
    vertices, faces = read(glb)
    assert np.allclose(sorted(vertices.round(3).tolist()), sorted(POSITIONS))
    assert (len(faces), volume(vertices, faces)) == (6, pytest.approx(4, abs=1e-4))
    glb.binary = bytes(len(glb.binary))
    assert "cannot be decoded" in refusal(bytes(glb), "glb").cause


def test_positions_without_data_are_never_zeros(glb):
    del glb.root["accessors"][0]["bufferView"]
    assert refusal(bytes(glb), "glb").code == "unsupported-mesh"


def test_points_have_their_normals_and_custom_attributes(glb):
    normals = np.float32(Rotation.from_rotvec(np.arange(15).reshape(5, 3)).apply([0, 0, 1]))
    glb.primitive["mode"] = 0
    glb.primitive["attributes"] |= {
        "NORMAL": glb.accessor(normals),
        "_CLASSIFICATION": glb.accessor(np.uint16([5, 6, 7, 8, 9])),
    }
    lone = {"POSITION": [[50, 0, 0]], "NORMAL": [[1, 0, 0]], "_CLASSIFICATION": [3], "_LONE": [1]}
    attributes = {name: glb.accessor(np.float32(rows)) for name, rows in lone.items()}
    glb.root["meshes"].append({"primitives": [{"attributes": attributes, "mode": 0}]})
    matrix = np.array([[0, 2, 1, 100], [3, 0, 0, 0], [0, 1, 4, 0], [0, 0, 0, 1]])
    moved = {"mesh": 0, "matrix": matrix.T.ravel().tolist()}
    glb.root |= {"nodes": [{"mesh": 0}, {"mesh": 0}, {"mesh": 1}, moved], "scenes": []}
    turned = normals @ np.linalg.inv(matrix[:3, :3])
    expected = [*normals, [1, 0, 0], *(turned / np.linalg.norm(turned, axis=1, keepdims=True))]

    mesh = read_mesh(bytes(glb), "glb", ReadOptions("all"))
    assert mesh.attributes["classification"].tolist() == [5, 6, 7, 8, 9, 3, 5, 6, 7, 8, 9]
    assert np.allclose(mesh.attributes["normals"], expected, atol=1e-6)
    assert [(one.code, "'_LONE'" in one.cause) for one in mesh.findings] == [("values-left-out", True)]
    plain = read_mesh(bytes(glb), "glb")
    assert np.array_equal(plain.normals[:5], normals)
    assert (plain.attributes, set(plain.left_out)) == ({}, {"normals", "classification"})


def test_custom_attributes_of_triangles_are_left_out_with_a_note(glb):
    glb.primitive["attributes"]["_PART"] = glb.accessor(np.float32(range(5)))
    (note,) = read_mesh(bytes(glb), "glb", ReadOptions("all")).findings
    assert (note.code, "'_PART'" in note.cause) == ("values-left-out", True)


@pytest.mark.parametrize("accessor", [1, 99, None])
def test_broken_attributes_of_points_do_not_matter_unless_asked_for(glb, accessor):
    glb.primitive["mode"] = 0
    glb.primitive["attributes"] |= {"NORMAL": accessor, "_PART": accessor}
    assert read(glb)[0].tolist() == POSITIONS
