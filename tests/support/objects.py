"""Object databases and LiDAR scenes for tests, and a plain in-box test to hold ours against."""

import json
import pickle
from pathlib import Path

import numpy as np

EXPECTED = Path(__file__).parents[1] / "data" / "openpcdet"
CLASSES = ["Car", "Pedestrian", "Cyclist"]
CONFIG = {
    "DB_INFO_PATH": ["dbinfos_a.pkl", "dbinfos_b.pkl"],
    "PREPARE": {"filter_by_min_points": [f"{name}:1" for name in CLASSES]},
    "SAMPLE_GROUPS": ["Car:7", "Pedestrian:5", "Cyclist:4"],
    "NUM_POINT_FEATURES": 4,
    "REMOVE_EXTRA_WIDTH": [0, 0, 0],
}
# Camera x is to the right, y down and z forward, and the camera sits a little ahead of the LiDAR.
VELO_TO_CAM = np.array([[0, -1, 0, 0], [0, 0, -1, -0.08], [1, 0, 0, -0.27]], float)
R0_RECT = np.array([[np.cos(0.01), 0, np.sin(0.01)], [0, 1, 0], [-np.sin(0.01), 0, np.cos(0.01)]])


def write_database(root):
    """The three pickles of the expected results and their `.bin` files, as OpenPCDet lays them out."""
    stored = np.load(EXPECTED / "database.npz")
    points, offsets = stored["points"], stored["offsets"]
    for name, classes in json.loads((EXPECTED / "database.json").read_text()).items():
        for record in (record for records in classes.values() for record in records):
            (root / record["path"]).parent.mkdir(parents=True, exist_ok=True)
            points[offsets[record["row"]] : offsets[record["row"] + 1]].tofile(root / record["path"])
            record["box3d_lidar"] = np.array(record["box3d_lidar"])
            record["name"], record["difficulty"] = np.str_(record["name"]), np.int32(record["difficulty"])
        (root / name).write_bytes(pickle.dumps({np.str_(key): value for key, value in classes.items()}))
    return root


def edit_pickle(file, change):
    classes = pickle.loads(file.read_bytes())
    change(classes)
    file.write_bytes(pickle.dumps(classes))


def empty_scene(**more):
    return {
        "points": np.zeros((0, 4), "f4"),
        "gt_boxes": np.zeros((0, 7), "f4"),
        "gt_names": np.array([]),
    } | more


class Calibration:
    def __init__(self, r0_rect=R0_RECT, velo_to_cam=VELO_TO_CAM):
        self.turn, self.shift = r0_rect @ velo_to_cam[:, :3], r0_rect @ velo_to_cam[:, 3]

    def lidar_to_rect(self, points):
        return points @ self.turn.T + self.shift

    def rect_to_lidar(self, points):
        return np.linalg.solve(self.turn, (points - self.shift).T).T


def inside(points, box):
    x, y, z = (points[:, :3].astype(float) - box[:3]).T
    turned = (x + 1j * y) * np.exp(-1j * float(box[6]))
    return (
        (abs(z) <= box[5] / 2)
        & (abs(turned.real) < box[3] / 2 + 0.01)
        & (abs(turned.imag) < box[4] / 2 + 0.01)
    )


def make_scene(number):
    """Points, boxes and names. The first two boxes overlap, and the last holds no point."""
    rng = np.random.default_rng(number)
    boxes = np.column_stack(
        [rng.uniform(5, 30, (4, 2)), np.full(4, -1), rng.uniform(1, 4, (4, 3)), rng.uniform(-4, 4, 4)]
    )
    boxes[1, :2], boxes[3, 2] = boxes[0, :2] + 0.3, 50
    near = np.repeat(boxes[:3, :3], 60, axis=0) + rng.uniform(-2, 2, (180, 3))
    points = rng.permutation(np.column_stack([near, rng.random(180)])).astype("f4")
    return points, boxes, ["Car", "Pedestrian", "Van", "Car"]


def write_kitti(root, frames=5):
    """The scenes of `make_scene`. The last frame is in the split val, and all have a DontCare label."""
    for folder in ("training/velodyne", "training/label_2", "training/calib", "ImageSets"):
        (root / folder).mkdir(parents=True)
    # Truncation, occlusion and image box that make the four objects easy, moderate, hard and unrated.
    looks = ["0.15 0 0 9 100 50 139", "0.2 0 0 9 100 50 180", "0.0 2 0 9 100 50 124", "0.0 0 0 9 100 50 123"]
    for number in range(frames):
        points, boxes, names = make_scene(number)
        points.tofile(root / f"training/velodyne/{number:06d}.bin")
        bottoms = Calibration().lidar_to_rect(boxes[:, :3] - boxes[:, [5]] * [0, 0, 0.5])
        lines = [
            " ".join(map(str, [name, look, *box[[5, 4, 3]], *bottom, -box[6] - np.pi / 2]))
            for name, look, box, bottom in zip(names, looks, boxes, bottoms, strict=True)
        ]
        lines.append("DontCare -1 -1 -10 503 169 590 190 -1 -1 -1 -1000 -1000 -1000 -10")
        (root / f"training/label_2/{number:06d}.txt").write_text("\n".join(lines) + "\n")
        matrices = {"P2": np.eye(3, 4), "R0_rect": R0_RECT, "Tr_velo_to_cam": VELO_TO_CAM}
        text = "".join(f"{name}: {' '.join(map(str, m.ravel()))}\n" for name, m in matrices.items())
        (root / f"training/calib/{number:06d}.txt").write_text(text + "\n")
    (root / "ImageSets/train.txt").write_text("".join(f"{number:06d}\n" for number in range(frames - 1)))
    (root / "ImageSets/val.txt").write_text(f"{frames - 1:06d}")
    return root
