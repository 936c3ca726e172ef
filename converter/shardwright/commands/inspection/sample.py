"""One sample, read so that whatever is sound in it can be shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from shardwright.checks.content import check_sample
from shardwright.checks.member_sets import EXTRA_MEMBER, MISSING_MEMBER
from shardwright.checks.recorded import CHECKSUM_MISMATCH
from shardwright.checks.shared.labels import MEASURED_LABELS, label_disagreement
from shardwright.commands.inspection.members import InspectedMember, OpenFile, arrays_of, decoded, undecoded
from shardwright.commands.inspection.saving import save_under_free_name
from shardwright.model.findings import DataError, Finding, UsageError
from shardwright.model.sample import MemberRecord
from shardwright.model.schema import Schema
from shardwright.reading.arrays import SampleArrays
from shardwright.reading.shards import MEMBER_CHANGED
from shardwright.storage import io_finding, locate

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from shardwright.geometry.quality import MeshDefects

LARGEST_READ = 256_000_000
"""The bytes of one sample that are read to show it. Its smallest members come first."""
_MOST_SEARCHED_FACES = 1_000_000


class MemberReader(Protocol):
    def read(
        self, key: str, members: Sequence[MemberRecord], *, verify: bool = True
    ) -> dict[str, bytearray]: ...


@dataclass(frozen=True, eq=False)
class InspectedSample:
    key: str
    geometry: Mapping[str, Any]
    """None for what is not defined, or not measured yet."""
    labels: Mapping[str, Any]
    columns: Mapping[str, Any]
    """Its values in the columns that steps have added."""
    findings: Sequence[Finding]
    """Errors first."""
    _schema: Schema | None = field(repr=False)
    _stored: Sequence[InspectedMember] = field(repr=False)
    _files: Mapping[str, bytearray] = field(repr=False)
    _report: Callable[[Sequence[Finding]], None] = field(repr=False)

    @cached_property
    def members(self) -> list[InspectedMember]:
        """In stored order, and then those that it lacks."""
        statuses = {f.member: _status(f) for f in reversed(self.findings) if f.member and f.is_error}
        held = [replace(member, status=statuses.get(member.suffix, member.status)) for member in self._stored]
        lacking = [suffix for suffix, status in statuses.items() if status == "missing"]
        return held + [
            InspectedMember(suffix, None, "missing")
            for suffix in reversed(lacking)
            if all(suffix != member.suffix for member in held)
        ]

    @cached_property
    def arrays(self) -> SampleArrays:
        return arrays_of(self._stored, self._schema)

    @property
    def mesh(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Vertices and triangles as they are stored, sound or not."""
        return self.arrays.mesh

    @property
    def points(self) -> NDArray[Any] | None:
        """The x, y and z of each point of its cloud."""
        return self.arrays.points

    @cached_property
    def defects(self) -> MeshDefects | None:
        """Where its mesh is defective. None if the mesh is absent, unsound or has over a million faces."""
        from shardwright.geometry.quality import mesh_defects

        if self.mesh is not None and len(self.mesh[1]) <= _MOST_SEARCHED_FACES:
            with suppress(DataError):
                return mesh_defects(*self.mesh)
        return None

    @property
    def disagreements(self) -> list[str]:
        """The labels that are not what was measured."""
        return [
            name for name, label in self.labels.items() if disagrees(name, label, self.geometry.get(name))
        ]

    def checked(self) -> InspectedSample:
        """With its geometry measured now, and with all that `validate` finds in its members."""
        check = check_sample(self.key, self._files, measure=True, schema=self._schema)
        self._report(check.findings)
        is_measured = any(value is not None for value in check.geometry.values())
        return replace(
            self,
            geometry=check.geometry if is_measured else self.geometry,
            labels={**self.labels, **check.labels},
            findings=_distinct([*self.findings, *check.findings]),
        )

    def save_mesh(self, folder: str, extension: str) -> str:
        """Write the mesh, or else the cloud, as `ply` or `obj` under a free name. Returns its path."""
        from shardwright.codecs.meshes import encode_mesh

        if self.mesh is not None:
            data = encode_mesh(*self.mesh, extension)
        elif self.points is not None:
            data = encode_mesh(self.points, None, extension)
        else:
            raise UsageError("This sample has no mesh or point cloud to save.")
        return str(save_under_free_name(locate(folder), self.key, extension, data))


def disagrees(name: str, label: object, measured: Any) -> bool:
    return name in MEASURED_LABELS and label_disagreement(name, label, measured) is not None


def read_sample(
    open_shard: Callable[[], MemberReader],
    key: str,
    records: Sequence[MemberRecord],
    *,
    geometry: Mapping[str, Any],
    labels: Mapping[str, Any],
    columns: Mapping[str, Any],
    schema: Schema | None,
    open_file: OpenFile,
    findings: Sequence[Finding],
    report: Callable[[Sequence[Finding]], None],
) -> InspectedSample:
    """`report` is told of the damage that is found now, and of what `checked` finds later."""
    files, problems = _read(open_shard, key, _affordable(records))
    members = []
    for suffix, _, size, _ in records:
        if suffix not in files:
            members.append(InspectedMember(suffix, size, "damaged" if problems else "too large"))
            continue
        try:
            members.append(decoded(suffix, files[suffix], open_file))
        except DataError as error:
            problems += [replace(finding, member=suffix) for finding in error.findings]
            members.append(undecoded(suffix, files[suffix]))
    report(problems)
    findings = _distinct([*findings, *problems])
    return InspectedSample(key, geometry, labels, columns, findings, schema, members, files, report)


def _affordable(records: Sequence[MemberRecord]) -> list[MemberRecord]:
    room, chosen = LARGEST_READ, []
    for record in sorted(records, key=lambda record: record.size):
        if (room := room - record.size) >= 0:
            chosen.append(record)
    return sorted(chosen, key=lambda record: record.offset)


def _read(
    open_shard: Callable[[], MemberReader], key: str, records: Sequence[MemberRecord]
) -> tuple[dict[str, bytearray], list[Finding]]:
    files: dict[str, bytearray] = {}
    problems: list[Finding] = []
    try:
        reader = open_shard()
        with suppress(DataError):
            return reader.read(key, records), []
        for record in records:
            try:
                files |= reader.read(key, [record])
            except DataError as error:
                problems += error.findings
                # A member with a flipped bit is still worth a look.
                with suppress(DataError):
                    files |= reader.read(key, [record], verify=False) if record.xxh3 is not None else {}
    except DataError as error:
        problems += error.findings
    except OSError as error:
        problems.append(io_finding(error))
    return files, problems


def _status(finding: Finding) -> str:
    return {MISSING_MEMBER.name: "missing", EXTRA_MEMBER.name: "unexpected"}.get(finding.code, "damaged")


def fault_of(finding: Finding) -> tuple[str, str | None]:
    """A key that is equal for findings of the same fault, whichever checks made them."""
    code = CHECKSUM_MISMATCH.name if finding.code == MEMBER_CHANGED.name else finding.code
    return code, finding.member if finding.is_error else finding.cause


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    faults: dict[tuple[str, str | None], Finding] = {}
    for finding in findings:
        faults.setdefault(fault_of(finding), finding)
    return sorted(faults.values(), key=lambda finding: finding.severity.rank)
