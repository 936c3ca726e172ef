"""Work on the points of each sample, whatever its source: `--points` and `--normalize`."""

from dataclasses import dataclass


@dataclass
class Transforms:
    points: int
    sampling: str
    normalize: str
    seed: int

    def applied_to(self, c):
        return c
