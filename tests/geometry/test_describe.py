from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.geometry.describe import describe
from shardwright.model.findings import DataError
from shardwright.shards.table import GEOMETRY_TYPES

TETRAHEDRON = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]]
MOEBIUS = [[n, (n + 1) % 5, (n + 2) % 5] for n in range(5)]
PROJECTIVE_PLANE = [*MOEBIUS, *([5, n, (n + 2) % 5] for n in range(5))]
SMALLEST_TORUS = [
    face for n in range(7) for face in ([n, (n + 1) % 7, (n + 3) % 7], [n, (n + 3) % 7, (n + 2) % 7])
]
POSITIONS = np.random.default_rng(0).normal(size=(24, 3)).astype(np.float32)


def of_faces(faces):
    return describe(POSITIONS, np.array(faces, np.int32).reshape(-1, 3), None)


def groups(links):
    """The connected sets of a graph."""
    found = []
    for link in links:
        touched = [group for group in found if group & set(link)]
        found = [group for group in found if group not in touched] + [set(link).union(*touched)]
    return found


def by_definition(all_faces):
    """The values of docs/geometry.md, in the plainest way there is."""
    faces = [face for face in all_faces if len(set(face)) == 3]
    values = {
        "duplicate_faces": len(all_faces) - len({tuple(sorted(face)) for face in all_faces}),
        "degenerate_faces": len(all_faces) - len(faces),
        "unreferenced_vertices": len(POSITIONS) - len(np.unique(all_faces)),
    }
    if not faces:
        return values | {"components": None, "genus": None, "watertight": None}
    edges, links = defaultdict(list), defaultdict(list)
    for number, face in enumerate(faces):
        for a, b, c in (np.roll(face, turn).tolist() for turn in range(3)):
            edges[frozenset((a, b))].append((number, a < b))
            links[a].append((b, c))
    rim = [edge for edge, uses in edges.items() if len(uses) == 1]
    inner = [uses for uses in edges.values() if len(uses) == 2]
    crowded = len(rim) + len(inner) < len(edges)
    manifold = not crowded and all(len(groups(link)) == 1 for link in links.values())
    sides = groups([(f, s), (g, s ^ (up == also))] for (f, up), (g, also) in inner for s in (False, True))
    two_sided = all(len({face for face, _ in side}) == len(side) for side in sides)
    branches = any(count != 2 for count in Counter(vertex for edge in rim for vertex in edge).values())
    components, loops, euler = len(groups(faces)), len(groups(rim)), len(links) - len(edges) + len(faces)
    return values | {
        "components": components,
        "edges": len(edges),
        "euler": euler,
        "boundary_loops": None if branches else loops,
        "manifold": manifold,
        "oriented": None if crowded else all(up != also for (_, up), (_, also) in inner),
        "watertight": len(inner) == len(edges),
        "genus": (2 * components - loops - euler) / 2 if manifold and two_sided else None,
    }


@st.composite
def damaged_surfaces(draw):
    """Whole surfaces that may share vertices, with a few faces flipped, dropped or doubled."""
    faces = []
    for surface in draw(
        st.lists(st.sampled_from([TETRAHEDRON, SMALLEST_TORUS, PROJECTIVE_PLANE]), min_size=1, max_size=3)
    ):
        faces += (np.array(surface) + draw(st.integers(0, len(POSITIONS) - 7))).tolist()
    for change in draw(st.lists(st.sampled_from(["flip", "drop", "double"]), max_size=3)):
        face = faces.pop(draw(st.integers(0, len(faces) - 1)))
        faces += {"flip": [face[::-1]], "drop": [], "double": [face, face[::-1]]}[change]
    names = draw(st.permutations(range(len(POSITIONS))))
    return np.take(names, draw(st.permutations(faces))).tolist()


any_triangles = st.lists(st.lists(st.integers(0, 6), min_size=3, max_size=3), min_size=1, max_size=10)


@settings(max_examples=400)
@given(damaged_surfaces() | any_triangles)
def test_topology_follows_its_definitions(faces):
    expected, found = by_definition(faces), of_faces(faces)
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("faces", "expected"),
    [
        (TETRAHEDRON, (1, 0, 0, True, True, True)),
        (TETRAHEDRON[1:], (1, 0, 1, True, True, False)),
        ([TETRAHEDRON[0][::-1], *TETRAHEDRON[1:]], (1, 0, 0, True, False, True)),
        (SMALLEST_TORUS, (1, 1, 0, True, True, True)),
        (MOEBIUS, (1, None, 1, True, False, False)),
        (PROJECTIVE_PLANE, (1, None, 0, True, False, True)),
        ([*TETRAHEDRON, *np.add(TETRAHEDRON, 3)], (1, None, 0, False, True, True)),
        ([*TETRAHEDRON, *np.add(SMALLEST_TORUS, 4)], (2, 1, 0, True, True, True)),
        ([[0, 1, 2], [0, 1, 3], [0, 1, 4]], (1, None, None, False, None, False)),
    ],
    ids=["sphere", "disc", "flipped", "torus", "moebius", "projective", "pinched", "two", "fin"],
)
def test_surfaces_from_the_textbook(faces, expected):
    found = of_faces(faces)
    names = ["components", "genus", "boundary_loops", "manifold", "oriented", "watertight"]
    assert tuple(found[name] for name in names) == expected
    assert (found["volume"] is not None) == bool(found["watertight"] and found["oriented"])


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_trimesh(seed):
    rng, make = np.random.default_rng(seed), trimesh.creation
    shapes = [make.torus(2, 0.5), make.icosphere(3), make.box(), make.annulus(1, 2, 1), make.uv_sphere()]
    parts = [shapes[n].copy().apply_translation(rng.normal(size=3) * 5) for n in rng.integers(5, size=4)]
    joined = trimesh.util.concatenate(parts)
    names = rng.permutation(len(joined.vertices))
    vertices = joined.vertices[np.argsort(names)].astype(np.float32)
    faces = rng.permutation(names[joined.faces])[seed % 2 :]
    peer, found = trimesh.Trimesh(vertices, faces, process=False), describe(vertices, faces, None)

    assert found["edges"] == len(peer.edges_unique)
    assert found["euler"] == peer.euler_number
    assert found["components"] == peer.body_count
    assert found["watertight"] == peer.is_watertight == (seed % 2 == 0)
    assert found["oriented"] == peer.is_winding_consistent
    assert found["genus"] == sum(1 - part.euler_number // 2 for part in parts)
    assert found["area"] == pytest.approx(peer.area, rel=1e-12)
    assert found["volume"] == (pytest.approx(peer.volume, rel=1e-10) if peer.is_watertight else None)
    assert [[found[f"{end}_{axis}"] for axis in "xyz"] for end in ("min", "max")] == peer.bounds.tolist()


def test_volume_is_signed_and_exact_far_from_the_origin():
    box = trimesh.creation.box([2, 4, 6])
    assert describe(box.vertices + 4e6, box.faces, None)["volume"] == 48
    assert describe(box.vertices, box.faces[:, ::-1], None)["volume"] == -48


def test_a_flat_triangle_is_degenerate_but_part_of_the_surface():
    found = describe(np.array([[0, 0, 0], [1, 1, 1], [3, 3, 3]]), np.array([[0, 1, 2]]), None)
    assert (found["degenerate_faces"], found["area"], found["components"]) == (1, 0, 1)


def test_a_vertex_with_very_many_faces():
    rim = np.arange(1, 200_001)
    faces = np.stack([0 * rim, rim, np.roll(rim, -1)], axis=1)
    found = describe(np.zeros((len(rim) + 1, 3)), faces, None)
    assert (found["manifold"], found["boundary_loops"], found["genus"]) == (True, 1, 0)


@pytest.mark.parametrize("count", [1, 63, 64, 65, 1000])
def test_a_cloud_has_a_count_and_bounds_and_nothing_else(count):
    points = np.random.default_rng(count).normal(size=(count, 3)).astype(np.float32)
    found = describe(None, None, points)
    assert found.keys() == GEOMETRY_TYPES.keys()
    assert [value for value in found.values() if value is not None] == [count, *points.min(0), *points.max(0)]


def test_empty_meshes_have_no_topology():
    nothing = np.empty((0, 3))
    defined = {
        name: value for name, value in describe(nothing, nothing, nothing).items() if value is not None
    }
    assert defined == {"vertices": 0, "faces": 0, "points": 0}
    assert [of_faces([])[name] for name in ("faces", "components", "genus", "area")] == [0, None, None, None]


@pytest.mark.parametrize("index", [-1, len(POSITIONS), 2**31 - 1])
def test_the_kernel_refuses_an_index_out_of_range(index):
    with pytest.raises(DataError, match="out of range"):
        of_faces([[0, 1, index]])


def test_threads_do_not_share_working_memory():
    meshes = [trimesh.creation.torus(2, 0.5, sections, 60) for sections in range(40, 80)]
    arrays = [(mesh.vertices, mesh.faces[number % 2 :], None) for number, mesh in enumerate(meshes)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda three: describe(*three), arrays)) == [
            describe(*three) for three in arrays
        ]
