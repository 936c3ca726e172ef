"""Measuring one mesh on one core: shardwright's kernel against the same values from trimesh."""

import argparse
from functools import partial

import numpy as np
import trimesh

from benchmarks.harness import show_ratio, take_turns
from shardwright.geometry.describe import describe

_COMPARED = ["components", "edges", "euler", "watertight", "oriented"]


def ours(vertices: np.ndarray, faces: np.ndarray) -> list[object]:
    values = describe(vertices, faces, None)
    return [values[name] for name in _COMPARED]


def peer(vertices: np.ndarray, faces: np.ndarray) -> list[object]:
    """Less than `describe` gives: no boundary loops, pinched vertices or duplicate faces."""
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    _ = mesh.area, mesh.bounds, mesh.is_watertight and mesh.volume
    edges = len(mesh.edges_unique)
    return [mesh.body_count, edges, mesh.euler_number, mesh.is_watertight, mesh.is_winding_consistent]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vertices", type=int, default=45_000)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    sections = round(arguments.vertices**0.5)
    torus = trimesh.creation.torus(2, 0.5, sections, sections)
    vertices, faces = torus.vertices.astype(np.float32), torus.faces.astype(np.int32)
    shuffled = np.random.default_rng(0).permutation(faces)
    for kind, triangles in {"closed": faces, "closed, shuffled": shuffled, "open": faces[:-1]}.items():
        runners = {"ours": partial(ours, vertices, triangles), "peer": partial(peer, vertices, triangles)}
        assert runners["ours"]() == runners["peer"]()
        seconds = take_turns(runners, arguments.rounds)
        show_ratio(f"{len(triangles):,} faces, {kind}", seconds["ours"], seconds["peer"])


if __name__ == "__main__":
    main()
