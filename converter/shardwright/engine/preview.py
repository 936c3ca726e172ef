"""A plan as `--dry-run` shows it."""

from shardwright.engine.plan import Plan
from shardwright.engine.recipe import Recipe
from shardwright.engine.result import ShardSummary
from shardwright.engine.samples import Samples

_LOOKS = 24
_LOOKS_AT_HEADERS = 30_000


def preview(plan: Plan, recipe: Recipe, samples: Samples) -> tuple[list[ShardSummary], bool]:
    """Each shard with its size, and whether any size is an estimate."""
    unbuilt = [entry for shard in plan.unbuilt for entry in shard.entries]
    looks = 0 if recipe.has_given_steps else _LOOKS_AT_HEADERS if samples.knows_sizes else _LOOKS
    mean = None if len(unbuilt) <= looks else samples.mean_size(unbuilt, looks)
    summaries = []
    for shard in plan.shards:
        if shard.receipt:
            record = shard.receipt.record
            summaries.append(ShardSummary(shard.path, shard.split, record.samples, record.size, "keep"))
            continue
        entries = [entry for entry in shard.entries if not entry.problems]
        if mean is None:
            sizes = list(filter(None, samples.sizes(entries)))
            size = sizes[0].shard_size(sum(one.added for one in sizes)) if sizes else 0
        else:
            size = round(mean * len(entries))
        summaries.append(
            ShardSummary(shard.path, shard.split, len(entries), size, "verify" if shard.exists else "write")
        )
    return summaries, mean is not None or bool(unbuilt and recipe.settings.get("compression"))
