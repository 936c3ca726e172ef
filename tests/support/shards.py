"""Tar shards as other people write them: with `tarfile`, NumPy and Pillow, and nothing of ours."""

import io
import json
import tarfile

import numpy as np

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], "f4")
TRIANGLES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]], "i4")


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def image(kind="PNG", seed=0):
    from PIL import Image

    pixels = np.random.default_rng(seed).integers(0, 256, (24, 32, 3), "u1")
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def tetrahedron(number):
    """The members of the sample `s<number>`: a tetrahedron with legs of `number + 1`, and points on it."""
    vertices, rng = CORNERS * (number + 1), np.random.default_rng(number)
    points = np.einsum(
        "pc,pcx->px", rng.dirichlet([1] * 3, 100), vertices[TRIANGLES[rng.integers(0, 4, 100)]]
    )
    labels = {"id": f"s{number}", "genus": 0, "components": 1}
    return {"vertices.npy": vertices, "faces.npy": TRIANGLES, "pcd.npy": points.astype("f4"), "json": labels}


def tetrahedra(numbers):
    return {f"s{number}": tetrahedron(number) for number in numbers}


def files_of(samples):
    """The (name, bytes) of each member of {key: {suffix: array, dict or bytes}}."""

    def encoded(value):
        if isinstance(value, np.ndarray):
            return npy(value)
        return value if isinstance(value, bytes) else json.dumps(value).encode()

    return [
        (f"{key}.{suffix}", encoded(v)) for key, members in samples.items() for suffix, v in members.items()
    ]


def tar_bytes(files, format=tarfile.USTAR_FORMAT):
    """`files` is samples by key, or a list of (name, bytes) and of `TarInfo`s without data."""
    with tarfile.open(fileobj=(output := io.BytesIO()), mode="w", format=format) as archive:
        for file in files_of(files) if isinstance(files, dict) else files:
            if isinstance(file, tarfile.TarInfo):
                archive.addfile(file)
            else:
                header = tarfile.TarInfo(file[0])
                header.size = len(file[1])
                archive.addfile(header, io.BytesIO(file[1]))
    return output.getvalue()


def write_tar(path, files, format=tarfile.USTAR_FORMAT):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tar_bytes(files, format))
    return path


def flipped(data, position, bit=0):
    changed = bytearray(data)
    changed[position] ^= 1 << bit
    return bytes(changed)


def places(findings):
    return [(finding.code, finding.sample, finding.member) for finding in findings]


def tree_state(root):
    """Differs after any write below `root`, also one that was undone."""
    return {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
