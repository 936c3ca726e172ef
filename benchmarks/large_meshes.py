"""Single files that are hard on the readers: a mesh of 5 million faces, and a glTF scene of 50,000 nodes.

The peak memory of `shardwright convert` for the mesh in each format is compared with the same mesh in
`.npz` files, which need no parsing. The scene is timed in CPU seconds. trimesh is given a far smaller one,
because its time grows faster than the cube of the depth.
"""

import argparse
import io
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio
from shardwright.codecs.meshes import read_mesh
from shardwright.codecs.meshes.gltf.document import glb_chunks
from tests.support.meshes import Glb

FORMATS = ("npz", "obj", "off", "ply", "stl")
PEER_NODES = 60
PLY_HEADER = """ply
format ascii 1.0
element vertex {}
property float x
property float y
property float z
element face {}
property list uchar int vertex_indices
end_header
"""


def torus(face_count: int) -> tuple[np.ndarray, np.ndarray]:
    side = round((face_count / 2) ** 0.5)
    u, v = np.indices((side, side)).reshape(2, -1) * (2 * np.pi / side)
    vertices = np.column_stack([(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)])
    grid = np.arange(side * side, dtype=np.int32).reshape(side, side)
    a, b, c, d = (np.roll(grid, shift, (0, 1)).ravel() for shift in ((0, 0), (-1, 0), (-1, -1), (0, -1)))
    return np.float32(vertices), np.column_stack([a, b, c, a, c, d]).reshape(-1, 3)


def write_source(folder: Path, extension: str, vertices: np.ndarray, faces: np.ndarray) -> None:
    folder.mkdir()
    if extension == "npz":
        for part in ("obj", "pcd"):
            (folder / part).mkdir()
        np.savez(folder / "obj/torus.npz", vertices=vertices, faces=faces)
        np.save(folder / "pcd/torus.npy", vertices[:8192])
    elif extension == "stl":
        rows = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
        rows["corners"] = vertices[faces]
        (folder / "torus.stl").write_bytes(bytes(80) + np.uint32(len(faces)).tobytes() + rows.tobytes())
    else:
        header = {"obj": "", "off": "OFF\n{} {} 0\n", "ply": PLY_HEADER}[extension]
        vertex, face, first = ("v ", "f ", 1) if extension == "obj" else ("", "3 ", 0)
        with (folder / f"torus.{extension}").open("w") as file:
            file.write(header.format(len(vertices), len(faces)))
            for line, table in (
                (vertex + "%.8f %.8f %.8f\n", vertices),
                (face + "%d %d %d\n", faces + first),
            ):
                for rows in np.array_split(table, 50):
                    file.write(line * len(rows) % tuple(rows.ravel().tolist()))


def memory(face_count: int, formats: list[str]) -> None:
    vertices, faces = torus(face_count)
    with scratch() as folder:
        source, out, unparsed = folder / "source", folder / "out", 0.0
        for extension in dict.fromkeys(["npz", *formats]):
            write_source(source, extension, vertices, faces)
            peak = run(*SHARDWRIGHT, "convert", source, out)
            unparsed = unparsed or peak
            print(f"{len(faces):,} faces as {extension}: {peak / 1000:.2f} GB, {peak / unparsed:.2f}x npz")
            shutil.rmtree(source)
            shutil.rmtree(out)


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def nested_scene(count: int) -> bytes:
    """Each node shows the same small mesh, and is the parent of the next."""
    glb = Glb()
    glb.root["nodes"] = [{"mesh": 0, "translation": [3, 0, 0], "children": [n + 1]} for n in range(count)]
    del glb.root["nodes"][-1]["children"]
    return bytes(glb)


def nodes(count: int) -> None:
    for size in (PEER_NODES, count):
        read_mesh(scene := nested_scene(size), "glb")
        ours = cpu_seconds(read_mesh, scene, "glb")
        if size == PEER_NODES:
            peer = cpu_seconds(trimesh.load_mesh, io.BytesIO(scene), "glb")
            show_ratio(f"{size:,} nested nodes, against trimesh", [ours], [peer])
        else:
            floor = cpu_seconds(json.loads, bytes(glb_chunks(scene)[0]))
            print(f"{size:,} nested nodes: {ours:.2f} s, {ours / floor:.1f}x the time to parse the JSON")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=int, default=5_000_000, help="0 leaves the mesh out")
    parser.add_argument("--format", choices=FORMATS, action="append")
    parser.add_argument("--nodes", type=int, default=50_000, help="0 leaves the scene out")
    arguments = parser.parse_args()
    if arguments.faces:
        memory(arguments.faces, arguments.format or FORMATS)
    if arguments.nodes:
        nodes(arguments.nodes)


if __name__ == "__main__":
    main()
