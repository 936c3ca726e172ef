"""Files that a mesh refers to: they count for reruns, and none outside the source is opened."""

import json
import uuid

import numpy as np
import pytest

import shardwright
from shardwright.storage import locate
from tests.support import meshes
from tests.support.meshes import POSITIONS, Glb, png

TEXTURED = b"mtllib a.mtl\nusemtl a\nvt 0 0\n" + meshes.obj(polygons=[]) + b"f 1/1 2/1 5/1\n"
BUFFER = Glb().binary
DOUBLED = (2 * np.float32(POSITIONS)).tobytes() + BUFFER[60:]


def gltf(uri):
    return json.dumps(Glb().root | {"buffers": [{"uri": uri}]}).encode()


def write(root, files):
    for path, data in files.items():
        (locate(root) / path).write_bytes(data)
    return root


def convert(source, out, **options):
    return shardwright.convert(source, out, samples_per_shard=1, shuffle=False, points=4, **options)


def actions(result):
    return [shard.action for shard in result.shards]


def heights(out):
    return [float(sample["vertices.npy"].max()) for sample in shardwright.open_dataset(out)]


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_changed_buffer_rewrites_only_its_shard(tmp_path, is_remote):
    source, out = f"memory://{uuid.uuid4().hex}" if is_remote else tmp_path / "src", tmp_path / "out"
    files = {"m/a.gltf": gltf("../data/a%20b.bin"), "m/b.gltf": gltf(".hidden\\b.bin")}
    write(source, files | {"data/a b.bin": BUFFER, "m/.hidden/b.bin": BUFFER})
    convert(source, out)
    write(source, {"data/unused.bin": DOUBLED})
    assert (actions(convert(source, out)), heights(out)) == (["keep", "keep"], [3, 3])
    write(source, {"m/.hidden/b.bin": DOUBLED})
    assert [warning.code for warning in convert(source, out, append=True).warnings] == ["old-shard-kept"]
    assert (actions(convert(source, out)), heights(out)) == (["keep", "write"], [3, 6])
    assert actions(convert(source, out)) == ["keep", "keep"]


@pytest.mark.parametrize("first", [{}, {"a.bin": b"cut"}], ids=["missing", "damaged"])
def test_a_skipped_sample_comes_back_with_its_buffer(tmp_path, first):
    source = write(tmp_path / "src", {"a.gltf": gltf("a.bin"), "b.obj": meshes.obj()} | first)
    for _ in range(2):
        assert len(convert(source, tmp_path / "out", on_error="skip").skipped) == 1
    write(source, {"a.bin": DOUBLED})
    assert not convert(source, tmp_path / "out", on_error="skip").skipped
    assert heights(tmp_path / "out") == [6, 3]


def test_textures_and_materials_count_when_colors_are_read(tmp_path):
    source, out = write(tmp_path / "src", {"a.obj": TEXTURED}), tmp_path / "out"
    changes = [
        ({}, [102, 102, 102]),
        ({"a.mtl": b"newmtl a\nKd 1 1 0\nmap_Kd a.png"}, [255, 255, 0]),
        ({"a.png": png([[[9, 8, 7]]])}, [9, 8, 0]),
        ({"a.png": png([[[1, 2, 3]] * 2])}, [1, 2, 0]),
    ]
    for number, (files, color) in enumerate(changes):
        result = convert(write(source, files), out, attributes="colors")
        assert shardwright.open_dataset(out)[0]["colors.npy"].tolist() == [color] * 4
        assert [warning.code for warning in result.warnings] == ["missing-texture"] * (number < 2)
        assert actions(convert(source, tmp_path / "plain")) == ["keep" if number else "write"]


def test_samples_that_a_broken_off_run_left_waiting_are_not_stale(tmp_path):
    source = write(tmp_path / "src", {"a.gltf": gltf("a.bin"), "a.bin": BUFFER, "b.gltf": gltf("b.bin")})
    with pytest.raises(shardwright.DataError):
        shardwright.convert(source, tmp_path / "out", steps=["weld"], shard_size="1MB")
    assert list((tmp_path / "out/.shardwright/computed").iterdir())
    shardwright.convert(
        write(source, {"a.bin": DOUBLED, "b.bin": BUFFER}), tmp_path / "out", steps=["weld"], shard_size="1MB"
    )
    assert sorted(heights(tmp_path / "out")) == [3, 6]


@pytest.mark.parametrize(
    ("uri", "code"),
    [
        *((uri, "outside-source") for uri in ["../a.bin", "%2e%2e/a.bin", "x/../../a.bin", "..\\a.bin"]),
        *((uri, "outside-source") for uri in ["{}/a.bin", "file://{}/a.bin", "C:\\a.bin", "memory://a.bin"]),
        *((uri, "missing-side-file") for uri in [".", "a%00.bin", "\ud800", "a" * 300, "a.gltf/a.bin"]),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_nothing_outside_the_source_is_read(tmp_path, uri, code):
    write(tmp_path, {"a.bin": BUFFER, "src/a.gltf": gltf(uri.format(tmp_path))})
    with pytest.raises(shardwright.DataError) as caught:
        convert(tmp_path / "src", tmp_path / "out")
    assert (caught.value.findings[0].code, caught.value.findings[0].sample) == (code, "a")


def test_a_texture_on_a_disk_that_dropped_out_stops_the_run(tmp_path):
    source = write(tmp_path / "src", {"a.obj": TEXTURED, "a.mtl": b"newmtl a\nmap_Kd a.png"})
    (source / "a.png").symlink_to(tmp_path / "disk/a.png")
    with pytest.raises(shardwright.DataError, match="is a link to"):
        convert(source, tmp_path / "out", attributes="colors", on_error="skip")
