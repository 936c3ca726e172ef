"""The true values of the public meshes, from `meshes.csv`."""

import csv
import json

_EXACT = "vertices triangles components boundary_loops manifold oriented watertight genus".split()  # noqa: SIM905


def known_meshes(shared):
    with open(shared / "meshes/meshes.csv", newline="") as file:
        return list(csv.DictReader(file))


def assert_known_topology(found, known):
    """`found` is a row of the sample table. An empty cell of `known` is a value that is not defined."""
    expected = {name: json.loads(known[name]) for name in _EXACT if known[name]}
    measured = {name: found["faces" if name == "triangles" else name] for name in expected}
    assert measured == expected, known["file"]
