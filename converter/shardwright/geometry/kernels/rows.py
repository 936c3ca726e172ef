"""Where the rows of a PLY element end, when its lists differ in length."""

from shardwright.geometry.kernels.compiler import Bytes, Counts, routine


@routine
def main(body: Bytes, layout: Counts, big_endian: Bytes, bounds: Counts) -> int:
    """Fill `bounds` from its first item on. Returns 1 if the body is too short.

    `layout` has two widths for each property: of its size, which is 0 unless it is a list, and of its items.
    """
    at = bounds[0]
    for row in range(1, len(bounds)):
        for index in range(len(layout) // 2):
            size_width = layout[2 * index]
            if at + size_width > len(body):
                return 1
            size = 0 if size_width else 1
            for byte in range(size_width):
                size = size << 8 | body[at + byte if big_endian[0] else at + size_width - 1 - byte]
            at += size_width + size * layout[2 * index + 1]
            if size < 0 or size > len(body) or at > len(body):
                return 1
        bounds[row] = at
    return 0
