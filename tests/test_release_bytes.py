"""The shards and fingerprints of release f17ab9c. `data/released.json` was written by that release."""

import hashlib
import json
from pathlib import Path

import pytest

import shardwright
from shardwright.storage import FileInfo, local_listing

DATA = Path(__file__).parent / "data"
PYRAMID = "v 0 0 0\nv {0} 0 0\nv {0} 1 0\nv 0 1 0\nv 0.5 0.5 2\nv 0.5 0.5 2.001\n"
SIDES = "f 1 4 3 2\nf 1 2 5\nf 2 3 5\nf 3 4 6\nf 4 1 6\n"
CASES = {
    "plain": ("obj_pcd", {}),
    "mds": ("obj_pcd", {"format": "mds", "hashes": ["xxh64"]}),
    "by size": ("obj_pcd", {"shard_size": "40kB", "members": ["pcd", "json"], "seed": 3}),
    "resampled": ("obj_pcd", {"points": 5, "seed": 2, "normalize": "cube"}),
    "farthest": ("obj_pcd", {"points": 5, "sampling": "farthest", "normalize": "sphere"}),
    "meshes": ("meshes", {"split_ratio": "train=0.5,test=0.5"}),
    "meshes by size": ("meshes", {"shard_size": "210kB", "normalize": "sphere"}),
    "meshes welded": ("meshes", {"weld": 0.01, "normals": True, "points": 7, "seed": 1}),
    "meshes farthest": ("meshes", {"points": 9, "sampling": "farthest", "normalize": "cube"}),
    "text": ("text", {}),
}


def make_source(kind, root):
    if kind == "obj_pcd":
        return DATA / "stored/v1/source"
    cloud = "".join(f"{n % 3} {n // 3} {n / 8} 0 0 1\n" for n in range(12))
    meshes = {f"tall/{width}.obj": PYRAMID.format(width) + SIDES for width in (1, 2, 3)}
    files = {
        "meshes": meshes | {"tall/3.xyz": cloud, "flat/scan.xyz": cloud},
        "text": {f"{number}.txt": f"Genus {number}.\n" for number in range(3)},
    }[kind]
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def written(case, folder, cluster=None):
    kind, options = CASES[case]
    limit = {} if "shard_size" in options else {"samples_per_shard": 3}
    out = folder / "out"
    with pytest.MonkeyPatch.context() as patch:
        # Real stamps hold the files' times, which differ in every checkout.
        patch.setattr(
            local_listing, "file_info", lambda status: FileInfo(status.st_size, str(status.st_size))
        )
        shardwright.convert(make_source(kind, folder / "source"), out, cluster=cluster, **limit, **options)
    manifest = json.loads((out / ".shardwright/manifest.json").read_text())
    return {
        shard["path"]: [hashlib.sha1((out / shard["path"]).read_bytes()).hexdigest(), shard["fingerprint"]]
        for shard in manifest["shards"]
    }


@pytest.mark.parametrize("case", CASES)
def test_the_same_command_gives_the_same_bytes_and_fingerprints(case, tmp_path, client):
    assert written(case, tmp_path, client) == json.loads((DATA / "released.json").read_text())[case]
