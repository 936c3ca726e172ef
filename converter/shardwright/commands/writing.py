"""The engine together with the stores that may lie in its output folder."""

from __future__ import annotations

from shardwright.engine.context import RunContext
from shardwright.engine.recipe import Recipe
from shardwright.engine.result import Conversion
from shardwright.engine.run import Order, write_shards
from shardwright.engine.side_store import SideStore
from shardwright.model.findings import UsageError
from shardwright.stores.fields.format.record import has_record
from shardwright.stores.objects.format import is_object_store


def write(order: Order, context: RunContext) -> Conversion:
    """Write shards in an open context, and keep their point store level with them."""
    out, options = context.out, order.options
    # Readers would take the folder for the store, and never look at the shards.
    if is_object_store(out) or has_record(out):
        raise UsageError(f"{out} holds a store of objects or fields. Choose another OUT for the shards.")

    def point_store(link: str | None, recipe: Recipe) -> SideStore | None:
        if not (link or options.zarr or options.zarr_path is not None):
            return None
        from shardwright.stores.points.place import choose_place  # Zarr is slow to import.

        return choose_place(context, link, order.catalog, recipe, options)

    return write_shards(order, context, point_store)
