"""The peers of `benchmarks.targets`: `python target_peers.py JOB SRC OUT`.

Each is a process pool with one thread a process. It imports only the library that it needs, takes the arrays
straight out of the PLY files, and writes the mesh and the same targets to one tar file for each task.
"""

import importlib
import io
import os
import re
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

NEAR, UNIFORM = 100_000, 25_000
VOXELS, CLOSE, VIEWS, VIEW_SIZE = 128, 128, 8, 512
SHARDS = 4


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    header, body = path.read_bytes().split(b"end_header\n", 1)
    count = int(re.search(rb"element vertex (\d+)", header)[1])
    faces = np.frombuffer(body, "u1, (3,)<i4", offset=12 * count)["f1"]
    return np.frombuffer(body, "<f4", 3 * count).reshape(-1, 3).copy(), faces.copy()


def cube(vertices: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of the box and its longest side."""
    columns = vertices.T.copy()
    low, high = columns.min(axis=1), columns.max(axis=1)
    return (low + high) / 2, float((high - low).max())


def queries(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    rng, (centre, size) = np.random.default_rng(0), cube(vertices)
    a, b, c = vertices[faces.T]
    totals = np.linalg.norm(np.cross(b - a, c - a), axis=1).cumsum(dtype=float)
    rows = totals.searchsorted(rng.random(NEAR) * totals[-1])
    u, v = rng.random((2, NEAR, 1), np.float32)
    near = a[rows] + np.minimum(u, v) * (b - a)[rows] + abs(u - v) * (c - a)[rows]
    near += (
        rng.standard_normal((NEAR, 3), np.float32)
        * np.float32([0.005, 0.05]).repeat(NEAR // 2)[:, None]
        * size
    )
    return np.vstack([near, centre + (rng.random((UNIFORM, 3), np.float32) - 0.5) * 1.1 * size])


def scene_of(vertices: np.ndarray, faces: np.ndarray):
    import open3d

    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(vertices, faces.view(np.uint32))
    return scene


def sdf_open3d(vertices: np.ndarray, faces: np.ndarray) -> dict:
    """One ray a point, which is its fastest setting, and is wrong where that ray finds a hole."""
    points = queries(vertices, faces)
    distances = scene_of(vertices, faces).compute_signed_distance(points, nthreads=1).numpy()
    return {"sdf.npy": np.column_stack([points, distances])}


def signed_by_igl(points: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Pseudonormals are its fastest way to a sign, and need a closed mesh."""
    import igl

    arrays = points.astype(float), vertices.astype(float), faces.astype(np.int64)
    return igl.signed_distance(*arrays, igl.SIGNED_DISTANCE_TYPE_PSEUDONORMAL)[0]


def sdf_igl(vertices: np.ndarray, faces: np.ndarray) -> dict:
    points = queries(vertices, faces)
    return {"sdf.npy": np.column_stack([points, signed_by_igl(points, vertices, faces)]).astype(np.float32)}


def voxels_open3d(vertices: np.ndarray, faces: np.ndarray) -> dict:
    """As TRELLIS does it."""
    from open3d import geometry, utility

    centre, size = cube(vertices)
    mesh = geometry.TriangleMesh(
        utility.Vector3dVector(vertices.astype(float)), utility.Vector3iVector(faces)
    )
    bounds = centre - 0.55 * size, centre + 0.55 * size
    grid = geometry.VoxelGrid.create_from_triangle_mesh_within_bounds(mesh, 1.1 * size / VOXELS, *bounds)
    return {"voxels.npy": np.array([voxel.grid_index for voxel in grid.get_voxels()])}


def views_open3d(vertices: np.ndarray, faces: np.ndarray) -> dict:
    """Only depth maps, from cameras as far away as ours."""
    scene, (centre, _) = scene_of(vertices, faces), cube(vertices)
    distance, maps = np.linalg.norm(vertices - centre, axis=1).max() / np.sin(np.radians(20)), []
    for number in range(VIEWS):
        height, angle = 1 - (2 * number + 1) / VIEWS, number * np.pi * (3 - 5**0.5)
        level = (1 - height**2) ** 0.5
        eye = centre + distance * np.array([level * np.sin(angle), height, level * np.cos(angle)])
        rays = scene.create_rays_pinhole(40, centre, eye, [0, 1, 0], VIEW_SIZE, VIEW_SIZE)
        depth = scene.cast_rays(rays, nthreads=1)["t_hit"].numpy()
        maps.append(np.where(np.isfinite(depth), depth, 0))
    return {"depth.npy": np.stack(maps)}


def close_igl(vertices: np.ndarray, faces: np.ndarray) -> dict:
    """Marching cubes on a grid of unsigned distances over the mesh's box. Inner shells stay."""
    import igl
    from skimage.measure import marching_cubes

    cell = 1.1 * cube(vertices)[1] / CLOSE
    low = vertices.min(axis=0) - 2 * cell
    shape = np.ceil((vertices.max(axis=0) - low) / cell).astype(int) + 3
    points = np.indices(shape).reshape(3, -1).T * cell + low
    squares = igl.point_mesh_squared_distance(points, vertices.astype(float), faces.astype(np.int64))[0]
    places, triangles, *_ = marching_cubes(np.sqrt(squares).reshape(shape), 0.9 * cell)
    return {"vertices.npy": np.float32(places * cell + low), "faces.npy": triangles}


def write_shard(job: str, paths: list[Path], shard: Path) -> None:
    with tarfile.open(shard, "w") as tar:
        for path in paths:
            vertices, faces = read(path)
            members = {"vertices.npy": vertices, "faces.npy": faces} | globals()[job](vertices, faces)
            for suffix, array in members.items():
                np.save(data := io.BytesIO(), array)
                info = tarfile.TarInfo(f"{path.stem}.{suffix}")
                info.size = data.tell()
                data.seek(0)
                tar.addfile(info, data)


def main(job: str, source: str, out: str) -> None:
    os.environ |= {"OMP_NUM_THREADS": "1", "IGL_NUM_THREADS": "1"}
    importlib.import_module(job.partition("_")[2])  # Once, before the pool forks.
    paths, cores = sorted(Path(source).iterdir()), len(os.sched_getaffinity(0))
    Path(out).mkdir()
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:
        shards = [Path(out, f"{number}.tar") for number in range(SHARDS)]
        list(pool.map(partial(write_shard, job), [paths[n::SHARDS] for n in range(SHARDS)], shards))


if __name__ == "__main__":
    main(*sys.argv[1:])
