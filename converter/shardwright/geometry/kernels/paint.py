"""The colours of surface points that share one material."""

import numpy as np

from shardwright.geometry.kernels.compiler import (
    Bytes,
    Counts,
    Doubles,
    Floats,
    Indices,
    local_array,
    routine,
)

_MIRROR, _CLAMP = 1, 2
_BATCH = 64
_PAIRS, _VALUES, _TEXELS = 2 * _BATCH, 3 * _BATCH, 12 * _BATCH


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
    rows, under = local_array(_BATCH, np.uint32), local_array(_BATCH, np.uint32)
    blended, values = local_array(_VALUES, np.float64), local_array(_VALUES, np.float32)
    # Each stage is a short loop over a batch, so that it vectorises or its cache misses overlap.
    for first in range(0, len(points), _BATCH):
        batch = points[first : first + _BATCH]
        for lane in range(len(batch)):
            rows[lane], under[lane] = batch[lane], faces[np.uint64(batch[lane])]
        for at in range(_VALUES):
            values[at] = 1
        if len(pixels):
            _blend(uvs, 2, rows[: len(batch)], under, weights, blended)
            _look_up(pixels, layout, transform, levels, blended, len(batch), values)
        if len(corner_colors):
            _blend(corner_colors, 3, rows[: len(batch)], under, weights, blended)
            for at in range(_VALUES):
                values[at] *= blended[at]
        for channel in range(3):
            for lane in range(len(batch)):
                value = factor[channel] * values[channel * _BATCH + lane]
                value = min(value, 1.0) if value > 0 else 0.0
                guess = guesses[np.uint32(value * (len(guesses) - 1))]
                colors[np.uint64(3 * rows[lane] + channel)] = guess + (value > steps[guess])
    return 0


@routine
def _blend(
    corners: Floats, width: int, rows: Indices, under: Indices, weights: Doubles, blended: Doubles
) -> None:
    """Mix the `width` values of each face's corners. `blended` gets a batch of each value in turn."""
    for part in range(width):
        for lane in range(len(rows)):
            total = 0.0
            for corner in range(3):
                value = corners[np.uint64((3 * under[lane] + corner) * width + part)]
                total += value * weights[np.uint64(3 * rows[lane] + corner)]
            blended[np.uint64(part * _BATCH + lane)] = total


@routine
def _look_up(
    pixels: Bytes,
    layout: Counts,
    transform: Doubles,
    levels: Floats,
    uvs: Doubles,
    count: int,
    values: Floats,
) -> None:
    """Mix the four pixels around each point."""
    height, width, channels, nearest = layout[0], layout[1], layout[2], layout[5] != 0
    columns, across = local_array(_PAIRS, np.int64), local_array(_BATCH, np.float32)
    lines, down = local_array(_PAIRS, np.int64), local_array(_BATCH, np.float32)
    _neighbours(uvs, transform[:3], width, layout[3], nearest, columns, across[:count])
    _neighbours(uvs, transform[3:], height, layout[4], nearest, lines, down[:count])
    found = local_array(_TEXELS, np.uint8)
    for corner in range(4):
        for lane in range(count):
            pixel = lines[corner // 2 * _BATCH + lane] * width + columns[corner % 2 * _BATCH + lane]
            for channel in range(3):
                found[(4 * channel + corner) * _BATCH + lane] = pixels[np.uint64(pixel * channels + channel)]
    for channel in range(3):
        for lane in range(count):
            at = 4 * channel * _BATCH + lane
            a, b = levels[found[at]], levels[found[at + _BATCH]]
            c, d = levels[found[at + 2 * _BATCH]], levels[found[at + 3 * _BATCH]]
            upper, lower = a + (b - a) * across[lane], c + (d - c) * across[lane]
            values[channel * _BATCH + lane] = upper + (lower - upper) * down[lane]


@routine
def _neighbours(
    uvs: Doubles, row: Doubles, size: int, wrap: int, nearest: bool, pair: Counts, shares: Floats
) -> None:
    """Along one axis of an image: the pixels before and after each point, and the share of the second."""
    for lane in range(len(shares)):
        at = (uvs[lane] * row[0] + uvs[_BATCH + lane] * row[1] + row[2]) * size
        at = at if abs(at) < 2.0**52 else 0.5
        at = np.floor(at) if nearest else at - 0.5
        pair[lane], shares[lane] = np.floor(at), at - np.floor(at)
    for lane in range(len(shares)):
        pair[lane], pair[_BATCH + lane] = (
            _wrapped(pair[lane], size, wrap),
            _wrapped(pair[lane] + 1, size, wrap),
        )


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
