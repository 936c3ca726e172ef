"""Refuses work that is known not to fit in the workers' memory, before any of it starts."""

from __future__ import annotations

from typing import NamedTuple

from shardwright.cluster.options import ClusterOptions
from shardwright.model.findings import UsageError
from shardwright.model.wording import format_size


class Room(NamedTuple):
    """Memory, and how many samples are worked on in it at once."""

    memory: int
    threads: int


def planned_rooms(options: ClusterOptions) -> list[Room]:
    """Those of a cluster that is still to be started."""
    if options.submits_jobs:
        from shardwright.cluster.job_spec import JobSpec

        spec = JobSpec(options)
        return [Room(spec.memory, spec.cores)]
    from shardwright.cluster.local import LocalSize

    size = LocalSize.choose(options, None)
    return [Room(size.memory, sum(size.threads))]


def require_room(rooms: list[Room], what: str, needed: int, at_once: int) -> None:
    """`what` needs so many bytes for each sample, and at most `at_once` samples are in work."""
    for memory, threads in rooms:
        if needed * (sharing := min(threads, at_once)) <= memory:
            continue
        cause = f"{what} needs about {format_size(needed)} for each sample"
        if needed > memory:
            raise UsageError(
                f"{cause}, and a worker has {format_size(memory)}. Ask for less, or give more --memory."
            )
        raise UsageError(
            f"{cause}, and {sharing} at once would share {format_size(memory)}. "
            f"Add --workers {memory // needed}, or give more --memory."
        )
