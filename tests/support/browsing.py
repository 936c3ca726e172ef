"""Datasets for the browser's tests, whose every value is known by construction."""

import io
import json
import tarfile

import numpy as np
from PIL import Image

from tests.support.tars import npy, write_tar


def torus(around=24, across=12, radius=0.4):
    u, v = np.meshgrid(np.arange(around), np.arange(across), indexing="ij")
    a, b = 2 * np.pi * u / around, 2 * np.pi * v / across
    ring = 1 + radius * np.cos(b)
    vertices = np.stack([ring * np.cos(a), ring * np.sin(a), radius * np.sin(b)], -1).reshape(-1, 3)
    p, q, r, s = (
        ((u + du) % around * across + (v + dv) % across).ravel()
        for du, dv in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    return vertices.astype("f4"), np.concatenate([np.c_[p, q, r], np.c_[p, r, s]]).astype("i4")


def ring(number):
    """`ring-NN` has NN + 12 segments and genus 1. But 03 has a gap, 05 a wrong label, and 17 is huge."""
    vertices, faces = torus(number + 12)
    vertices *= 50 if number == 17 else 1
    labels = {"genus": 4 if number == 5 else 1, "components": 1, "colour": ["red", "blue"][number % 2]}
    members = {
        "vertices.npy": npy(vertices),
        "faces.npy": npy(faces[1:] if number == 3 else faces),
        "pcd.npy": npy(vertices[:144]),
        "json": json.dumps(labels).encode(),
    }
    return {f"ring-{number:02}.{suffix}": data for suffix, data in members.items()}


def write_rings(root):
    """Rings 0 to 15 in two shards of train, and 16 to 19 in test."""
    shards = {
        "train/train-00000": range(8),
        "train/train-00001": range(8, 16),
        "test/test-00000": range(16, 20),
    }
    for name, numbers in shards.items():
        write_tar(root / f"{name}.tar", [file for number in numbers for file in ring(number).items()])
    return root


def png(left, right):
    image, file = Image.new("RGB", (40, 20), left), io.BytesIO()
    image.paste(right, (20, 0, 40, 20))
    image.save(file, "PNG")
    return file.getvalue()


def flip_a_byte(shard, member):
    """In the member's last value. Returns the key."""
    with tarfile.open(shard) as archive:
        file = next(file for file in archive if file.name.endswith(member))
    data = bytearray(shard.read_bytes())
    data[file.offset_data + file.size - 4] ^= 1
    shard.write_bytes(data)
    return file.name.partition(".")[0]
