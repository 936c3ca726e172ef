"""One entry, from its source through the steps and checks to all that the shard and the table need."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash

from shardwright.cluster.task import TaskMeter
from shardwright.codecs.members import decode_member, extension_of
from shardwright.codecs.npy import member_buffers
from shardwright.engine.recipe import Recipe
from shardwright.engine.time_limit import within
from shardwright.geometry.checks import sound_shape
from shardwright.geometry.describe import describe_shape
from shardwright.model.findings import DataError, FindingKind, Severity, fails
from shardwright.model.inference import completed, types_of
from shardwright.model.sample import Member, Sample
from shardwright.sources.base import Entry, Stamps
from shardwright.storage import io_finding

OUT_OF_MEMORY = FindingKind(
    "out-of-memory",
    Severity.ERROR,
    "A sample does not fit in a worker's memory.",
    "Use fewer --workers, or give the jobs more --memory. Or list the sample in --exclude FILE.",
)
NO_MEMBERS = FindingKind(
    "no-members",
    Severity.ERROR,
    "A sample has none of the members that were asked for, so nothing of it would be written.",
    "Name a member that it has with --members, or leave it out with --on-error skip.",
    skippable=True,
)

_MEMORY_A_BYTE_READ = 10
"""About what parsing, welding and measuring a mesh need at their peak, for each byte of its file."""


class Prepared(NamedTuple):
    sample: Sample
    checksums: dict[str, int]


def prepare(
    recipe: Recipe, meter: TaskMeter, entry: Entry, side_files: Stamps | None = None
) -> list[Prepared] | DataError:
    """The entry's samples: one, unless a step makes parts of it.

    A bad sample is a value here, so that the rest of its shard is still looked at. So is a dropped one.
    """
    if entry.problems:
        return DataError(entry.problems)
    meter.working_on(entry.id)
    with meter.reserving(_MEMORY_A_BYTE_READ * entry.size):
        result = _prepared(recipe, meter, entry, {} if side_files is None else side_files)
    if isinstance(result, DataError):
        meter.found(finding for finding in result.findings if not finding.is_note)
    return result


def _prepared(
    recipe: Recipe, meter: TaskMeter, entry: Entry, side_files: Stamps
) -> list[Prepared] | DataError:
    file = None
    try:
        with meter.timing("reading"):
            sample = recipe.reader.read_noting(entry, side_files)
            file = sample.file
            sample.schema = sample.schema or recipe.source_schema
            if recipe.pipeline.steps:
                sample = _decoded(sample)
                sample.geometry = None
                if mismatches := sample.row_mismatches():
                    raise DataError(mismatches)
        # Reading is not timed, since a slow disk says nothing about the sample.
        return within(recipe.time_limit, lambda: _through_steps(recipe, meter, sample))
    except DataError as error:
        return error.located(sample=entry.id, file=file)
    except OSError as error:
        return DataError([io_finding(error, sample=entry.id)])
    except MemoryError:
        return OUT_OF_MEMORY.error("there is not enough memory for it", sample=entry.id)


def _decoded(sample: Sample) -> Sample:
    """A copy with every member described, and arrays in place of the .npy files that a source may give."""
    files = {
        s: m for s, m in sample.members.items() if not isinstance(m, np.ndarray) and extension_of(s) == "npy"
    }
    members = sample.members | {s: np.asarray(decode_member(s, data), order="C") for s, data in files.items()}
    members |= sound_shape(members) if files else {}
    return replace(sample, members=members, schema=completed(sample.schema, types_of(members)))


def _through_steps(recipe: Recipe, meter: TaskMeter, sample: Sample) -> list[Prepared]:
    samples = recipe.pipeline.run(sample, meter)
    with meter.timing("measuring"):
        return [_finished(recipe, one) for one in samples]


def _finished(recipe: Recipe, sample: Sample) -> Prepared:
    # Code from outside may have made the mesh or the cloud, and nothing has checked them yet.
    if recipe.has_given_steps or not recipe.source_schema:
        sample.members |= sound_shape(sample.members)
    if sample.geometry is None:
        sample.geometry = describe_shape(sample.members, topology=recipe.geometry)
    if found := recipe.checks.of_sample(_decoded(sample) if recipe.checks.costly else sample):
        sample.findings += (finding.located(sample=sample.id) for finding in found)
    if sample.findings:
        sample.findings = [one if one.is_note else one.located(sample=sample.id) for one in sample.findings]
        if fails(sample.findings):
            raise DataError(finding for finding in sample.findings if finding.is_error)
    sample.cache.clear()
    sample.paint = None
    sample.members = recipe.chosen(sample.members)
    if not sample.members:
        raise NO_MEMBERS.error("it would have no members")
    return Prepared(sample, {suffix: checksum(member) for suffix, member in sample.members.items()})


def checksum(member: Member) -> int:
    digest = xxhash.xxh3_64()
    for buffer in member_buffers(member):
        digest.update(buffer)
    return digest.intdigest()
