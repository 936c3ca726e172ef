"""A cloud saved with `np.save`: a row a point."""

from __future__ import annotations

from shardwright.codecs.meshes.mesh import UNSUPPORTED_MESH, Mesh, ReadOptions, cloud
from shardwright.codecs.npy import decode_npy

# More columns than this are far more likely the points of a transposed array.
MAX_COLUMNS = 16


def read(data: bytes, options: ReadOptions) -> Mesh:
    table = decode_npy(data)
    if table.ndim != 2 or not 3 <= table.shape[1] <= MAX_COLUMNS or table.dtype.kind not in "fiu":
        raise UNSUPPORTED_MESH.error(
            f"an array of {table.dtype} with the shape {table.shape} is not a point cloud",
            remedy="Save the cloud as numbers with the shape (N, 3), or move the file out of the source.",
        )
    return cloud(table[:, :3], options, columns=table[:, 3:])
