"""Whether each array has the dtype and shape that the same member has in the other samples."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from shardwright.checks.facts import ArrayKind, ShardCheck
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.inference import MOST_COLUMNS

ODD_DTYPE = FindingKind(
    "odd-dtype",
    Severity.ERROR,
    "An array has another dtype than the same member has in most samples.",
    "Cast the array and write the shard again.",
)
ODD_SHAPE = FindingKind(
    "odd-shape",
    Severity.ERROR,
    "An array has another number of dimensions or of columns than the same member has in most samples.",
    "Mend the array and write the shard again. It may be transposed or flattened.",
)
ODD_LENGTH = FindingKind(
    "odd-length",
    Severity.WARNING,
    "An array has another length along one axis than the same member has in nearly all samples.",
    "Pad or cut it, unless this member is meant to vary in size.",
)
ARRAY_ABSENT = FindingKind(
    "array-absent",
    Severity.WARNING,
    "An .npz member lacks an array that the same member has in most samples.",
    "Save the member again with the array, unless it is meant to be optional.",
)

_RARE = 10
"""A length is an exception, rather than variety, if at most one sample in so many differs."""
_FEWEST_ALIKE = 4

_Value = TypeVar("_Value", bound=Hashable)


def form_findings(checks: Sequence[ShardCheck]) -> Iterator[Finding]:
    by_array: dict[tuple[str, str], Counter[ArrayKind]] = defaultdict(Counter)
    sets = Counter(sample.forms for check in checks for sample in check.samples)
    for forms, count in sets.items():
        for form in forms:
            if form.dtype:
                by_array[form.member, form.name][form] += count
    lacking = _lacking_arrays(sets)
    problems = defaultdict(list)
    for counts in by_array.values():
        for form, code, cause in (*_odd_dtypes(counts), *_odd_shapes(counts)):
            problems[form].append((code, f"{form.name or 'it'} has {cause}"))
    for check in checks if problems or lacking else ():
        for sample in check.samples:
            for member, name in lacking.get(sample.forms, ()):
                yield check.finding(ARRAY_ABSENT, f"it has no array {name!r}, though most do", sample, member)
            for form in sample.forms:
                for code, cause in problems.get(form, ()):
                    yield check.finding(code, cause, sample, form.member)


def _lacking_arrays(
    sets: Counter[tuple[ArrayKind, ...]],
) -> dict[tuple[ArrayKind, ...], list[tuple[str, str]]]:
    """For each kind of sample that lacks some: the .npz member, and the name that most others have in it."""
    members, names = Counter[str](), Counter[tuple[str, str]]()
    for forms, count in sets.items():
        members.update({form.member: count for form in forms})
        names.update({(form.member, form.name): count for form in forms if form.name})
    usual = [array for array, count in names.items() if 2 * count > members[array[0]]]
    lacking = {}
    for forms in sets if usual else ():
        held, read = {(form.member, form.name) for form in forms}, {form.member for form in forms}
        if absent := [array for array in usual if array[0] in read and array not in held]:
            lacking[forms] = absent
    return lacking


def _tally(counts: Counter[ArrayKind], value_of: Callable[[ArrayKind], _Value]) -> Counter[_Value]:
    tally = Counter[_Value]()
    for form, count in counts.items():
        tally[value_of(form)] += count
    return tally


def _odd_dtypes(counts: Counter[ArrayKind]) -> Iterator[tuple[ArrayKind, FindingKind, str]]:
    usual = _tally(counts, lambda form: form.dtype).most_common(1)[0][0]
    for form in counts:
        if form.dtype != usual:
            yield form, ODD_DTYPE, f"the dtype {form.dtype}, where most have {usual}"


def _odd_shapes(counts: Counter[ArrayKind]) -> Iterator[tuple[ArrayKind, FindingKind, str]]:
    dimensions = _tally(counts, lambda form: len(form.shape)).most_common(1)[0][0]
    alike = Counter({form: count for form, count in counts.items() if len(form.shape) == dimensions})
    usual = tuple(_usual_length(alike, axis, dimensions) for axis in range(dimensions))
    for form in counts:
        if len(form.shape) != dimensions:
            code = ODD_SHAPE
        elif axes := [n for n, length in enumerate(form.shape) if _differs(length, usual[n])]:
            code = ODD_SHAPE if _holds_columns(axes[-1], dimensions, usual[axes[-1]]) else ODD_LENGTH
        else:
            continue
        yield form, code, f"the shape {_spelled(form.shape)}, where most have {_spelled(usual)}"


def _usual_length(counts: Counter[ArrayKind], axis: int, dimensions: int) -> int | None:
    """The length that this axis is meant to have, or None if it varies by design."""
    lengths = _tally(counts, lambda form: form.shape[axis])
    usual, alike = lengths.most_common(1)[0]
    others = lengths.total() - alike
    if _holds_columns(axis, dimensions, usual):
        return usual if alike > others or (alike == others and len(lengths) == 2) else None
    return usual if alike >= _FEWEST_ALIKE and others <= max(1, lengths.total() // _RARE) else None


def _holds_columns(axis: int, dimensions: int, length: int | None) -> bool:
    return 0 < axis == dimensions - 1 and length is not None and length <= MOST_COLUMNS


def _differs(length: int | None, usual: int | None) -> bool:
    return length is not None and usual is not None and length != usual


def _spelled(shape: tuple[int | None, ...]) -> str:
    return str(shape).replace("None", "n")
