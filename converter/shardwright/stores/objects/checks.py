"""Checks of an object store."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.progress import Amount, Reporter
from shardwright.model.wording import counted
from shardwright.storage import Location
from shardwright.stores.objects.format import POINTS, ObjectStore

EMPTY_OBJECTS = FindingKind(
    "empty-objects",
    Severity.WARNING,
    "Objects have no points, and would be pasted as bare labels.",
    "Leave them out with the sampler's filter_by_min_points.",
)
NON_FINITE_OBJECT = FindingKind(
    "non-finite-object",
    Severity.ERROR,
    "An object's points hold NaN or infinity.",
    "Mend the scene or the file that it came from, and make the store again.",
)
FLAT_OBJECT = FindingKind(
    "flat-object",
    Severity.WARNING,
    "An object's box has a side of zero or less, so it collides with nothing and may be pasted anywhere.",
    "Mend its label, and make the store again.",
)

_OBJECTS_A_REPORT = 4096


def check_object_store(
    root: Location, *, quick: bool = False, reporter: Reporter | None = None
) -> tuple[int, list[Finding]]:
    """The number of objects, and what is wrong. With `quick`, no point is read."""
    try:
        store = ObjectStore(root)
    except DataError as error:
        return 0, list(error.findings)
    findings = list(_table_findings(store))
    if not quick:
        findings += _point_findings(store, reporter or Reporter())
    return store.header.objects, findings


def _table_findings(store: ObjectStore) -> Iterator[Finding]:
    if len(empty := np.flatnonzero(store.table["points"].to_numpy() == 0)):
        cause = f"no points in {counted(len(empty), 'object')}, such as {store.label(int(empty[0]))}"
        yield EMPTY_OBJECTS.finding(cause, file=store.location)
    sizes = store.boxes()[:, 3:6]
    for row in np.flatnonzero(~(sizes > 0).all(axis=1)).tolist():
        yield FLAT_OBJECT.finding(
            f"its sides are {sizes[row].tolist()}", sample=store.label(row), file=store.location
        )


def _point_findings(store: ObjectStore, reporter: Reporter) -> Iterator[Finding]:
    total = Amount(samples=store.header.objects)
    for row in range(store.header.objects):
        if row % _OBJECTS_A_REPORT == 0:
            reporter.progress("validate", Amount(samples=row), total)
        try:
            if not np.isfinite(store.read(row)).all():
                cause = "a value of its points is not finite"
                yield NON_FINITE_OBJECT.finding(cause, sample=store.label(row), file=store.location / POINTS)
        except DataError as error:
            yield from error.findings
