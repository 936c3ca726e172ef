"""Coloured points from textured GLB files: `shardwright convert` against trimesh in a process pool.

Both sides run as commands, so their start counts. Both read each mesh, decode its texture, draw 125,000
points with colours blended from four pixels, and write the same members. Only shardwright also welds the
mesh, measures its topology and records checksums.
"""

import argparse
import io
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
import webdataset
from PIL import Image

from benchmarks.harness import SHARDWRIGHT, processor_time, run, scratch, show_ratio, take_turns

POINTS, SHARDS, VARIANTS = 125_000, 10, 4


def write_shard(paths: list[Path], shard: Path) -> None:
    with webdataset.TarWriter(str(shard)) as writer:
        for path in paths:
            (mesh,) = trimesh.load_scene(path, process=False).geometry.values()
            mesh.visual.material = mesh.visual.material.to_simple()
            points, _, colors = trimesh.sample.sample_surface(mesh, POINTS, sample_color=True)
            arrays = {
                "vertices.npy": mesh.vertices.astype(np.float32),
                "faces.npy": mesh.faces.astype(np.int32),
                "pcd.npy": points.astype(np.float32),
                "colors.npy": colors[:, :3].astype(np.uint8),
            }
            writer.write({"__key__": path.stem, **arrays, "json": {"id": path.stem}})


def peer(source: Path, out: Path) -> None:
    paths = sorted(source.iterdir())
    out.mkdir()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)) if sys.platform == "linux" else None) as pool:
        shards = [out / f"train-{number:05d}.tar" for number in range(SHARDS)]
        list(pool.map(write_shard, [paths[number::SHARDS] for number in range(SHARDS)], shards))


def textured_torus(faces: int, side: int, image_format: str, seed: int) -> bytes:
    """The texture is smooth blots with a fine grain, and compresses about as a photograph does."""
    rng, sections = np.random.default_rng(seed), round((faces / 2) ** 0.5)
    blots = Image.fromarray(rng.integers(0, 250, (32, 32, 3), np.uint8)).resize((side, side))
    pixels = np.asarray(blots).clip(0, 250) + rng.integers(0, 4, (side, side, 1), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), image_format)
    torus = trimesh.creation.torus(2, 0.5 + seed / 10, sections, sections)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.open(file))
    torus.visual = trimesh.visual.TextureVisuals(torus.vertices[:, :2] / 6 + 0.5, material)
    return torus.export(file_type="glb")


def compare(faces: int, image_format: str, arguments: argparse.Namespace) -> None:
    count, side = arguments.meshes, arguments.side
    files = [textured_torus(faces, side, image_format, seed) for seed in range(VARIANTS)]
    with scratch() as folder:
        source, out = folder / "source", folder / "out"
        source.mkdir()
        for number in range(count):
            (source / f"{number:05d}.glb").write_bytes(files[number % VARIANTS])
        options = ["--attributes", "colors", "--points", POINTS, "--samples-per-shard", -(-count // SHARDS)]
        runners = {
            "ours": partial(run, *SHARDWRIGHT, "convert", source, out, *options),
            "peer": partial(run, sys.executable, "-m", "benchmarks.colors", "--peer", source, out),
        }
        runners["ours"]()  # The first run may have to compile.
        shutil.rmtree(out)
        clock = processor_time if arguments.cpu else time.perf_counter
        seconds = take_turns(
            runners, arguments.rounds, partial(shutil.rmtree, out), warm_up=False, clock=clock
        )
        label = f"{count} meshes of {faces:,} faces with a {image_format} of {side:,} x {side:,}"
        show_ratio(label, seconds["ours"], seconds["peer"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=int, action="append")
    parser.add_argument("--image", choices=["JPEG", "PNG"], action="append")
    parser.add_argument("--side", type=int, default=1024, help="of the textures, in pixels")
    parser.add_argument("--meshes", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument(
        "--cpu", action="store_true", help="compare processor time, on a machine that is busy"
    )
    parser.add_argument("--peer", nargs=2, type=Path, metavar=("SRC", "OUT"), help="run only the peer")
    arguments = parser.parse_args()
    if arguments.peer:
        peer(*arguments.peer)
        return
    for image_format in arguments.image or ("JPEG", "PNG"):
        for faces in arguments.faces or (4000, 90_000):
            compare(faces, image_format, arguments)


if __name__ == "__main__":
    main()
