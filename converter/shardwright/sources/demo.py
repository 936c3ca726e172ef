"""A made-up dataset in the obj/pcd layout, for the demo, the tests and the benchmarks."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from shardwright.codecs.npy import member_buffers
from shardwright.codecs.npz import encode_npz
from shardwright.sources.demo_shapes import Mesh, surface
from shardwright.storage import Location, PathLike, locate

MOST_HOLES_A_COMPONENT = 5
MOST_HOLES = 10

_COMPONENT_ODDS = np.cumsum([0.35, 0.2, 0.15, 0.1, 0.1])
_GENUS_ODDS = np.cumsum([0.22, 0.33, 0.2, 0.12, 0.08])
_FILES_A_FOLDER = 500
_BATCH = 256
_VERTICES_WORTH_THREADS = 2000


def make_dataset(
    root: PathLike,
    *,
    samples: int,
    vertices: int,
    points: int,
    seed: int = 0,
    compressed: bool = True,
    on_progress: Callable[[int], object] | None = None,
) -> list[str]:
    """Write `samples` labelled shapes of about `vertices` vertices each, and return their ids.

    The first four fifths are the split `train`, and the rest are `test`. A sample depends on the seed
    and its own number alone, so a larger dataset starts with the samples of a smaller one.
    `on_progress` hears how many samples are written.
    """
    folder = locate(root)
    ids = [f"s{xxhash.xxh3_64_hexdigest(f'{seed} {number}'.encode())}" for number in range(samples)]

    def write_sample(number: int) -> str:
        random = np.random.default_rng([seed, number])
        genera = _choose_genera(random)
        mesh = _arrange(random, genera, vertices * random.uniform(0.7, 1.3))
        name = f"part_{number // _FILES_A_FOLDER}/{ids[number]}"
        arrays = {"vertices": mesh[0], "faces": mesh[1]}
        _write(folder / f"obj/{name}.npz", encode_npz(arrays, compressed=compressed))
        _write(folder / f"pcd/{name}.npy", b"".join(member_buffers(_scatter(random, mesh, points))))
        code = [genera.count(genus) for genus in range(MOST_HOLES_A_COMPONENT + 1)]
        return f'{ids[number]},{sum(genera)},{len(genera)},"{code}"'

    rows = ["id,genus,components,sample_code"]
    threads = min(8, os.cpu_count() or 1) if vertices >= _VERTICES_WORTH_THREADS else 1
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, samples, _BATCH):
            numbers = range(start, min(start + _BATCH, samples))
            for row in pool.map(write_sample, numbers) if threads > 1 else map(write_sample, numbers):
                rows.append(row)
                if on_progress:
                    on_progress(len(rows) - 1)
    cut = samples * 4 // 5
    _write_lines(folder / "splits/full/train.txt", ids[:cut])
    _write_lines(folder / "splits/full/test.txt", ids[cut:])
    _write_lines(folder / "metadata.csv", rows)
    return ids


def _choose_genera(random: np.random.Generator) -> list[int]:
    components = 1 + int(np.searchsorted(_COMPONENT_ODDS, random.random()))
    while (genera := np.searchsorted(_GENUS_ODDS, random.random(components))).sum() > MOST_HOLES:
        pass
    return [int(genus) for genus in genera]


def _arrange(random: np.random.Generator, genera: Sequence[int], budget: float) -> Mesh:
    """Bent and turned surfaces round a circle, each in a ball of its own, and all in the unit ball."""
    count = len(genera)
    circle = 1 / np.sin(np.pi / count) if count > 1 else 0.0
    view = _rotation(random)
    all_vertices, all_faces, offset = [], [], 0
    for place, genus in enumerate(genera):
        vertices, faces = surface(genus, budget * (genus + 1) / (sum(genera) + count))
        angle = 2 * np.pi * place / count
        centre = circle * np.array([np.cos(angle), np.sin(angle), 0])
        vertices = _bend(random, vertices) @ (_rotation(random) / (circle + 1)) + centre @ view / (circle + 1)
        all_vertices.append(vertices)
        all_faces.append(faces + offset)
        offset += len(vertices)
    return np.concatenate(all_vertices), np.concatenate(all_faces)


def _bend(random: np.random.Generator, vertices: NDArray[np.float64]) -> NDArray[np.float64]:
    """A stretch and a wave too gentle to make the surface cross itself."""
    stretch, phase = random.uniform(0.75, 1, 3), random.uniform(0, 2 * np.pi, 3)
    bent: NDArray[np.float64] = vertices * stretch + 0.11 * np.sin(2.2 * vertices[:, [1, 2, 0]] + phase)
    return bent * float(0.96 / np.sqrt(np.einsum("ij,ij->i", bent, bent).max()))


def _rotation(random: np.random.Generator) -> NDArray[np.float64]:
    w, x, y, z = random.normal(size=4).tolist()
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    turn: NDArray[np.float64] = 2 / (w * w + x * x + y * y + z * z) * (w * cross + cross @ cross)
    return np.eye(3) + turn


def _scatter(random: np.random.Generator, mesh: Mesh, count: int) -> NDArray[np.float64]:
    """Points spread evenly over the surface."""
    vertices, faces = mesh
    origin = vertices.take(faces[:, 0], axis=0)
    one, other = (vertices.take(faces[:, corner], axis=0) - origin for corner in (1, 2))
    dot = "ij,ij->i"
    squares = np.einsum(dot, one, one) * np.einsum(dot, other, other) - np.einsum(dot, one, other) ** 2
    areas = np.cumsum(np.sqrt(np.abs(squares)))
    picked = np.searchsorted(areas, random.random(count) * areas[-1])
    low, high = np.sort(random.random((2, count, 1)), axis=0)
    points: NDArray[np.float64] = origin[picked] + low * one[picked] + (high - low) * other[picked]
    return points


def _write_lines(file: Location, lines: Sequence[str]) -> None:
    file.write_bytes("".join(f"{line}\n" for line in lines).encode())


def _write(file: Location, data: bytes) -> None:
    if file.is_local:
        # A sync for each file would take longer than all the rest. metadata.csv comes last, and is synced.
        os.makedirs(file.parent.address, exist_ok=True)
        Path(file.address).write_bytes(data)
    else:
        file.write_bytes(data)
