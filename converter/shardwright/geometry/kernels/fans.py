"""Cut polygons into fans of triangles, and mark those that need ear clipping instead."""

from shardwright.geometry.kernels.compiler import Bytes, Counts, Doubles, Floats, Indices, routine
from shardwright.geometry.kernels.triangles import cross


@routine
def main(
    vertices: Floats,
    corners: Indices,
    bounds: Counts,
    polygons: Counts,
    triangles: Indices,
    normals: Doubles,
    folded: Bytes,
) -> int:
    """Fan each polygon from its first corner. That is right unless a triangle faces away or is flat."""
    for index in range(len(polygons)):
        polygon = polygons[index]
        first, last = bounds[polygon], bounds[polygon + 1] - 1
        nx = ny = nz = 0.0
        for corner in range(first + 1, last):
            a, b, c = corners[first], corners[corner], corners[corner + 1]
            row = corner - 1 - 2 * polygon
            triangles[3 * row], triangles[3 * row + 1], triangles[3 * row + 2] = a, b, c
            x, y, z = cross(vertices, a, b, c)
            nx, ny, nz = nx + x, ny + y, nz + z
        normals[3 * index], normals[3 * index + 1], normals[3 * index + 2] = nx, ny, nz
        if last - first > 2 and (nx != 0 or ny != 0 or nz != 0):
            for corner in range(first + 1, last):
                x, y, z = cross(vertices, corners[first], corners[corner], corners[corner + 1])
                if x * nx + y * ny + z * nz <= 0:
                    folded[index] = 1
    return 0
