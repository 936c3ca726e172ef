"""Cloud files, read with all their attributes."""

import gzip
from functools import partial
from importlib.util import find_spec

import numpy as np

from fuzz.target import Target
from shardwright.codecs.meshes import ReadOptions, read_mesh
from shardwright.codecs.meshes.lines import Lines, plain_table
from tests.support import clouds

POINTS = np.arange(24.0).reshape(8, 3) * [1, -0.5, 1e3]
LABELS = np.arange(8, dtype=np.uint8) // 3
FIELDS = dict(zip("xyz", np.float32(POINTS).T, strict=True)) | {
    "rgb": np.uint32(LABELS),
    "pair": POINTS[:, :2],
}
ROWS = np.column_stack([POINTS, *[LABELS] * 4])


def cloud_file(extension, data, _):
    cloud = read_mesh(data, extension, ReadOptions("all", drop_invalid=True))
    assert np.isfinite(cloud.vertices).all()
    assert all(len(array) == len(cloud.vertices) for array in cloud.attributes.values())


def table(data, _):
    """What the fast reader of tables accepts, the general one reads alike."""
    if (fast := plain_table(data, 0, 3, None)) is not None:
        lines = Lines(data)
        assert (lines.widths == 3).all()
        with np.errstate(over="ignore"):
            assert np.float32(fast).tobytes() == np.float32(lines.values).tobytes()


FILES = {
    "pcd": lambda: [clouds.pcd(encoding, **FIELDS) for encoding in clouds.PCD_ENCODINGS],
    "pts": lambda: [b"8\n" + clouds.table(ROWS), (b"8\n" + clouds.table(POINTS)) * 2],
    "txt": lambda: [clouds.table(ROWS, ","), b"x y z r g b label\n" + clouds.table(ROWS)],
    "bin": lambda: [np.float32(ROWS[:, :width]).tobytes() for width in (4, 5)],
    "las": lambda: [clouds.las(POINTS, point_format=2), clouds.las(POINTS, part=LABELS)],
    "laz": lambda: [
        clouds.las(POINTS, compressed=True, point_format=n) for n in (2, 7) if find_spec("lazrs")
    ],
    "xyz.gz": lambda: [gzip.compress(clouds.table(POINTS), mtime=0)],
}
TARGETS = [
    *(Target(extension, partial(cloud_file, extension), seeds) for extension, seeds in FILES.items()),
    Target("splats", partial(cloud_file, "ply"), lambda: [clouds.splats(POINTS, [1, 2, 3])]),
    Target("number-table", table, lambda: [clouds.table(POINTS), b"1e-3\t-2.5E+2 .1234567890123456789\r\n"]),
]
