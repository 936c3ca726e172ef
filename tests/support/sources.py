"""Ways in which people change a dataset in the obj/pcd layout."""

import csv

import numpy as np

from benchmarks.baseline import write_all
from tests.support import PER_SHARD, digests


def listed(source, split):
    return (source / f"splits/full/{split}.txt").read_text().split()


def relist(source, split, ids):
    (source / f"splits/full/{split}.txt").write_text("".join(f"{name}\n" for name in ids))


def cloud_file(source, name):
    return next(source.glob(f"pcd/**/{name}.npy"))


def mesh_file(source, name):
    return next(source.glob(f"obj/**/{name}.npz"))


def change_cloud(source, name, change=lambda points: points[::-1]):
    """By default the points only change places, so the sample stays sound."""
    file = cloud_file(source, name)
    np.save(file, np.ascontiguousarray(change(np.load(file))))


def spoil_cloud(source, name):
    change_cloud(source, name, lambda points: points * np.nan)


def relabel(source, name, **cells):
    with (source / "metadata.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    with (source / "metadata.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | cells if row["id"] == name else row for row in rows)


def expected(source, scratch, per_shard=PER_SHARD, seed=0):
    """The digests of the shards that the baseline script makes of the source as it is now."""
    out = scratch / f"expected-{len(list(scratch.glob('expected-*')))}"
    write_all(source, out, per_shard, seed)
    return digests(out)


def all_files(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


def identities(root):
    """Changes if a shard is written again, even with the same bytes."""
    shards = root.glob("[!.]*/*.tar")
    return {
        path.relative_to(root).as_posix(): (path.stat().st_ino, path.stat().st_mtime_ns) for path in shards
    }
