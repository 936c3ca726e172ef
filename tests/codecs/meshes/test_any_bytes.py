"""What holds for every format."""

import copy
import random
import re

import numpy as np
import pytest
import trimesh

from shardwright.codecs.meshes import encode_mesh, read_mesh
from shardwright.model.findings import DataError, UsageError
from tests.support import meshes

COUNTED = {
    "text.ply": meshes.ply(),
    "little.ply": meshes.ply("binary_little_endian"),
    "big.ply": meshes.ply("binary_big_endian"),
    "a.off": meshes.off(),
    "text.stl": meshes.text_stl().removesuffix(b" a pyramid\n"),
    "binary.stl": meshes.binary_stl(b"solid"),
    "a.glb": bytes(meshes.Glb()),
}
FILES = COUNTED | {
    "a.obj": meshes.obj(polygons=[[0, 4, 1, 2, 3], [0, 1, 2]]),
    "blanks.xyz": b"5\nx y z\n" + meshes.xyz(),
    "commas.xyz": meshes.xyz().replace(b" ", b","),
}
ODD_BYTES = [*(bytes([b]) for b in b"\0\xff\n\r\t -/\\#,;.9e"), b"nan", b"1e999", b"-1", b"9" * 20, b""]
ODD_VALUES = [
    None,
    -1,
    0,
    1,
    2,
    7,
    2**40,
    10**400,
    0.5,
    1.0,
    1e308,
    True,
    "",
    "x",
    [],
    [0],
    [[]],
    {},
    {"a": 0},
]


def assert_mesh_or_finding(data, extension):
    try:
        vertices, faces, normals, *_ = read_mesh(data, extension)
    except DataError:
        return
    assert (vertices.dtype, vertices.shape[1:], faces.dtype, faces.shape[1:]) == ("f4", (3,), "i4", (3,))
    assert np.isfinite(vertices).all()
    assert ((faces >= 0) & (faces < len(vertices))).all()
    assert normals is None or normals.shape == vertices.shape


@pytest.mark.parametrize("name", COUNTED)
def test_a_cut_file_is_never_a_smaller_mesh(name):
    data = COUNTED[name].removesuffix(b"\n")
    # "endsoli" is as good as "endsolid".
    for size in range(len(data) - (name == "text.stl")):
        with pytest.raises(DataError):
            read_mesh(data[:size], name[-3:])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rounds", [400, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FILES)
def test_changed_bytes_give_a_mesh_or_a_finding(name, rounds):
    rng = random.Random(name)
    spots = [match.start() for match in re.finditer(rb"[^a-z]", FILES[name])]
    for _ in range(rounds):
        data = bytearray(FILES[name])
        for at in rng.choices(spots, k=rng.randint(1, 3)):
            data[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.choice(
                [rng.randbytes(1), rng.choice(ODD_BYTES)]
            )
        assert_mesh_or_finding(bytes(data), name[-3:])


def paths_in(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from paths_in(item, (*path, key))


@pytest.mark.filterwarnings("error")
def test_any_json_in_a_glb_gives_a_mesh_or_a_finding():
    glb = meshes.Glb()
    moves = {"attributes": {"SCALE": glb.accessor(np.float32([[1, 2, 3]]))}}
    glb.root["nodes"] = [
        {"mesh": 0, "children": [1], "rotation": [0, 0, 0, 1]},
        {"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": moves}},
    ]
    where = {"bufferView": 1, "componentType": 5123}
    glb.root["accessors"][0]["sparse"] = {"count": 1, "indices": where, "values": {"bufferView": 0}}
    glb.root["bufferViews"][0]["byteStride"] = 12
    glb.primitive["mode"] = 4
    sound = glb.root
    assert len(read_mesh(bytes(glb), "glb").faces) == 12
    for *parents, key in paths_in(sound):
        for value in ODD_VALUES:
            owner = glb.root = copy.deepcopy(sound)
            for parent in parents:
                owner = owner[parent]
            owner[key] = value
            assert_mesh_or_finding(bytes(glb), "glb")


@pytest.mark.parametrize("kind", ["obj", "off", "ply", "stl", "stl_ascii", "glb"])
def test_files_that_trimesh_writes(kind):
    torus = trimesh.creation.torus(2, 0.5)
    data = torus.export(file_type=kind)
    vertices, faces, *_ = read_mesh(data if isinstance(data, bytes) else data.encode(), kind[:3])
    assert len(vertices) == len(torus.vertices)
    assert np.allclose(vertices[faces], torus.triangles, atol=1e-6)


@pytest.mark.parametrize("extension", ["obj", ".PLY"])
@pytest.mark.parametrize("faces", [None, np.int32([[0, 1, 2], [299, 7, 1]])])
def test_written_files_hold_every_bit(extension, faces):
    vertices = np.random.default_rng(0).integers(0, 0x7F800000, (300, 3), np.uint32).view(np.float32)
    data = encode_mesh(vertices, faces, extension)
    theirs = trimesh.load(
        trimesh.util.wrap_as_stream(data), extension[-3:].lower(), process=False, maintain_order=True
    )
    ours = read_mesh(data, extension)
    assert ours.vertices.tobytes() == np.float32(theirs.vertices).tobytes() == vertices.tobytes()
    assert ours.faces.tolist() == ([] if faces is None else faces.tolist())


def test_other_extensions_are_a_wrong_call():
    with pytest.raises(UsageError, match="fbx"):
        read_mesh(b"x", "fbx")
    with pytest.raises(UsageError, match="stl"):
        encode_mesh(np.zeros((1, 3)), None, "stl")


@pytest.mark.parametrize("rounds", [100, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["text.ply", "a.off", "a.obj"])
def test_changed_text_reads_the_same_in_small_blocks(name, rounds, monkeypatch):
    def outcome(data, block_size):
        monkeypatch.setattr("shardwright.codecs.meshes.lines.BLOCK_SIZE", block_size)
        try:
            mesh = read_mesh(data, name[-3:])
        except DataError:
            return None
        return mesh.vertices.tolist(), mesh.faces.tolist(), mesh.findings

    rng = random.Random(name)
    for _ in range(rounds):
        data = bytearray(FILES[name])
        for at in rng.choices(range(-80, -1), k=rng.randint(1, 2)):
            data[at : at + rng.randint(0, 1)] = rng.choice([b"\n", b" ", b" 1", b"2", b"", b"#", b"nan"])
        assert outcome(bytes(data), rng.randint(1, 40)) == outcome(bytes(data), 1 << 20), data
