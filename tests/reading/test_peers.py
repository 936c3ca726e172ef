"""Other readers get our values from our shards, and we get theirs from theirs."""

import json
import textwrap

import numpy as np
import pytest
import webdataset

from shardwright import open_dataset
from tests.support.peers import run_with
from tests.support.tars import plain

pytestmark = pytest.mark.slow

PIXELS = np.arange(24, dtype="u1").reshape(2, 4, 3)

PRINT_ROWS = """
    import json, sys
    import numpy as np

    def show(rows):
        rows = {row["__key__"]: {name: row[name] for name in row if name[:2] != "__"} for row in rows}
        print(json.dumps(rows, default=lambda value: value.tolist()))
"""


def as_lists(rows):
    values = {row["__key__"]: {name: row[name] for name in row if name[:2] != "__"} for row in rows}
    return json.loads(json.dumps(values, default=lambda value: value.tolist()))


def shown_by(peer, script, *arguments):
    output = run_with(peer, textwrap.dedent(PRINT_ROWS) + textwrap.dedent(script), *arguments)
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"')]


@pytest.fixture(scope="module")
def ours(clean_converted):
    return {split: as_lists(open_dataset(clean_converted, split)) for split in ("train", "test")}


def test_webdataset_reads_ours(clean_converted, ours):
    pattern = f"{clean_converted}/train/train-{{00000..00002}}.tar"
    assert as_lists(webdataset.WebDataset(pattern, shardshuffle=False).decode()) == ours["train"]


@pytest.mark.parametrize("name", ["%06d.tar", "%06d.tar.gz"])
def test_we_read_webdatasets(name, tmp_path):
    samples = [
        {
            "__key__": f"folder/{number}",
            "cls": number,
            "txt": "ü" * number,
            "json": {"n": [number]},
            "x.npy": np.arange(number, dtype="f2"),
            "npz": {"a": PIXELS},
            "png": PIXELS + number,
            "ppm": PIXELS,
            "mp": {"n": number},
            "pickle": {number},
            "bin": bytes(number),
        }
        for number in range(7)
    ]
    with webdataset.ShardWriter(str(tmp_path / name), maxcount=3, verbose=0, compress="gz" in name) as writer:
        for sample in samples:
            writer.write(sample)
    dataset = open_dataset(tmp_path, allow_pickle=True)
    assert plain(list(dataset)) == plain(dataset[:]) == plain(samples)


def test_hugging_face_reads_ours_and_we_read_what_it_reads(clean_converted, ours, tmp_path):
    """It has no writer of WebDataset shards, so the two readers are compared on webdataset's."""
    with webdataset.ShardWriter(str(tmp_path / "train-%d.tar"), maxcount=6, verbose=0) as writer:
        for n in range(8):
            writer.write({"__key__": f"a/{n}", "cls": n, "txt": f"é{n}", "png": PIXELS + n, "json": {"n": n}})
    script = """
        from datasets import load_dataset

        out, theirs, cache = sys.argv[1:]
        for split in ("train", "test"):
            show(load_dataset(out, split=split, cache_dir=cache))
        show(load_dataset("webdataset", data_dir=out, split="train", streaming=True, cache_dir=cache))
        rows = load_dataset("webdataset", data_files=theirs + "/*.tar", split="train", cache_dir=cache)
        show(row | {"png": np.array(row["png"])} for row in rows)
    """
    shown = shown_by("datasets", script, clean_converted, tmp_path, tmp_path / ".cache")
    assert shown == [ours["train"], ours["test"], ours["train"], as_lists(open_dataset(tmp_path))]


def test_ray_reads_ours_and_we_read_rays(clean_converted, ours, tmp_path):
    script = """
        import ray

        out, theirs = sys.argv[1:]
        ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100_000_000, log_to_driver=False)
        show(ray.data.read_webdataset(out + "/train").take_all())
        rows = [{"__key__": f"k{n}", "cls": n, "txt": f"é{n}", "bin": bytes([n])} for n in range(6)]
        ray.data.from_items(rows, override_num_blocks=2).write_webdataset(theirs)
        options = {"filerename": lambda name: "x" + name, "fileselect": ["*1.*", "*4.*"], "suffixes": ["cls"]}
        show(ray.data.read_webdataset(theirs, **options).take_all())
    """
    train, selected = shown_by("ray", script, clean_converted, tmp_path)
    assert train == ours["train"]
    assert {one["__key__"]: (one["cls"], one["txt"], one["bin"]) for one in open_dataset(tmp_path)} == {
        f"k{n}": (n, f"é{n}", bytes([n])) for n in range(6)
    }
    dataset = open_dataset(tmp_path, rename=lambda name: "x" + name, files=["*1.*", "*4.*"], members=["cls"])
    assert as_lists(dataset) == selected == {"xk1": {"cls": 1}, "xk4": {"cls": 4}}
