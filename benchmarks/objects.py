"""ObjectSampler beside a vectorised NumPy sampler that reads one file an object.

A scene has 120,000 points and is offered 35 candidates. Both samplers shuffle alike, and their scenes are
compared before anything is timed. The files are in the page cache, which favours the baseline.
"""

import argparse
import pickle
import sys

import numpy as np

from benchmarks.harness import SHARDWRIGHT, run, scratch, show_ratio, take_turns
from shardwright import ObjectSampler

POINTS = 120_000
# For each class: candidates a scene, objects in the database, a box's sides, and an object's mean points.
CLASSES = {
    "Car": (15, 10_000, (3.9, 1.6, 1.56), 400),
    "Pedestrian": (10, 2000, (0.8, 0.6, 1.73), 150),
    "Cyclist": (10, 700, (1.76, 0.6, 1.73), 120),
}


def random_boxes(rng, count, sides):
    centres = rng.uniform((3, -25, -1.2), (60, 25, -0.6), (count, 3))
    return np.column_stack([centres, rng.uniform(0.9, 1.1, (count, 3)) * sides, rng.uniform(-3, 3, count)])


def write_database(root, rng):
    (root / "gt_database").mkdir()
    classes = {name: [] for name in CLASSES}
    for name, (_, count, sides, points) in CLASSES.items():
        for number, box in enumerate(random_boxes(rng, count, sides)):
            cloud = rng.uniform(-0.3, 0.3, (5 + int(rng.exponential(points)), 4)).astype(np.float32)
            path = f"gt_database/{number}_{name}_0.bin"
            cloud.tofile(root / path)
            classes[name].append(
                {"name": name, "path": path, "box3d_lidar": box, "num_points_in_gt": len(cloud)}
            )
    (root / "dbinfos.pkl").write_bytes(pickle.dumps(classes))
    return classes


def random_scene(rng):
    distance, angle = 3 + rng.exponential(14, POINTS), np.sort(rng.uniform(-np.pi, np.pi, POINTS))
    columns = (
        distance * np.cos(angle),
        distance * np.sin(angle),
        rng.normal(-1.3, 0.5, POINTS),
        rng.random(POINTS),
    )
    return {
        "points": np.column_stack(columns).astype(np.float32),
        "gt_boxes": random_boxes(rng, 6, CLASSES["Car"][2]).astype(np.float32),
        "gt_names": np.array(["Car"] * 6),
        "gt_boxes_mask": np.ones(6, bool),
    }


def overlaps(first, second):
    """By separating axes, for all pairs at once."""

    def reaches(a, b):
        x, y, turn = b[..., 0] - a[..., 0], b[..., 1] - a[..., 1], b[..., 6] - a[..., 6]
        cos, sin, along, across = np.cos(a[..., 6]), np.sin(a[..., 6]), abs(np.cos(turn)), abs(np.sin(turn))
        return (2 * abs(x * cos + y * sin) < a[..., 3] + b[..., 3] * along + b[..., 4] * across) & (
            2 * abs(y * cos - x * sin) < a[..., 4] + b[..., 3] * across + b[..., 4] * along
        )

    return reaches(first[:, None], second[None]) & reaches(second[None], first[:, None])


def outside(points, boxes):
    """A box at a time over whole columns: they stay in the cache, unlike a table of boxes by points."""
    x, y, z = np.ascontiguousarray(points[:, :3].T)
    inside = np.zeros(len(points), bool)
    for cx, cy, cz, dx, dy, dz, heading in boxes:
        sx, sy, cos, sin = x - cx, y - cy, np.cos(heading), np.sin(heading)
        along, across = abs(sx * cos + sy * sin) < dx / 2 + 0.01, abs(sy * cos - sx * sin) < dy / 2 + 0.01
        inside |= along & across & (abs(z - cz) <= dz / 2)
    return ~inside


class Baseline:
    def __init__(self, root, classes, rng):
        self.root, self.classes, self.rng = root, classes, rng
        self.decks = {name: [] for name in classes}

    def __call__(self, scene):
        boxes, records = scene["gt_boxes"], []
        for name, (count, *_) in CLASSES.items():
            deck = (
                self.decks[name] if len(self.decks[name]) else self.rng.permutation(len(self.classes[name]))
            )
            drawn, self.decks[name] = [self.classes[name][number] for number in deck[:count]], deck[count:]
            offered = np.array([record["box3d_lidar"] for record in drawn], np.float32)
            mutual = overlaps(offered, offered) & ~np.eye(len(drawn), dtype=bool)
            free = ~(overlaps(offered, boxes).any(axis=1) | mutual.any(axis=1))
            records += [drawn[number] for number in np.flatnonzero(free)]
            boxes = np.concatenate([boxes, offered[free]])
        clouds = [np.fromfile(self.root / record["path"], np.float32).reshape(-1, 4) for record in records]
        for cloud, record in zip(clouds, records, strict=True):
            cloud[:, :3] += record["box3d_lidar"][:3]
        kept = scene["points"][outside(scene["points"], boxes[len(scene["gt_boxes"]) :])]
        names = np.concatenate([scene["gt_names"], [record["name"] for record in records]])
        return {"points": np.concatenate([*clouds, kept]), "gt_boxes": boxes, "gt_names": names}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=7)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    scenes = [random_scene(rng) for _ in range(options.scenes)]
    with scratch() as root:
        baseline = Baseline(root, write_database(root, rng), np.random.RandomState(0))
        run(*SHARDWRIGHT, "objects", "import", root / "dbinfos.pkl", root / "store", "--dashboard", "off")
        groups = [f"{name}:{count}" for name, (count, *_) in CLASSES.items()]
        config = {"DB_INFO_PATH": ["store"], "SAMPLE_GROUPS": groups, "NUM_POINT_FEATURES": 4}
        ours = ObjectSampler(root, config, list(CLASSES), rng=np.random.RandomState(0))
        for scene in scenes:
            found = ours(scene)
            if not all(np.array_equal(found[key], value) for key, value in baseline(scene).items()):
                sys.exit("The samplers' scenes differ.")

        def paste_all(sampler):
            for scene in scenes:
                sampler(scene)

        runners = {"ours": lambda: paste_all(ours), "baseline": lambda: paste_all(baseline)}
        seconds = take_turns(runners, options.rounds)
    each = ([total / len(scenes) for total in seconds[name]] for name in runners)
    show_ratio(f"a scene of {POINTS:,} points with 35 candidates", *each)


if __name__ == "__main__":
    main()
