"""No array may hold NaN or infinity."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.checks.base import Check
from shardwright.geometry.checks import NOT_FINITE
from shardwright.model.findings import Finding
from shardwright.model.sample import Sample
from shardwright.model.schema import SHAPE_MEMBERS
from shardwright.model.wording import counted


class Finite(Check):
    only_notes_in = "convert"

    def sample(self, sample: Sample) -> Iterator[Finding]:
        for suffix, array in sample.members.items():
            # The triples of mesh and cloud were checked as they were read.
            if isinstance(array, np.ndarray) and (suffix not in SHAPE_MEMBERS or array.shape[1:] != (3,)):
                yield from not_finite(array, suffix)


def not_finite(array: NDArray[Any], member: str, name: str = "it") -> Iterator[Finding]:
    if array.dtype.kind in "fc" and not (finite := np.isfinite(array)).all():
        first = [int(index) for index in np.unravel_index(finite.argmin(), array.shape)]
        values = counted(finite.size - int(finite.sum()), "value")
        where = f", the first at {first}" if first else ""
        yield NOT_FINITE.finding(f"{name} has NaN or infinity in {values}{where}", member=member)


CHECK = Finite
