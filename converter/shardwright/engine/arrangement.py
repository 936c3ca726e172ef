"""The arrangement for one run: a fresh one, or the one that OUT already has and an append extends."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count, takewhile
from typing import Any, NamedTuple

import xxhash

from shardwright.engine.arrange import Group, HeldShard, Sizer, counts_for, cut, keep_places, ordered
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState
from shardwright.engine.recipe import Recipe
from shardwright.model.findings import UsageError
from shardwright.sources.base import Catalog
from shardwright.storage import Location


class Arrangement(NamedTuple):
    groups: list[Group]
    record: dict[str, Any]
    """Kept as the manifest's `arrangement`."""


def arrange(
    catalog: Catalog,
    out: Location,
    output_state: OutputState,
    recipe: Recipe,
    options: WriteOptions,
    sizer: Sizer,
) -> Arrangement:
    before = output_state.manifest.arrangement if output_state.manifest else {}
    groups, fresh = list[Group](), catalog.splits
    record: dict[str, Any] = {"options": [options.arranging]}
    if options.append and recipe.pipeline.makes_parts:
        raise UsageError(
            "--append cannot follow a step that makes several samples of one. Leave --append out."
        )
    keeps_append = before.get("appended") and options.arranging in before["options"] and not options.overwrite
    if (options.append or keeps_append) and (held := _held_shards(out, output_state, recipe, catalog.splits)):
        groups, new = keep_places(held, catalog.splits, append=options.append)
        fresh = new
        if options.most_bytes is not None and not options.append:
            built = {receipt.record.fingerprint for receipt in output_state.recorded.values()}
            for number, group in enumerate(groups):
                # Samples may have grown. Those that no longer fit go into new shards.
                if group.entries and recipe.fingerprint(group.split, group.entries) not in built:
                    fitting = counts_for(group.entries, options, sizer)[0]
                    new[group.split] += group.entries[fitting:]
                    groups[number] = group._replace(entries=group.entries[:fitting])
        earlier = before.get("options", [])
        record = {
            "appended": True,
            "options": earlier + [options.arranging] * (options.arranging not in earlier),
        }
    for split, entries in fresh.items():
        entries = ordered(entries, options)
        if options.most_bytes is None and not recipe.pipeline.makes_parts:
            counts = counts_for(entries, options, None)
        else:
            # Sizes cost a look at every sample, so an unchanged split keeps the cuts that it had.
            digest = xxhash.xxh3_64_hexdigest(
                f"{recipe.fingerprint(split, entries)}{options.arranging}".encode()
            )
            counts = before.get("cuts", {}).get(digest, [])
            if sum(counts) != len(entries):
                counts = counts_for(entries, options, sizer)
            record.setdefault("cuts", {})[digest] = counts
        groups += cut(split, entries, counts)
    return Arrangement(groups, record)


def require_same_settings(output_state: OutputState, recipe: Recipe) -> None:
    before = output_state.manifest.options if output_state.manifest else recipe.settings
    for name in sorted({*before, *recipe.settings}):
        if before.get(name) != recipe.settings.get(name):
            raise UsageError(
                f"--append needs the options that made the dataset: {name} was {before.get(name)!r} "
                f"and is now {recipe.settings.get(name)!r}. Leave --append out to write it all anew."
            )


def _held_shards(
    out: Location, output_state: OutputState, recipe: Recipe, splits: Iterable[str]
) -> list[HeldShard]:
    """The samples in each finished shard: from our table, or else from the shards themselves."""
    if output_state.recorded:
        return [HeldShard(receipt.record.split, receipt.ids) for receipt in output_state.recorded.values()]
    # The shards of a first run that was broken off are no arrangement yet.
    loose = set(output_state.journal.shards if output_state.journal and not output_state.manifest else ())
    held = []
    for split in splits:
        paths = (recipe.format.shard_path(split, number) for number in count())
        for path in takewhile(lambda path: path in output_state.files and path not in loose, paths):
            held.append(HeldShard(split, _ids_in(out / path)))
    return held


def _ids_in(shard: Location) -> list[str]:
    from shardwright.reading.discovery import find_shards
    from shardwright.reading.rows import id_of
    from shardwright.reading.shards import scan_shard

    return [id_of(sample.key) for found in find_shards(shard).shards for sample in scan_shard(found)]
