"""Meshes whose copies and defects are known by construction."""

import numpy as np
import trimesh

from tests.support.shards import write_tar


def arrays(mesh):
    return np.array(mesh.vertices), np.array(mesh.faces)


def box(*sides, at=(0, 0, 0)):
    vertices, faces = arrays(trimesh.creation.box(sides or (1, 1, 1)))
    return vertices + at, faces


def ball(subdivisions=2):
    return arrays(trimesh.creation.icosphere(subdivisions))


def joined(*meshes):
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in meshes)])
    faces = [mesh[1] + start for mesh, start in zip(meshes, starts, strict=False)]
    return np.concatenate([vertices for vertices, _ in meshes]), np.concatenate(faces)


def inverted(mesh):
    return mesh[0], mesh[1][:, ::-1]


def unwelded(mesh):
    return mesh[0][mesh[1]].reshape(-1, 3), np.arange(mesh[1].size).reshape(-1, 3)


def welded(mesh):
    vertices, rows = np.unique(mesh[0].round(9) + 0.0, axis=0, return_inverse=True)
    return vertices, rows.ravel()[mesh[1]]


def floor(height, reach):
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * reach + [0, 0, height]
    return corners.astype(float), np.array([[0, 1, 2], [0, 2, 3]])


def chair(back=1.0, arms=False):
    legs = [box(0.1, 0.1, 1, at=(x, y, -0.5)) for x in (-0.45, 0.45) for y in (-0.45, 0.45)]
    rests = [box(0.08, 0.8, 0.08, at=(x, 0, 0.4)) for x in (-0.45, 0.45) if arms]
    return joined(box(1, 1, 0.1), box(1, 0.1, back, at=(0, 0.45, back / 2)), *legs, *rests)


def lump(seed, subdivisions=2):
    """A shape without symmetry, another for each seed."""
    rng, (vertices, faces) = np.random.default_rng(seed), ball(subdivisions)
    return (vertices + 0.3 * np.sin(vertices @ rng.normal(0, 2, (3, 3)))) * rng.uniform(0.5, 1.5, 3), faces


def disguised(mesh, seed=0):
    """Mirrored, turned, scaled, moved, and with its vertices and faces in another order."""
    rng, (vertices, faces) = np.random.default_rng(seed), mesh
    turn, order = np.linalg.qr(rng.normal(size=(3, 3)))[0], rng.permutation(len(vertices))
    moved = 25.4 * (vertices @ turn * -np.linalg.det(turn) + rng.normal(size=3))
    return moved[order], rng.permutation(np.argsort(order)[faces])[:, ::-1]


def cloud(mesh, count=2048, seed=0):
    points = trimesh.sample.sample_surface(trimesh.Trimesh(*mesh, process=False), count, seed=seed)[0]
    return np.array(points), np.empty((0, 3), int)


def write_shapes(root, **splits):
    """Plain tar shards, as another tool would write them, from {id: (vertices, faces)} for each split."""

    def members(vertices, faces):
        if not len(faces):
            return {"points.npy": vertices.astype("f4")}
        return {"vertices.npy": vertices.astype("f4"), "faces.npy": faces.astype("i4")}

    for split, shapes in splits.items():
        number = len(list((root / split).glob("*.tar")))
        write_tar(root / split / f"{split}-{number:04d}.tar", {k: members(*v) for k, v in shapes.items()})
    return root


def write_objs(root, meshes):
    for name, (vertices, faces) in meshes.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / f"{name}.obj").open("w") as file:
            np.savetxt(file, vertices, "v %.8g %.8g %.8g")
            np.savetxt(file, faces + 1, "f %d %d %d")
    return root
