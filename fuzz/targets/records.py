"""The records in `.shardwright/`, damaged beside sound shards."""

import functools
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import shardwright
from fuzz.target import Target
from fuzz.targets.shards import validate
from shardwright.shards.manifest import JOURNAL, MANIFEST, MERGE_JOURNAL, Journal
from shardwright.sources.demo import make_dataset
from tests.support import mds


@functools.cache
def converted():
    """The files of a small dataset. Another process makes it, so that no cluster's threads run here."""
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "out")
        make_dataset(source, samples=3, vertices=20, points=4)
        command = [sys.executable, "-m", "shardwright", "convert", source, out, "--no-geometry"]
        subprocess.run(command, check=True, capture_output=True)
        return {file.relative_to(out): file.read_bytes() for file in out.rglob("*") if file.is_file()}


def record(name, data, folder):
    if not (folder / MANIFEST).exists():
        for path, content in converted().items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(content)
    (folder / name).write_bytes(data)
    validate(folder)
    with suppress(shardwright.ShardwrightError):
        shardwright.stats(folder)
    with suppress(shardwright.ShardwrightError):
        if dataset := shardwright.open_dataset(folder):
            dataset[len(dataset) - 1]


def manifests():
    return [json.dumps(json.loads(converted()[Path(MANIFEST)])).encode()]


def journals():
    return [Journal("webdataset", ["train/train-00000.tar"], holds).encode() for holds in (True, False)]


def merge_journal(data, folder):
    root = folder / "root"
    shutil.rmtree(root, ignore_errors=True)
    mds.write_texts(root / "0", [["a"]], zstd=True)
    (root / "0/index.json").unlink()
    (root / MERGE_JOURNAL).parent.mkdir()
    (root / MERGE_JOURNAL).write_bytes(data)
    try:
        shardwright.merge_shard_groups(root)
    finally:
        assert list(folder.iterdir()) == [root]
        assert any(file.is_file() for file in root.rglob("shard.*"))


def merge_journals():
    with tempfile.TemporaryDirectory() as scratch:
        mds.write_texts(Path(scratch), [["a"]], zstd=True)
        entries = json.loads(Path(scratch, "index.json").read_text())["shards"]
    return [json.dumps({"version": 1, "groups": {"0": entries}}).encode()]


TARGETS = [
    Target("manifest", functools.partial(record, MANIFEST), manifests),
    Target("journal", functools.partial(record, JOURNAL), journals),
    Target("merge-journal", merge_journal, merge_journals),
]
