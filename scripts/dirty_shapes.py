"""A folder of meshes with known defects and copies, for the browser's pictures and its tests."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from shardwright.codecs.meshes import encode_mesh


def ring(rng, around, across):
    """A closed, knobbly ring. No two have the same proportions."""
    u, v = np.indices((around, across)).reshape(2, -1)
    a, b = 2 * np.pi * u / around, 2 * np.pi * v / across

    def wave(height):
        return sum(rng.uniform(0, height) * np.sin(n * a + rng.uniform(0, 7)) for n in (2, 3, 5))

    tube = rng.uniform(0.22, 0.36) * (1 + wave(0.17))
    reach = 1 + wave(0.08) + tube * np.cos(b)
    vertices = np.stack([reach * np.cos(a), reach * np.sin(a), tube * np.sin(b) + wave(0.12)], -1)
    p, q, r, s = (
        (u + du) % around * across + (v + dv) % across for du, dv in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    return vertices * rng.uniform(0.7, 1.3, 3), np.concatenate([np.c_[p, q, r], np.c_[p, r, s]])


def _patch(vertices, faces):
    """The thirtieth of the faces that is nearest to the first vertex."""
    distances = np.linalg.norm(vertices[faces].mean(axis=1) - vertices[0], axis=1)
    return distances < np.quantile(distances, 1 / 30)


def with_hole(vertices, faces):
    used, faces = np.unique(faces[~_patch(vertices, faces)], return_inverse=True)
    return vertices[used], faces.reshape(-1, 3)


def with_flipped_faces(vertices, faces):
    return vertices, np.where(_patch(vertices, faces)[:, None], faces[:, ::-1], faces)


def inside_out(vertices, faces):
    return vertices, faces[:, ::-1]


def with_fin(vertices, faces):
    """A closed tetrahedron that shares one edge with the ring."""
    (a, b, _), c, d = faces[0], len(vertices), len(vertices) + 1
    tips = vertices[a] * 1.5 + [[0, 0, 0.15], [0, 0, -0.15]]
    return np.r_[vertices, tips], np.r_[faces, [[a, c, b], [a, b, d], [b, c, d], [c, a, d]]]


def crossing_itself(vertices, faces):
    """A dent so deep that it comes out on the other side of the tube."""
    vertices, dent = vertices.copy(), np.unique(faces[_patch(vertices, faces)])
    vertices[dent, 0] -= 0.75 * vertices[0, 0]
    return vertices, faces


def with_stray_vertex(vertices, faces):
    vertices = vertices.copy()
    vertices[0] *= 60
    return vertices, faces


DEFECTS = (with_hole, with_flipped_faces, inside_out, with_fin, crossing_itself, with_stray_vertex)


def write_dirty_shapes(folder, count, *, each=1, copies=3, detail=(32, 14), seed=0):
    """Write `count` PLY files. Returns the ids that have each defect, and pairs of a shape and its copy.

    Every fifth shape is in `test`. A copy is turned, scaled and moved, and always lies in `train`.
    """
    rng = np.random.default_rng(seed)
    meshes = [ring(rng, *detail) for _ in range(count)]
    names = [f"ring-{number:03}" for number in range(count)]
    in_train = iter(rng.permutation([number for number in range(count) if number % 5]).tolist())
    planted, pairs = {defect.__name__: [] for defect in DEFECTS}, []
    for defect in DEFECTS * each:
        number = next(in_train)
        meshes[number] = defect(*meshes[number])
        planted[defect.__name__].append(names[number])
    for original in range(0, 5 * copies, 5):
        number, (vertices, faces) = next(in_train), meshes[original]
        meshes[number] = Rotation.random(None, rng).apply(vertices) * 1.3 + 0.2, faces
        pairs.append((names[original], names[number]))
    for number, (vertices, faces) in enumerate(meshes):
        file = Path(folder, "train" if number % 5 else "test", f"{names[number]}.ply")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(encode_mesh(vertices.astype("f4"), faces.astype("i4"), "ply"))
    return planted, pairs
