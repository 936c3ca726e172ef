"""One sample, from its entry to all that the shard and the table need, while its bytes are in memory."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import xxhash

from shardwright.cluster.task import TaskMeter
from shardwright.codecs.npy import member_buffers
from shardwright.engine.recipe import Recipe
from shardwright.geometry.describe import describe
from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.model.sample import FACES, POINTS, VERTICES, Member, Sample
from shardwright.sources.base import Entry
from shardwright.storage import io_finding

OUT_OF_MEMORY = FindingKind(
    "out-of-memory",
    Severity.ERROR,
    "A sample does not fit in a worker's memory.",
    "Use fewer --workers, or give the jobs more --memory.",
)
NO_MEMBERS = FindingKind(
    "no-members",
    Severity.ERROR,
    "A sample has none of the members that were asked for, so nothing of it would be written.",
    "Name a member that it has with --members, or leave it out with --on-error skip.",
    skippable=True,
)


class Prepared(NamedTuple):
    sample: Sample
    checksums: dict[str, int]
    geometry: dict[str, Any]


def prepare(recipe: Recipe, meter: TaskMeter, entry: Entry) -> Prepared | DataError:
    """A bad sample is a value here, so that the rest of its shard is still looked at."""
    if entry.problems:
        return DataError(entry.problems)
    meter.working_on(entry.id)
    try:
        with meter.timing("reading"):
            sample = recipe.reader.read(entry)
        with meter.timing("measuring"):
            geometry = _measure(sample, recipe.geometry) if sample.geometry is None else sample.geometry
            sample.members = recipe.chosen(sample.members)
            if not sample.members:
                raise NO_MEMBERS.error("it would have no members")
            return Prepared(sample, {suffix: checksum(m) for suffix, m in sample.members.items()}, geometry)
    except DataError as error:
        return error.located(sample=entry.id)
    except OSError as error:
        return DataError([io_finding(error, sample=entry.id)])
    except MemoryError:
        return OUT_OF_MEMORY.error("there is not enough memory for it", sample=entry.id)


def _measure(sample: Sample, topology: bool) -> dict[str, Any]:
    members = map(sample.members.get, (VERTICES, FACES, POINTS))
    vertices, faces, points = (member if isinstance(member, np.ndarray) else None for member in members)
    return describe(vertices, faces, points, topology=topology)


def checksum(member: Member) -> int:
    digest = xxhash.xxh3_64()
    for buffer in member_buffers(member):
        digest.update(buffer)
    return digest.intdigest()
