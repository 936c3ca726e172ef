"""The colours of surface points that share one material."""

import numpy as np

from shardwright.geometry.kernels.compiler import (
    Bytes,
    Counts,
    Doubles,
    Floats,
    Indices,
    Masks,
    local_array,
    routine,
)

_MIRROR, _CLAMP = 1, 2
_BATCH = 64
_VALUES, _CORNERS = 3 * _BATCH, 4 * _BATCH


@routine
def main(
    points: Counts,
    faces: Indices,
    weights: Doubles,
    factor: Doubles,
    corner_colors: Floats,
    uvs: Floats,
    pixels: Bytes,
    layout: Counts,
    transform: Doubles,
    levels: Floats,
    steps: Floats,
    guesses: Bytes,
    colors: Bytes,
) -> int:
    """Fill the rows `points` of `colors`. `corner_colors` and `pixels` may be empty.

    `layout` has the image's height, width and channels, its two wrap modes, and 1 for the nearest pixel.
    `levels` is the value of each byte, and `steps` the value above which the next byte is nearer.
    `guesses` has the byte for each of many evenly spaced values, which is at most one too low.
    """
    places, shares = local_array(_CORNERS, np.uint64), local_array(_CORNERS, np.float32)
    values = local_array(_VALUES, np.float32)
    for first in range(0, len(points), _BATCH):
        batch = points[first : first + _BATCH]
        for at in range(_VALUES):
            values[at] = 1
        if len(pixels):
            _find_pixels(batch, faces, weights, uvs, layout, transform, places, shares)
            _blend_pixels(pixels, levels, places[: 4 * len(batch)], shares, values)
        for lane in range(len(batch)):
            row, face = 3 * batch[lane], int(np.int64(faces[np.uint64(batch[lane])]))
            for channel in range(3):
                value = factor[channel] * values[3 * lane + channel]
                if len(corner_colors):
                    value *= _blend(corner_colors, 9 * face + channel, 3, weights, row)
                value = min(value, 1.0) if value > 0 else 0.0
                guess = guesses[np.uint32(value * (len(guesses) - 1))]
                colors[np.uint64(row + channel)] = guess + (value > steps[guess])
    return 0


@routine
def _blend(corners: Floats, first: int, step: int, weights: Doubles, row: int) -> float:
    total = 0.0
    for corner in range(3):
        total += corners[np.uint64(first + corner * step)] * weights[np.uint64(row + corner)]
    return total


@routine
def _find_pixels(
    batch: Counts,
    faces: Indices,
    weights: Doubles,
    uvs: Floats,
    layout: Counts,
    transform: Doubles,
    places: Masks,
    shares: Floats,
) -> None:
    """The four pixels around each point, and their shares in its colour."""
    height, width, channels, nearest = layout[0], layout[1], layout[2], layout[5] != 0
    for lane in range(len(batch)):
        row, first = 3 * batch[lane], 6 * int(np.int64(faces[np.uint64(batch[lane])]))
        u, v = _blend(uvs, first, 2, weights, row), _blend(uvs, first + 1, 2, weights, row)
        x, y = (
            u * transform[0] + v * transform[1] + transform[2],
            u * transform[3] + v * transform[4] + transform[5],
        )
        left, right, across = _neighbours(x, width, layout[3], nearest)
        top, bottom, down = _neighbours(y, height, layout[4], nearest)
        for corner in range(4):
            is_right, is_lower = corner & 1, corner & 2
            pixel = (bottom if is_lower else top) * width + (right if is_right else left)
            places[4 * lane + corner] = pixel * channels
            shares[4 * lane + corner] = (across if is_right else 1 - across) * (
                down if is_lower else 1 - down
            )


@routine
def _blend_pixels(pixels: Bytes, levels: Floats, places: Masks, shares: Floats, values: Floats) -> None:
    """The pixels are fetched in a short loop of their own, so that their cache misses overlap."""
    reds = local_array(_CORNERS, np.uint8)
    for at in range(len(places)):
        reds[at] = pixels[places[at]]
    for lane in range(len(places) // 4):
        red = green = blue = np.float32(0)
        for at in range(4 * lane, 4 * lane + 4):
            red += levels[reds[at]] * shares[at]
            green += levels[pixels[places[at] + np.uint64(1)]] * shares[at]
            blue += levels[pixels[places[at] + np.uint64(2)]] * shares[at]
        values[3 * lane], values[3 * lane + 1], values[3 * lane + 2] = red, green, blue


@routine
def _neighbours(place: float, size: int, wrap: int, nearest: bool) -> tuple[int, int, float]:
    """Along one axis of an image: the pixels before and after a place, and the share of the second."""
    at = place * size if abs(place * size) < 2.0**52 else 0.5
    at = np.floor(at) if nearest else at - 0.5
    before = int(np.floor(at))
    return _wrapped(before, size, wrap), _wrapped(before + 1, size, wrap), at - before


@routine
def _wrapped(pixel: int, size: int, wrap: int) -> int:
    if 0 <= pixel < size:
        return pixel
    if wrap == _CLAMP:
        return 0 if pixel < 0 else size - 1
    if wrap == _MIRROR:
        pixel %= 2 * size
        return min(pixel, 2 * size - 1 - pixel)
    return pixel % size
