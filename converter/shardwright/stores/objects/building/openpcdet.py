"""`shardwright objects import`: pack a database that OpenPCDet made."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from xxhash import xxh3_128_hexdigest

from shardwright.cluster import ClusterLike
from shardwright.cluster.task import TaskMeter, prefetch_map
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.progress import Reporter
from shardwright.reading.folder import can_list
from shardwright.storage import Location, PathLike, locate
from shardwright.stores.objects.building.pack import Packed, Part, pack
from shardwright.stores.objects.format import decode_table, encode_table
from shardwright.stores.objects.openpcdet_format import PickledDatabase, read_object_file

_OBJECTS_A_TASK = 4096


def import_objects(
    src: PathLike,
    out: PathLike,
    *,
    root: PathLike | None = None,
    features: int | None = None,
    overwrite: bool = False,
    cluster: ClusterLike = None,
    workers: int | None = None,
    reporter: Reporter | None = None,
) -> Packed:
    """Make an object store from a `*_dbinfos_*.pkl`. The arguments are the command's options."""
    file = locate(src)
    if not file.info():
        found = [str(file / name) for name in file.children() if "dbinfos" in name]
        example = ", ".join(found) or "kitti_dbinfos_train.pkl"
        raise UsageError(f"{file} is not a file. Name OpenPCDet's pickle, such as {example}.")
    if features is not None and features < 3:
        raise UsageError(f"A point has at least 3 features, not {features}.")
    database = PickledDatabase(file, file.parent if root is None else locate(root), features)

    @cache
    def listing(folder: str) -> dict[str, Any]:
        return (
            (database.root / folder if folder else database.root).children()
            if can_list(database.root)
            else {}
        )

    parts, folders = [], set()
    for start in range(0, len(database.table), _OBJECTS_A_TASK):
        rows = database.table.slice(start, _OBJECTS_A_TASK)
        paths = [path.rpartition("/") for path in rows["path"].to_pylist()]
        folders |= {folder for folder, _, _ in paths if folder}
        # As a file, since a pickled slice would take the whole table along.
        records = encode_table(rows)
        infos = [listing(folder).get(name) for folder, _, name in paths]
        stamp = xxh3_128_hexdigest(records + repr((database.features, infos)).encode())
        parts.append(Part(stamp, partial(_read_objects, database.root, records, database.features)))
    inputs = [file, *(database.root / folder for folder in sorted(folders))]
    reporter = reporter or Reporter()
    return pack(
        parts, locate(out), inputs, overwrite=overwrite, cluster=cluster, workers=workers, reporter=reporter
    )


def _read_objects(root: Location, records: bytes, features: int) -> list[dict[str, Any]]:
    meter = TaskMeter()
    findings: list[Finding] = []

    def with_points(row: dict[str, Any]) -> dict[str, Any]:
        try:
            cloud = read_object_file(root / row["path"], features, row["points"])
        except DataError as error:
            findings.extend(error.findings)
            return row
        meter.advance(samples=1, bytes=cloud.nbytes)
        return row | {"points": len(cloud), "features": features, "data": cloud.tobytes()}

    rows = list(
        prefetch_map(with_points, decode_table(records).to_pylist(), waits_on_network=not root.is_local)
    )
    if findings:
        raise DataError(sorted(findings, key=str))
    return rows
