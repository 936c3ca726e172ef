"""Taking a folder for a store that is written in parts: an object store, or rechunked fields."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from shardwright.engine.lease import Lease
from shardwright.model.findings import UsageError
from shardwright.shards.manifest import LEASES, RECORDS, SCRATCH
from shardwright.storage import Location, is_litter


@contextmanager
def claim(
    out: Location, inputs: Iterable[Location], kind: str, is_ours: Callable[[Location], bool]
) -> Iterator[Lease]:
    """Hold `out`, unless it is unfit."""
    refuse_unfit(out, inputs, kind, is_ours)
    with Lease(out) as lease:
        yield lease
        (out / SCRATCH).remove_tree()


def refuse_unfit(
    out: Location,
    inputs: Iterable[Location],
    kind: str,
    is_ours: Callable[[Location], bool],
    role: str = "OUT",
) -> None:
    """It must lie apart from the inputs, and be empty or hold a store of this kind."""
    if out.info() is not None:
        raise UsageError(f"{out} is a file. {role} must be a folder.")
    for place in inputs:
        if out.contains(place) or place.contains(out):
            raise UsageError(
                f"{out} overlaps the input {place}, which is never changed. Choose another {role}."
            )
    records = [f"{RECORDS}/{name}" for name in (out / RECORDS).children()]
    names = [name for name in (*out.children(), *records) if not is_litter(name)]
    others = [name for name in names if name not in (RECORDS, LEASES, SCRATCH)]
    if others and not is_ours(out):
        raise UsageError(f"{out} holds {others[0]}, and is not {kind}. Choose a new or an empty folder.")
