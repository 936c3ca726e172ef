"""Build an object store from made-up LiDAR scenes, and paste its objects into a scene.

python examples/paste_objects.py FOLDER
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import shardwright

SIZES = {"Car": (3.9, 1.6, 1.5), "Pedestrian": (0.8, 0.6, 1.7)}


def make_scene(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Flat ground, and a few boxes that stand on it with a clump of points in each."""
    names = random.choice(list(SIZES), 6).tolist()
    sizes = np.array([SIZES[name] for name in names])
    centres = np.column_stack([random.uniform(-40, 40, (6, 2)), sizes[:, 2] / 2])
    boxes = np.column_stack([centres, sizes, random.uniform(-np.pi, np.pi, 6)])
    ground = random.uniform(-40, 40, (5000, 3)) * [1, 1, 0]
    clumps = np.repeat(centres, 50, axis=0) + random.uniform(-0.2, 0.2, (300, 3))
    points = np.column_stack([np.concatenate([ground, clumps]), random.random(5300)])
    return points.astype(np.float32), boxes.astype(np.float32), names


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    scenes = (make_scene(random) for _ in range(40))
    samples = ({"points.npy": p, "boxes.npy": b, "names.json": n} for p, b, n in scenes)
    shardwright.write_dataset(samples, folder / "scenes")
    build = [sys.executable, "-m", "shardwright", "objects", "build", folder / "scenes", folder / "objects"]
    subprocess.run(build, check=True)

    config = {
        "DB_INFO_PATH": ["objects"],
        "PREPARE": {"filter_by_min_points": ["Car:5", "Pedestrian:5"]},
        "SAMPLE_GROUPS": ["Car:15", "Pedestrian:10"],
        "NUM_POINT_FEATURES": 4,
    }
    sampler = shardwright.ObjectSampler(folder, config, list(SIZES), seed=0, scene_key="frame_id")
    points, boxes, names = make_scene(random)
    for epoch in range(3):
        sampler.set_epoch(epoch)
        scene = sampler({"frame_id": "new", "points": points, "gt_boxes": boxes, "gt_names": np.array(names)})
        print(f"epoch {epoch}: {len(scene['gt_boxes']) - len(boxes)} objects pasted")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
