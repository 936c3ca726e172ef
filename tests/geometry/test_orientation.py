"""Each mesh is built facing the right way, so the faces to turn are those that a test inverts."""

import numpy as np
import pytest
import trimesh

from shardwright.geometry.connectivity import Connectivity
from shardwright.geometry.orientation import orientation_of
from tests.support.shapes import arrays, ball, box, disguised, floor, inverted, joined, unwelded, welded

OUTER = [(0, 0), (1, 0), (1, 2), (0.3, 3), (0.3, 4), (0.2, 4)]
INNER = [(0.2, 4), (0.2, 3), (0.9, 2), (0.9, 0.1), (0, 0.1)]
LID = [(0.2, 4), (0, 4)]
TORUS = arrays(trimesh.creation.torus(2, 0.8, 24, 10))
CAVITY = inverted(box(0.5, 0.5, 0.5))


def lathe(profile, count=24):
    angles = np.arange(count) * 2 * np.pi / count
    vertices = np.array([(r * np.cos(a), r * np.sin(a), z) for r, z in profile for a in angles])
    a = np.arange(len(vertices) - count)
    b = a // count * count + (a + 1) % count
    vertices, faces = welded((vertices, np.vstack([np.c_[a, b, b + count], np.c_[a, b + count, a + count]])))
    return vertices, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def hollow(at):
    return joined(box(at=at), (CAVITY[0] + at, CAVITY[1]))


def without_repeats(mesh):
    return mesh[0], mesh[1][np.unique(np.sort(mesh[1]), axis=0, return_index=True)[1]]


def cracked(mesh):
    vertices, faces = unwelded(mesh)
    return vertices + np.random.default_rng(0).normal(0, 1e-3, vertices.shape), faces


def bent_quads(rows):
    """Both sides of a rough torus, or of a part of it. The back is cut along the other diagonals."""
    i, j = np.mgrid[:10, :10].reshape(2, -1)
    a, b = i * np.pi / 5, j * np.pi / 5
    vertices = np.c_[(2 + np.cos(b)) * np.cos(a), (2 + np.cos(b)) * np.sin(a), np.sin(b)]
    vertices += np.random.default_rng(0).normal(0, 0.03, vertices.shape)
    quads = np.column_stack([(i + u) % 10 * 10 + (j + v) % 10 for u, v in [(0, 0), (1, 0), (1, 1), (0, 1)]])
    sides = quads[: 10 * rows], quads[: 10 * rows, ::-1]
    return joined(*((vertices, side[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)) for side in sides))


TOUCHING = welded(joined(box(), inverted((box()[0] * [-1, 1, 1] + [1, 0, 0], box()[1]))))
CLOSED = {
    "a bottle with a seam": joined(lathe(OUTER), lathe(INNER)),
    "a bottle with a lid": welded(joined(lathe(OUTER), lathe(INNER), lathe(LID))),
    "twenty hollow boxes": joined(*(hollow((2 * n, 0, 0)) for n in range(20))),
    "an unwelded hollow box": unwelded(hollow((0, 0, 0))),
    "a hollow ball with a hole": joined((ball()[0], ball()[1][1:]), CAVITY),
    "an island in a cavity": joined(box(), CAVITY, box(0.2, 0.2, 0.2)),
    "touching cubes": TOUCHING,
    "cubes with one partition": without_repeats(TOUCHING),
    "cubes that share an edge": welded(joined(box(), box(at=(1, 1, 0)))),
    "a cavity in touching cubes": joined(TOUCHING, CAVITY),
    "touching cavities": joined(box(5, 5, 5), inverted(TOUCHING)),
}
DOUBTFUL = {
    "a bottle with a cracked seam": joined(lathe(OUTER), lathe(INNER, 17)),
    "a bottle without a bottom": joined(lathe(OUTER[1:]), lathe(INNER, 17)),
    "a cavity in an open box": joined((box()[0], box()[1][2:]), CAVITY),
    "a cavity in a cracked box": joined(cracked(box()), CAVITY, floor(-1, 50), inverted(floor(2, 50))),
    "a cavity that touches the wall": joined(box(at=(0.25, 0, 0)), CAVITY),
    "a two-sided ball": joined(ball(), inverted(ball())),
    "a welded two-sided ball": welded(joined(ball(), inverted(ball()))),
    "two-sided quads": bent_quads(10),
    "a sheet of two-sided quads": bent_quads(3),
    "a welded sheet of them": welded(bent_quads(3)),
}


def orientation(vertices, faces):
    return orientation_of(Connectivity(vertices.astype("f4"), np.ascontiguousarray(faces, "i4")))


@pytest.mark.parametrize("name", CLOSED | DOUBTFUL)
def test_no_face_of_a_sound_mesh_is_turned(name):
    mesh = (CLOSED | DOUBTFUL)[name]
    for posed in mesh, disguised(mesh), disguised(mesh, 1):
        found = orientation(*posed)
        assert not found.flipped.any()
        assert not found.inside_out


@pytest.mark.parametrize("name", CLOSED)
def test_every_face_of_an_inverted_mesh_is_turned(name):
    for posed in CLOSED[name], disguised(CLOSED[name]):
        found = orientation(*inverted(posed))
        assert found.flipped.all()
        assert found.inside_out


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (TORUS, box(0.8, 0.8, 0.8, at=(-1.3, 0, 0))),
        (box(0.8, 0.8, 0.8, at=(-1.3, 0, 0)), TORUS),
        (TORUS, box(4, 0.3, 0.3)),
        (box(4, 0.3, 0.3), TORUS),
        (box(1.18, 1.18, 1.18), ball()),
        (ball(), floor(-1, 100)),
        (box(4, 4, 4), box(at=(0, 0, -1.5))),
        (box(2, 2, 2), hollow((0.6, 0, 0))),
        (lathe(OUTER), lathe(INNER)),
        (hollow((0, 0, 0)), hollow((2, 0, 0))),
    ],
    ids=[
        "body",
        "knob",
        "ring",
        "spoke",
        "corners",
        "floor",
        "room",
        "sunk",
        "outer-wall",
        "one-of-two",
    ],
)
def test_only_the_inverted_part_is_turned(wrong, right):
    flipped = orientation(*joined(inverted(wrong), right)).flipped
    assert flipped.tolist() == [True] * len(wrong[1]) + [False] * len(right[1])


def test_of_two_welded_cubes_only_the_inverted_one_is_turned():
    vertices, faces = TOUCHING
    flipped = orientation(vertices, np.vstack([faces[:12, ::-1], faces[12:]])).flipped
    x = vertices[faces].mean(axis=1)[:, 0]
    assert flipped[x < 0.49].all()
    assert not flipped[12:].any()
