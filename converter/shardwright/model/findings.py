"""Problems as values, and the two errors that carry them to the user."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from shardwright.model.keywords import with_keywords


class Severity(StrEnum):
    """An error fails a command, a warning does so with `--strict`, and a note never does."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"
    """Worth knowing, and no fault: `--strict` passes it."""

    @property
    def rank(self) -> int:
        """For sorting, with errors first."""
        return list(Severity).index(self)


@dataclass(frozen=True, slots=True)
class Finding:
    """One problem: what kind it is, where it is, why, and what to do about it."""

    severity: Severity
    code: str
    cause: str
    remedy: str
    sample: str | None = None
    file: str | None = None
    member: str | None = None

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    @property
    def is_note(self) -> bool:
        return self.severity is Severity.NOTE

    def located(
        self, *, sample: str | None = None, file: object = None, member: str | None = None
    ) -> Finding:
        """Fill in the places that the code which found the problem could not know."""
        return replace(
            self,
            sample=sample if self.sample is None else self.sample,
            file=self.file or (None if file is None else str(file)),
            member=self.member or member,
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"severity": self.severity.value}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Finding:
        return cls(**fields | {"severity": Severity(fields["severity"])})

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.sample, self.file, self.member, self.cause]))


FINDING_KINDS: dict[str, FindingKind] = {}


@dataclass(frozen=True)
class FindingKind:
    """A kind of problem, declared once beside the check that finds it.

    The name is stable: programs match on it. `docs/findings.md` is generated from these.
    """

    name: str
    severity: Severity
    meaning: str
    remedy: str
    skippable: bool = False
    """Whether it is known to be about one sample's own content, so that `--on-error skip` may pass it."""

    def __post_init__(self) -> None:
        if FINDING_KINDS.setdefault(self.name, self) != self:
            raise ValueError(f"the finding code {self.name!r} is declared twice")

    def finding(
        self,
        cause: str,
        *,
        sample: str | None = None,
        file: object = None,
        member: str | None = None,
        remedy: str | None = None,
    ) -> Finding:
        path = None if file is None else str(file)
        return Finding(self.severity, self.name, cause, remedy or self.remedy, sample, path, member)

    def error(
        self,
        cause: str,
        *,
        sample: str | None = None,
        file: object = None,
        member: str | None = None,
        remedy: str | None = None,
    ) -> DataError:
        """The same finding, ready to raise."""
        return DataError([self.finding(cause, sample=sample, file=file, member=member, remedy=remedy)])


class ShardwrightError(Exception):
    """A failure that the user can mend, shown without a traceback.

    Its text and its notes name Python's keywords. `args` and `flag_notes` have the command line's flags.
    """

    flag_notes: tuple[str, ...] = ()

    def add_note(self, note: str) -> None:
        self.flag_notes += (note,)
        super().add_note(with_keywords(note))

    def __str__(self) -> str:
        return with_keywords(super().__str__())


class UsageError(ShardwrightError, ValueError):
    """The call itself is wrong. The command line exits with status 2."""


class DataError(ShardwrightError):
    """Something is wrong with the data or where it is kept. The command line exits with status 1."""

    def __init__(self, findings: Iterable[Finding] | str) -> None:
        # PyTorch raises a worker's exception anew in the training process, from its text alone.
        self.findings = () if isinstance(findings, str) else tuple(findings)
        super().__init__(findings if isinstance(findings, str) else self.findings)

    def located(
        self, *, sample: str | None = None, file: object = None, member: str | None = None
    ) -> DataError:
        return DataError(f.located(sample=sample, file=file, member=member) for f in self.findings)

    def __str__(self) -> str:
        if not self.findings:
            return super().__str__()
        first = min(self.findings, key=lambda finding: finding.severity.rank)
        others = len(self.findings) - 1
        first = replace(first, cause=with_keywords(first.cause), remedy=with_keywords(first.remedy))
        return f"{first}. {first.remedy}" + (f" ({others} more in .findings)" if others else "")


def fails(findings: Iterable[Finding], *, strict: bool = False) -> bool:
    return any(finding.is_error or (strict and not finding.is_note) for finding in findings)


def is_skippable(finding: Finding) -> bool:
    """A failure of access, I/O or memory says nothing about a sample, and neither does an unknown one."""
    kind = FINDING_KINDS.get(finding.code)
    return kind is not None and kind.skippable


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(
        f"{feature} needs the '{extra}' extra. "
        f"In the shardwright checkout, run: pip install '.[{extra}]' (with make: EXTRAS={extra})"
    )
