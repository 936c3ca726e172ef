"""An array that shares the rows of a cloud or mesh must be as long as that."""

from shardwright.checks.base import Check
from shardwright.model.findings import Finding
from shardwright.model.sample import Sample


class Rows(Check):
    only_notes_in = "validate"

    def sample(self, sample: Sample) -> list[Finding]:
        return sample.row_mismatches()


CHECK = Rows
