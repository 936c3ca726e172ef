"""Whether a run keeps a point store, and where."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shardwright.engine.claim import claim, refuse_unfit
from shardwright.engine.context import RunContext
from shardwright.engine.options import WriteOptions
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError
from shardwright.model.schema import POINTS
from shardwright.shards.manifest import RECORDS
from shardwright.sources.base import Catalog
from shardwright.storage import Location, locate
from shardwright.stores.points import format as store
from shardwright.stores.points.blocks import MARKS
from shardwright.stores.points.store import PointStore

VISIBLE_POINT_STORE = FindingKind(
    "visible-point-store",
    Severity.WARNING,
    "The point store lies in the shards' folder, where `datasets.load_dataset` takes its files for data.",
    "Leave out --zarr-path, or name a folder outside OUT.",
)


@dataclass(frozen=True)
class PointStorePlace:
    root: Location
    link: str
    warnings: list[Finding]
    context: RunContext
    inputs: list[Location]

    @contextmanager
    def claimed(self) -> Iterator[PointStore]:
        with claim(self.root, self.inputs, "a point store", is_point_store) as lease:
            self.context.also_writes(self.root)
            yield PointStore(self.root, self.context, lease)


def choose_place(
    context: RunContext, link: str | None, catalog: Catalog, recipe: Recipe, options: WriteOptions
) -> PointStorePlace | None:
    """`link` is the manifest's. Its store is kept up even without --zarr, or it would go stale."""
    out = context.out
    linked = store.follow_link(link, out) if link else None
    if options.zarr_path is not None:
        root = locate(options.zarr_path)
    elif options.zarr:
        root = linked or out / store.DEFAULT_PLACE
    elif linked and store.read_record(linked) and not store.other_owner(linked, out):
        root = linked
    else:
        return None
    if not recipe.chosen({POINTS: None}) or not (POINTS in recipe.schema or recipe.schema.is_open):
        raise UsageError(
            f"The samples would have no {POINTS} for the point store {root}. "
            "Leave out --zarr, and delete the store if it exists."
        )
    new_link = store.link_to(root, out)
    inside = out.contains(root)
    taken = [*catalog.splits, RECORDS] if new_link != store.DEFAULT_PLACE else []
    if root.contains(out) or (inside and new_link.partition("/")[0] in taken):
        raise UsageError(
            f"The point store {root} would mix with the files of {out}. Name another --zarr-path."
        )
    record = store.read_record(root)
    may_replace = inside or options.overwrite
    if (
        record
        and not may_replace
        and ((record.finished and new_link != link) or store.other_owner(root, out))
    ):
        raise UsageError(f"{root} holds the point store of other shards. To replace it, add --overwrite.")
    refuse_unfit(root, catalog.inputs, "a point store", is_point_store, "--zarr-path")
    visible = inside and not new_link.startswith((".", "__"))
    warnings = [VISIBLE_POINT_STORE.finding("it is not in a hidden folder", file=root)] if visible else []
    return PointStorePlace(root, new_link, warnings, context, catalog.inputs)


def is_point_store(root: Location) -> bool:
    return store.read_record(root) is not None or (root / MARKS).is_dir()
