"""A user's function as a step: it gets and returns the dict that `open_dataset` would give."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from shardwright.codecs.members import PICKLES, decode_member, encode_member, extension_of, is_member_name
from shardwright.geometry.checks import sound_shape
from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import DataError, FindingKind, Severity, UsageError
from shardwright.model.inference import infer_member, types_of
from shardwright.model.sample import ORIGIN, SOURCE_ID, Member, Sample
from shardwright.model.schema import LABELS, SHAPE_MEMBERS, MemberSpec, Schema
from shardwright.reading.decoding import BAD, KEY, URL
from shardwright.reading.rows import holds_labels, labels_of
from shardwright.shards.table import SCHEMA
from shardwright.steps.base import Step
from shardwright.steps.pipeline.code import Code
from shardwright.steps.pipeline.failures import step_failure
from shardwright.steps.pipeline.origin import origin_after, record_origin

COLUMNS = "__columns__"

BAD_STEP_RESULT = FindingKind(
    "bad-step-result",
    Severity.ERROR,
    "A step returned something other than a sample: no dict, another key, or an unfit name or column.",
    "Return the dict that the step got, with members added or replaced, or None to drop the sample.",
)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_DECLARED = "shardwright_members"
_COLUMN_NAME = re.compile(r"[A-Za-z]\w{0,63}", re.ASCII)


def declare(members: Mapping[str, MemberSpec]) -> Callable[[_Function], _Function]:
    """Say what the members that a step makes are, so that later steps and checks treat them rightly."""
    if not all(isinstance(name, str) and isinstance(spec, MemberSpec) for name, spec in members.items()):
        raise UsageError('declare takes a dict such as {"radius.npy": MemberSpec("length", rows="pcd.npy")}.')

    def decorate(function: _Function) -> _Function:
        setattr(function, _DECLARED, dict(members))
        return function

    return decorate


@dataclass(frozen=True)
class FunctionStep(Step):
    code: Code
    keywords: dict[str, Any]
    declared: Schema
    observed: Schema = field(default_factory=Schema)
    """What it made of the first samples. It holds the others to the same rows."""

    @classmethod
    def of(cls, code: Code, keywords: dict[str, Any]) -> FunctionStep:
        function = code.load(to_call=False)
        try:
            inspect.signature(function).bind(None, None, **keywords)
        except TypeError as error:
            called = f"It is called as {code.name}(sample, rng, ...), and takes {inspect.signature(function)}"
            raise UsageError(f"The step {code.name}: {error}. {called}.") from None
        declared = getattr(getattr(function, "func", function), _DECLARED, {})
        return cls(code, keywords, Schema(declared))

    @property
    def title(self) -> str:
        return self.code.name

    @property
    def stream(self) -> str:
        return f"function {self.code.name}"

    @property
    def arguments(self) -> dict[str, Any]:
        return self.keywords

    def record(self) -> dict[str, Any]:
        return super().record() | {"code": self.code.digest}

    def plan(self, schema: Schema) -> Schema:
        return schema.with_members({**self.observed, **self.declared}, is_open=True)

    def apply(self, sample: Sample, rng: SampleRng) -> Sample | None:
        record_origin(sample)
        values = {suffix: _decoded(suffix, member) for suffix, member in sample.members.items()}
        if sample.new_labels and isinstance(fields := values.get(LABELS, {"id": sample.id}), dict):
            values[LABELS] = fields | sample.new_labels
        # It gets copies, so that it may write into them and we can still tell what it changed.
        given = {KEY: sample.key, URL: "", **copy.deepcopy(values)}
        try:
            result = self.code.load()(given, rng.generator(), **copy.deepcopy(self.keywords))
        except (Exception, SystemExit) as error:
            raise step_failure(self.title, error) from None
        if result is not None and not isinstance(result, Mapping):
            raise BAD_STEP_RESULT.error(f"{self.title} returned a {type(result).__name__}")
        if result is None or result.get(BAD):
            return None
        if result.get(KEY, sample.key) != sample.key:
            raise BAD_STEP_RESULT.error(f"{self.title} changed the key to {result[KEY]!r:.60}")
        sample.columns |= self._columns(result.get(COLUMNS, {}))
        self._take_members(sample, result, values)
        return sample

    def _take_members(self, sample: Sample, result: Mapping[Any, Any], before: Mapping[str, Any]) -> None:
        """A member that is unchanged keeps its bytes: a JPEG would not survive being encoded again."""
        kept, changed = dict[str, Member](), dict[str, Member]()
        for suffix, value in result.items():
            if value is None or suffix in (KEY, URL, BAD, COLUMNS):
                continue
            if not is_member_name(suffix):
                raise BAD_STEP_RESULT.error(f"{self.title} returned the name {suffix!r:.60}")
            if suffix in sample.members and _same(value, before[suffix]):
                kept[suffix] = sample.members[suffix]
            else:
                changed[suffix] = self._encoded(suffix, value)
        if LABELS not in kept:
            sample.new_labels = {}
        members = kept | changed
        if changed.keys() & SHAPE_MEMBERS:
            members |= {suffix: array for suffix, array in sound_shape(members).items() if suffix in changed}
        sample.members = {suffix: members[suffix] for suffix in sample.members if suffix in members}
        sample.put(members)
        if any(holds_labels(suffix) and suffix not in kept for suffix in (*before, *changed)):
            files = {suffix: one for suffix, one in members.items() if not isinstance(one, np.ndarray)}
            sample.labels = labels_of(sample.key, files) | sample.new_labels
            sample.origin = origin_after(sample.origin, sample.labels.get(ORIGIN))
        types = types_of(members)
        # A description still holds for new values, but not for other columns.
        new = {
            suffix: infer_member(suffix, types)
            for suffix in changed
            if suffix not in before or _row_shape(members[suffix]) != _row_shape(before[suffix])
        }
        sample.schema = sample.schema.with_members(new) if new else sample.schema

    def _encoded(self, suffix: str, value: Any) -> Member:
        try:
            member = encode_member(suffix, value)
            # Copies, since the function may keep its value and write into it for the next sample.
            if not isinstance(member, np.ndarray) and extension_of(suffix) != "npy":
                return bytes(member)
            return np.array(_decoded(suffix, member), order="C")
        except DataError as error:
            raise DataError(
                replace(f, cause=f"from {self.title}, {f.cause}") for f in error.findings
            ) from None

    def _columns(self, columns: Any) -> dict[str, Any]:
        if not isinstance(columns, Mapping):
            raise BAD_STEP_RESULT.error(f"{self.title} returned {COLUMNS} that are no dict")
        plain = {n: v.item() if getattr(v, "ndim", None) == 0 else v for n, v in columns.items()}
        for name, value in plain.items():
            if not (isinstance(name, str) and _COLUMN_NAME.fullmatch(name)) or name in (
                *SCHEMA.names,
                SOURCE_ID,
            ):
                cause = (
                    f"{self.title} returned the column {name!r:.60}, whose name is taken or is no plain word"
                )
                raise BAD_STEP_RESULT.error(cause)
            if not isinstance(value, bool | int | float | str | None):
                raise BAD_STEP_RESULT.error(
                    f"{self.title} returned a {type(value).__name__} as the column {name}"
                )
        return plain


def _decoded(suffix: str, member: Member) -> Any:
    if isinstance(member, np.ndarray):
        return member
    return bytes(member) if extension_of(suffix) in PICKLES else decode_member(suffix, member)


def _row_shape(value: Any) -> tuple[int, ...] | None:
    return value.shape[1:] if isinstance(value, np.ndarray) else None


def _same(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, np.ndarray):
        return (one.dtype, one.shape) == (other.dtype, other.shape) and one.tobytes() == other.tobytes()
    if isinstance(one, dict):
        return list(one) == list(other) and all(map(_same, one.values(), other.values()))
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other or one is other)
