import io

import numpy as np
import pytest
from PIL import Image

from shardwright.codecs.png import decode_plain_png
from tests.support.meshes import filtered_png, png


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("width", [1, 2, 70])
@pytest.mark.parametrize("levels", [3, 256], ids=["with ties", "any"])
def test_every_filter_gives_the_pixels_of_pillow(width, channels, levels):
    rng = np.random.default_rng(0)
    for first in range(5):
        rows = rng.integers(0, levels, (40, 1 + width * channels), np.uint8)
        rows[:, 0] = [first, *rng.integers(0, 5, 39)]
        file = filtered_png(rows.tobytes(), width, channels)
        assert np.array_equal(decode_plain_png(file), Image.open(io.BytesIO(file)))


def test_other_and_damaged_files_are_left_to_pillow():
    sound = png(np.ones((4, 4, 3)))
    changed = sound[:-18] + bytes([sound[-18] ^ 1]) + sound[-17:]
    others = [png(np.ones((4, 4))), filtered_png(b"\5abc", 1, 3), filtered_png(b"", 1, 3), changed]
    for file in [*others, *(sound[:size] for size in range(len(sound) - 16))]:
        assert decode_plain_png(file) is None
