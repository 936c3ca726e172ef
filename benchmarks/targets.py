"""Training targets: `shardwright convert --step` against Open3D, libigl and scikit-image in a process pool.

Both sides run as commands, so their start counts. The meshes are bumpy tori in binary PLY files. A dirty one
lacks one face in 29, and the rest are unwelded and wound at random. `sdf` answers 100,000 queries near the
surface and 25,000 around it. Only shardwright also draws a cloud, measures topology and records checksums.
"""

import argparse
import shutil
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh

from benchmarks import target_peers as peers
from benchmarks.harness import SHARDWRIGHT, processor_time, run, scratch, show_ratio, take_turns
from tests.support.peers import peer_python

VARIANTS = 4


class Case(NamedTuple):
    step: str
    peers: list[str]
    meshes: tuple[int, int]
    """How many are taken of 4,000 faces, and how many of more."""
    dirty: bool = False


SDF = f"sdf(near={peers.NEAR}, uniform={peers.UNIFORM})"
CASES = {
    "sdf": Case(SDF, ["sdf_open3d", "sdf_igl"], (40, 12)),
    "dirty": Case(SDF, ["sdf_open3d"], (16, 8), dirty=True),
    "voxels": Case(f"voxels(resolution={peers.VOXELS})", ["voxels_open3d"], (128, 240)),
    "views": Case(
        f"views(count={peers.VIEWS}, size={peers.VIEW_SIZE}, images=None)", ["views_open3d"], (16, 12)
    ),
    "close": Case(f"close(resolution={peers.CLOSE})", ["close_igl"], (8, 8)),
}


def mesh_file(faces: int, seed: int, dirty: bool) -> bytes:
    rng, sections = np.random.default_rng(seed), round((faces / 2) ** 0.5)
    torus = trimesh.creation.torus(1, 0.4, sections, sections)
    vertices = torus.vertices + 0.15 * np.sin(torus.vertices @ rng.normal(0, 2, (3, 3)))
    triangles = np.array(torus.faces)
    if dirty:
        kept = np.delete(triangles, np.s_[::29], axis=0)
        vertices = vertices[rng.permuted(kept, axis=1)].reshape(-1, 3)
        triangles = np.arange(kept.size).reshape(-1, 3)
    return trimesh.Trimesh(vertices, triangles, process=False).export(file_type="ply")


def compare(name: str, faces: int, arguments: argparse.Namespace) -> None:
    case = CASES[name]
    count = arguments.meshes or case.meshes[faces > 4000]
    files = [mesh_file(faces, seed, case.dirty) for seed in range(VARIANTS)]
    with scratch() as folder:
        source, out = folder / "source", folder / "out"
        source.mkdir()
        for number in range(count):
            (source / f"{number:05d}.ply").write_bytes(files[number % VARIANTS])
        ours = ["convert", source, out, "--step", case.step, "--samples-per-shard", -(-count // peers.SHARDS)]
        theirs = [peer_python("meshes"), Path(peers.__file__)]
        runners = {job: partial(run, *theirs, job, source, out) for job in case.peers}
        runners["ours"] = partial(run, *SHARDWRIGHT, *ours)
        runners["ours"]()  # The first run may have to compile.
        shutil.rmtree(out)
        clock = processor_time if arguments.cpu else time.perf_counter
        seconds = take_turns(
            runners, arguments.rounds, partial(shutil.rmtree, out), warm_up=False, clock=clock
        )
        for job in case.peers:
            show_ratio(f"{name}, {count} meshes of {faces:,} faces, {job}", seconds["ours"], seconds[job])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--faces", type=int, action="append")
    parser.add_argument("--meshes", type=int)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument(
        "--cpu", action="store_true", help="compare processor time, on a machine that is busy"
    )
    arguments = parser.parse_args()
    for name in arguments.case or CASES:
        for faces in arguments.faces or (4000, 90_000):
            compare(name, faces, arguments)


if __name__ == "__main__":
    main()
