"""Both directions against Mosaic's streaming library."""

import hashlib
import io
import json

import numpy as np
import pytest

import shardwright
from tests.support import PER_SHARD, tar_members
from tests.support.peers import run_with

pytestmark = pytest.mark.slow

# Reading from `remote` makes the library check each shard's hash.
READ = """
import hashlib, json, sys
import numpy as np
from streaming import StreamingDataset

def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return [str(value.dtype), list(value.shape), hashlib.sha1(value.tobytes()).hexdigest()]
    return value.hex() if isinstance(value, bytes) else value

datasets = []
for folder in sys.argv[1:]:
    dataset = StreamingDataset(remote=folder, local=folder + "-cache", batch_size=1, validate_hash="sha256")
    datasets.append([{name: plain(value) for name, value in sample.items()} for sample in dataset])
print(json.dumps(datasets))
"""

WRITE = """
import decimal, sys
import numpy as np
from PIL import Image
from streaming import MDSWriter

columns = {
    "any": "ndarray", "typed": "ndarray:float32", "fixed": "ndarray:int16:2,3", "half": "float16",
    "n": "int", "words": "str", "raw": "bytes", "meta": "json", "big": "str_int", "price": "str_decimal",
    "photo": "jpeg", "mask": "png", "pixels": "pil", "frames": "list[png]",
}
for compression in sys.argv[2:]:
    options = {"compression": None if compression == "none" else compression, "hashes": ["sha1", "xxh64"]}
    with MDSWriter(out=f"{sys.argv[1]}/{compression}", columns=columns, size_limit=12_000, **options) as out:
        for n in range(5):
            image = Image.new("RGB", (3, 2), (n, n, n))
            out.write({
                "any": np.arange(n + 1, dtype="u8"), "typed": np.full((300, 3), n, "f4"),
                "fixed": np.full((2, 3), n, "i2"), "half": np.float16(n), "n": -n, "words": "é" * n,
                "raw": bytes(n), "meta": {"n": [n]}, "big": 10**20 + n, "price": decimal.Decimal("1.50"),
                "photo": image, "mask": image, "pixels": image, "frames": [image] * 2,
            })
"""

WRITE_GROUPS = """
import sys
from streaming import MDSWriter
from streaming.base.util import merge_index

for group, (compression, count) in enumerate([("zstd:7", 30), (None, 0), (None, 20), ("gz", 10)]):
    options = {"compression": compression, "hashes": ["sha256"], "size_limit": 400}
    with MDSWriter(out=f"{sys.argv[1]}/{group}", columns={"n": "int"}, **options) as out:
        for n in range(count):
            out.write({"n": 100 * group + n})
merge_index(sys.argv[1], keep_local=True)
"""


def described(array):
    return [str(array.dtype), list(array.shape), hashlib.sha1(array.tobytes()).hexdigest()]


def read_by_mosaic(*folders):
    return json.loads(run_with("streaming", READ, *folders).splitlines()[-1])


def test_mosaic_reads_converted_shapes(clean_source, clean_shards, tmp_path, client):
    options = {"format": "mds", "hashes": ["sha256"], "samples_per_shard": PER_SHARD, "cluster": client}
    shardwright.convert(clean_source, tmp_path / "raw", **options)
    shardwright.convert(clean_source, tmp_path / "zstd", compression="zstd", **options)
    expected = {}
    for (split, name), data in tar_members(clean_shards).items():
        key, column, *_ = name.split(".")
        if split == "train":
            value = json.loads(data) if column == "json" else described(np.load(io.BytesIO(data)))
            expected.setdefault(key, {})[column] = value
    assert read_by_mosaic(tmp_path / "raw/train", tmp_path / "zstd/train") == [list(expected.values())] * 2


def test_mosaic_reads_samples_whose_members_differ(tmp_path, client):
    empty, scalar = np.zeros((0, 3), "i4"), np.array(1.5, "f4")
    samples = [
        {"__key__": "a", "faces.npy": empty, "x.npy": scalar, "label.cls": 3, "text": "é", "bin": b"\1"},
        {"__key__": "b", "text": ""},
    ]
    shardwright.write_dataset(samples, tmp_path / "out", format="mds", hashes=["sha256"], cluster=client)
    [[first, second]] = read_by_mosaic(tmp_path / "out/train")
    values = {"faces": described(empty), "x": described(scalar), "label": 3, "text": "é", "bin": "01"}
    assert first == {"__key__": "a", "__absent__": [], **values}
    assert (second["__key__"], second["__absent__"]) == ("b", ["bin", "faces", "label", "x"])


def test_every_encoding_and_compression_of_mosaics_is_read(tmp_path, client):
    compressions = ["none", "zstd", "gz", "bz2", "br", "snappy"]
    run_with("streaming", WRITE, tmp_path, *compressions)
    for compression in compressions:
        samples = list(shardwright.open_dataset(tmp_path / compression))
        assert len(samples) == 5
        for n, sample in enumerate(samples):
            image = np.full((2, 3, 3), n, "u1")
            expected = {
                "any.npy": np.arange(n + 1, dtype="u8"),
                "typed.npy": np.full((300, 3), n, "f4"),
                "fixed.npy": np.full((2, 3), n, "i2"),
                "half.npy": np.float16(n),
                "mask.png": image,
                "pixels.npy": image,
            }
            assert {name: described(sample[name]) for name in expected} == {
                name: described(array) for name, array in expected.items()
            }
            plain = [sample[name] for name in ("n.cls", "words.txt", "raw", "meta.json", "big.cls")]
            assert plain == [-n, "é" * n, bytes(n), {"n": [n]}, 10**20 + n]
            assert (sample["price.txt"], sample["photo.jpg"].shape) == ("1.50", (2, 3, 3))
            assert [frame[:4] for frame in sample["frames.mp"]] == [b"\x89PNG"] * 2
        assert shardwright.validate(tmp_path / compression, cluster=client).ok


def test_mosaic_reads_its_own_groups_once_they_are_merged(tmp_path):
    run_with("streaming", WRITE_GROUPS, tmp_path / "root")
    merged = shardwright.merge_shard_groups(tmp_path / "root")
    assert (merged.groups, merged.samples, merged.left) == (4, 60, ())
    [samples] = read_by_mosaic(tmp_path / "root")
    assert [sample["n"] for sample in samples] == [*range(30), *range(200, 220), *range(300, 310)]
