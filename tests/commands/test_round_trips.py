"""There and back again keeps every member's bytes. The shards are made and read with `tarfile`."""

import json
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import shardwright
from shardwright.model.sample import key_for
from tests.support import tar_members
from tests.support.tars import npy, write_tar

IDS = st.text(min_size=1, max_size=6) | st.sampled_from(
    ["id", "007", "1e3", " a", "a.b", "a%2Eb", "=1", "é" * 150]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | IDS
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(IDS, inner, max_size=2), max_leaves=3
)
LABELS = st.dictionaries(st.sampled_from(["genus", "name", "Name", "a b", "x:json", ""]), VALUES, max_size=3)
ARRAYS = arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
ANY_MEMBERS = st.fixed_dictionaries(
    {},
    optional={
        "x.npy": (ARRAYS | ARRAYS.map(np.transpose)).map(npy) | st.binary(max_size=9),
        "json": (LABELS | VALUES).map(lambda value: json.dumps(value, indent=1).encode()),
        "txt": st.text(max_size=5).map(str.encode) | st.binary(max_size=3),
        "cls": st.sampled_from([b"0", b"-7", b"007", b"3\n", b"9" * 30]),
        "x.png": st.binary(max_size=600),
    },
).filter(bool)
COORDINATES = st.integers(1, 4).flatmap(
    lambda rows: arrays.arrays("<f4", (rows, 3), elements=st.floats(-(2.0**20), 2.0**20, width=32))
)


@st.composite
def shapes(draw, name):
    vertices = draw(COORDINATES)
    faces = arrays.arrays("<i4", (draw(st.integers(0, 3)), 3), elements=st.integers(0, len(vertices) - 1))
    return {
        "vertices.npy": npy(vertices),
        "faces.npy": npy(draw(faces)),
        "pcd.npy": npy(draw(COORDINATES)),
        "json": json.dumps({"id": name, **draw(LABELS)}).encode(),
    }


@st.composite
def datasets(draw, members_of):
    """Members' bytes by split and name, in order."""
    ids = draw(st.lists(IDS, min_size=2, max_size=6, unique=True))
    in_test = draw(st.integers(0, len(ids) - 1))
    return {
        ("test" if number < in_test else "train", f"{key_for(name)}.{suffix}"): data
        for number, name in enumerate(ids)
        for suffix, data in draw(members_of(name)).items()
    }


def written(members, root):
    for split in {split for split, _ in members}:
        shard = {name: data for (own, name), data in members.items() if own == split}
        write_tar(root / f"in/{split}/{split}-00000.tar", shard)
    return root / "in"


@settings(max_examples=25)
@given(datasets(lambda _: ANY_MEMBERS), st.sampled_from([None, "zstd"]), st.integers(2, 6))
def test_tar_to_mds_to_tar(client, members, compression, per_shard):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        as_mds = {"format": "mds", "compression": compression, "samples_per_shard": per_shard}
        shardwright.reshard(written(members, root), root / "mds", cluster=client, **as_mds)
        shardwright.reshard(root / "mds", root / "tar", format="webdataset", cluster=client)
        assert tar_members(root / "tar") == members


@settings(max_examples=25)
@given(datasets(shapes))
def test_extract_and_convert(client, members):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        assert not shardwright.extract(written(members, root), root / "files", cluster=client).findings
        shardwright.convert(root / "files", root / "again", cluster=client)
        assert list(tar_members(root / "again").items()) == list(members.items())


@settings(max_examples=15)
@given(datasets(lambda _: st.fixed_dictionaries({"a.bin": st.binary(), "txt": st.binary()})), st.data())
def test_subset_and_merge(client, members, data):
    keys = list(dict.fromkeys(name.partition(".")[0] for _, name in members))
    count = data.draw(st.integers(1, len(keys) - 1))
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        path = written(members, root)
        shardwright.subset(path, root / "a", take=count, seed=data.draw(st.integers(0, 9)), cluster=client)
        rest = set(shardwright.stats(path, cluster=client)["id"]) - set(shardwright.stats(root / "a")["id"])
        shardwright.subset(path, root / "b", ids=rest, format="mds", cluster=client)
        shardwright.merge([root / "a", root / "b"], root / "whole", cluster=client)
        assert tar_members(root / "whole") == members
