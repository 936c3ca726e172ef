"""What a check is, and the list of them that `convert` and `validate` both draw on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.registry import Registry
from shardwright.model.sample import Sample

if TYPE_CHECKING:
    import pyarrow as pa

CHECK_FAILED = FindingKind(
    "check-failed",
    Severity.ERROR,
    "A check raised an exception, so the samples are not known to be sound.",
    "Mend or uninstall the package that the check comes from.",
)


class Check:
    """Looks at a sample or at the sample table, changes nothing, and yields findings."""

    costly: ClassVar[bool] = False
    """If so, `convert` runs it only where `--checks` names it."""
    only_notes_in: ClassVar[str | None] = None
    """The command, `convert` or `validate`, that once passed such data, and so must still pass it."""

    def sample(self, sample: Sample) -> Iterable[Finding]:
        """Runs on workers, in several threads at once. A plain copy leaves its arrays as bytes."""
        return ()

    def table(self, table: pa.Table) -> Iterable[Finding]:
        """Gets a row for each sample of the dataset. See docs/records.md for the columns."""
        return ()


CHECKS = Registry[Check](Check, "check", "shardwright.checks.shared")


@dataclass(frozen=True)
class CheckList:
    command: str
    checks: dict[str, Check]

    @classmethod
    def for_convert(cls, asked: Sequence[str]) -> CheckList:
        named = {CHECKS.get(name) for name in asked if name != "all"}
        kinds = CHECKS.all().items()
        return cls(
            "convert", {n: kind() for n, kind in kinds if not kind.costly or kind in named or "all" in asked}
        )

    @staticmethod
    @cache
    def for_validate() -> CheckList:
        return CheckList("validate", {name: kind() for name, kind in CHECKS.all().items()})

    @cached_property
    def costly(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, check in self.checks.items() if check.costly))

    def of_sample(self, sample: Sample) -> list[Finding]:
        return [one for name, look in self._sample_checks for one in self._run(name, look, sample)]

    def of_table(self, table: pa.Table) -> list[Finding]:
        return [one for name, check in self.checks.items() for one in self._run(name, check.table, table)]

    @cached_property
    def _sample_checks(self) -> list[tuple[str, Callable[[Sample], Iterable[Finding]]]]:
        return [
            (name, one.sample) for name, one in self.checks.items() if type(one).sample is not Check.sample
        ]

    def _run(self, name: str, look: Callable[[Any], Iterable[Finding]], subject: Any) -> list[Finding]:
        try:
            found = list(look(subject))
        except DataError as error:
            found = list(error.findings)
        except MemoryError:
            raise
        except Exception as error:
            return [CHECK_FAILED.finding(f"the check {name} raised {type(error).__name__}: {error!s:.300}")]
        if found and self.checks[name].only_notes_in == self.command:
            return [replace(finding, severity=Severity.NOTE) for finding in found]
        return found


def at_rows(
    table: pa.Table, kind: FindingKind, member: str | None, causes: Sequence[tuple[int, str]]
) -> list[Finding]:
    """A finding for each row and cause."""
    if not causes:
        return []
    ids, shards = table["id"].to_pylist(), table["shard"].to_pylist()
    return [kind.finding(cause, sample=ids[row], file=shards[row], member=member) for row, cause in causes]
