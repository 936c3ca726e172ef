"""A plan as `--dry-run` shows it."""

from shardwright.engine.context import RunContext
from shardwright.engine.plan import Plan
from shardwright.engine.recipe import Recipe
from shardwright.engine.result import ShardSummary
from shardwright.engine.sizes import exact_sizes, mean_size, shard_size

_LOOKS = 24
_LOOKS_AT_HEADERS = 30_000


def preview(plan: Plan, recipe: Recipe, context: RunContext) -> tuple[list[ShardSummary], bool]:
    """Each shard with its size, and whether any size is an estimate."""
    unbuilt = [entry for shard in plan.unbuilt for entry in shard.entries]
    looks = _LOOKS_AT_HEADERS if recipe.reader.knows_sizes else _LOOKS
    mean = None if len(unbuilt) <= looks else mean_size(recipe, unbuilt, looks)
    summaries = []
    for shard in plan.shards:
        if shard.receipt:
            record = shard.receipt.record
            summaries.append(ShardSummary(shard.path, shard.split, record.samples, record.size, "keep"))
            continue
        entries = [entry for entry in shard.entries if not entry.problems]
        size = (
            shard_size(exact_sizes(recipe, context, entries)) if mean is None else round(mean * len(entries))
        )
        summaries.append(
            ShardSummary(shard.path, shard.split, len(entries), size, "verify" if shard.exists else "write")
        )
    return summaries, mean is not None or bool(unbuilt and recipe.settings.get("compression"))
