"""Folders of OBJ and PLY files: `shardwright convert` against a process pool with trimesh and webdataset.

Both sides run as commands, so their start counts. Both read each mesh, sample 8,192 points from its
surface and write the same four members. Only shardwright also measures topology and records checksums.
The peer loads with `process=False`, which is trimesh's fastest way and keeps the file's indices.
"""

import argparse
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
import webdataset

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns, write_in_pool

# Files of each kind: enough for the peer to need several seconds.
KINDS = {"OBJ": 100, "text PLY": 60, "binary PLY": 600}
SHARDS = 10
VARIANTS = 5


def write_shard(paths: list[Path], shard: Path) -> None:
    with webdataset.TarWriter(str(shard)) as writer:
        for path in paths:
            mesh = trimesh.load_mesh(path, process=False)
            points, _ = trimesh.sample.sample_surface(mesh, 8192)
            arrays = {
                "vertices.npy": mesh.vertices.astype(np.float32),
                "faces.npy": mesh.faces.astype(np.int32),
                "pcd.npy": points.astype(np.float32),
            }
            writer.write({"__key__": path.stem, **arrays, "json": {"id": path.stem}})


def make_folder(folder: Path, kind: str, count: int, vertices: int) -> None:
    folder.mkdir()
    sections, extension = round(vertices**0.5), kind[-3:].lower()
    options = {"encoding": "ascii"} if kind == "text PLY" else {}
    tori = (trimesh.creation.torus(2 + n, 0.5, sections, sections) for n in range(VARIANTS))
    files = [torus.export(file_type=extension, **options) for torus in tori]
    for number in range(count):
        data = files[number % VARIANTS]
        (folder / f"{number:05d}.{extension}").write_bytes(data.encode() if isinstance(data, str) else data)


def compare(kind: str, count: int, vertices: int, rounds: int) -> None:
    with scratch() as folder:
        source, out = folder / "source", folder / "out"
        make_folder(source, kind, count, vertices)
        ours = [*SHARDWRIGHT, "convert", source, out, "--samples-per-shard", -(-count // SHARDS)]
        theirs = [sys.executable, "-m", "benchmarks.mesh_folders", "--peer", source, out]
        runners = {"ours": partial(run, *ours), "peer": partial(run, *theirs)}
        seconds = take_turns(runners, rounds, between=partial(shutil.rmtree, out))
        show_ratio(f"{count} {kind} files of {vertices:,} vertices", seconds["ours"], seconds["peer"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=KINDS, action="append")
    parser.add_argument("--files", type=int, help="of each kind")
    parser.add_argument("--vertices", type=int, default=45_000)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--peer", nargs=2, type=Path, metavar=("SRC", "OUT"), help="run only the peer")
    arguments = parser.parse_args()
    if arguments.peer:
        write_in_pool(write_shard, *arguments.peer, SHARDS)
        return
    for kind in arguments.kind or KINDS:
        compare(kind, arguments.files or KINDS[kind], arguments.vertices, arguments.rounds)


if __name__ == "__main__":
    main()
