"""Datasets that are written from an open one, or under it."""

import gzip

import numpy as np
import pytest

import shardwright
from tests.support import codes, tar_members
from tests.support.downloads import npy


def test_members_that_were_read_inflated_are_gzipped_again(tmp_path):
    files = {"t.txt.gz": b"hi", "a.npy.gz": npy(np.arange(3)), "b.bin.gz": b"\0\1"}
    shardwright.write_dataset([{name: gzip.compress(data) for name, data in files.items()}], tmp_path / "a")
    shardwright.write_dataset(shardwright.open_dataset(tmp_path / "a", gunzip=True), tmp_path / "b")
    written = {name.partition(".")[2]: data for (_, name), data in tar_members(tmp_path / "b").items()}
    assert {name: gzip.decompress(written[name]) for name in files} == files


def test_the_classes_of_a_dataset_that_was_written_again_ask_for_opening_it_again(tmp_path):
    shardwright.write_dataset([{"json": {"category": "chair"}}], tmp_path)
    dataset = shardwright.open_dataset(tmp_path)
    shardwright.write_dataset([{"json": {"category": "table"}}], tmp_path, overwrite=True)
    with pytest.raises(shardwright.DataError) as raised:
        dataset.classes_of("category")
    assert codes(raised.value.findings) == ["shard-changed"]
