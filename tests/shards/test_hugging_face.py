"""`.huggingface.yaml`, without which `load_dataset` takes the types from five samples."""

import json

import numpy as np
import pytest

from shardwright import write_dataset
from tests.support.peers import run_with

FILE = ".huggingface.yaml"


def samples():
    """The first six show nothing of what the last has."""
    for n in range(7):
        late = int(n == 6)
        labels = {
            "genus": 0 if late else None,
            "size": 1.5 if late else 1,
            "never": None,
            "né \U0001f600": "x",
        }
        labels |= {"code": [[1.5]] * late, "parts": [{"name": "leg", "at": [n]}] * late, "box": {"side": n}}
        arrays = {"faces.npy": np.zeros((late, 3), "i4"), "vertices.npy": np.ones((1, 3), "f4")}
        yield {
            "__key__": f"k{n}",
            "json": {"id": f"k{n}"} | labels,
            "cls": n,
            "txt": "a" if late else None,
        } | arrays


@pytest.mark.slow
def test_load_dataset_reads_samples_that_are_unlike_the_first(out, client, tmp_path):
    write_dataset(samples(), out, cluster=client)
    script = """
        import datasets, json, sys
        out, cache = sys.argv[1:]
        for streaming in (False, True):
            rows = datasets.load_dataset(out, split="train", cache_dir=cache, streaming=streaming)
            print(json.dumps([row | {"__url__": None} for row in rows], default=lambda array: array.tolist()))
    """
    expected = json.loads(
        json.dumps([one | {"__url__": None} for one in samples()], default=np.ndarray.tolist)
    )
    output = run_with("datasets", script, out, tmp_path / "cache")
    assert list(map(json.loads, output.splitlines())) == [expected, expected]


def test_the_file_follows_the_dataset_unless_it_is_the_user_s(out, client):
    def write(members, **options):
        write_dataset([{"__key__": "a"} | members], out, cluster=client, overwrite=True, **options)
        return (out / FILE).read_text() if (out / FILE).exists() else None

    features = json.loads(write({"x.npy": np.ones((1, 2), "u1")}).partition("\n")[2])["dataset_info"][
        "features"
    ]
    assert features[0] == {"name": "x.npy", "list": {"list": "uint8"}}
    assert write({"json": [1]}) is None
    assert write({"json": {"id": "a"}}) is not None
    assert write({"json": {"txt": 1}, "txt": "a", "cls": 1}).count('"txt"') == 2
    assert write({"cls": 1}, format="mds") is None
    (out / FILE).write_text("mine")
    assert write({"cls": 1}) == write({"npz": {"a": np.ones(1)}}) == "mine"
