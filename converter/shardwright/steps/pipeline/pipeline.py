"""Runs a list of steps on one sample, and keeps what was derived from its mesh true to that mesh."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from shardwright.cluster.task import TaskMeter
from shardwright.codecs.json_values import parse_json
from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import DataError, FindingKind, Severity, UsageError
from shardwright.model.inference import completed, types_of
from shardwright.model.sample import MemberSize, Sample
from shardwright.model.schema import COLORS, FACES, LABELS, NORMALS, POINTS, SHAPE_MEMBERS, VERTICES, Schema
from shardwright.steps import quality
from shardwright.steps.base import Step
from shardwright.steps.colors import follow_new_faces
from shardwright.steps.draw import Draw
from shardwright.steps.pipeline.failures import step_failure
from shardwright.steps.pipeline.kept_cloud import keep_cloud
from shardwright.steps.pipeline.origin import record_origin

STALE_MEMBER = FindingKind(
    "stale-member",
    Severity.ERROR,
    "A step replaced the mesh, and an earlier step's member would still describe the old one.",
    "Put the step that changes the mesh first, or let it update that member too.",
)
STEP_REFUSED = FindingKind(
    "step-refused",
    Severity.ERROR,
    "A step cannot work on the members that a sample turned out to have.",
    "Change the steps or their order.",
)
DROPPED_BY_STEP = FindingKind(
    "dropped-by-step",
    Severity.NOTE,
    "A step returned None for a sample, so it is in no shard.",
    "Nothing needs to be done if the step is meant to drop it.",
)
CLOUD_REDRAWN = FindingKind(
    "cloud-redrawn",
    Severity.NOTE,
    "A step replaced the mesh, so the cloud that came from its surface was drawn again.",
    "Nothing needs to be done.",
)

_PLANS_KEPT = 256
_FROM_THE_SOURCE = (
    "To have the cloud drawn as it first was, run this step in the conversion of the mesh files."
)


@dataclass(frozen=True)
class Pipeline:
    steps: tuple[Step, ...] = ()
    seed: int = 0

    def plan(self, schema: Schema) -> Schema:
        """The members that the steps yield. Raises `UsageError` for a step that cannot work."""
        for step in self.steps:
            if step.replaces_mesh:
                for suffix in set(_of_mesh(schema)) - set(schema.sharing_rows(POINTS)):
                    raise UsageError(
                        f"{step.title} replaces the mesh, and {suffix} would still describe the old one. "
                        f"Put {step.title} before the step that makes {suffix}."
                    )
            schema = step.plan(schema)
        return schema

    @property
    def makes_parts(self) -> bool:
        return any(step.makes_parts for step in self.steps)

    @property
    def has_functions(self) -> bool:
        return any(hasattr(step, "observed") for step in self.steps)

    def informed(self, source: Schema, probed: Schema) -> Pipeline:
        """The same steps, holding every sample to the rows that the probed samples' new members shared."""
        known = self.plan(source)
        new = {
            s: replace(spec, dtype=None, shape=None)
            for s, spec in probed.items()
            if spec.rows and s not in known
        }
        steps: list[Any] = list(self.steps)
        last = max(number for number, step in enumerate(steps) if hasattr(step, "observed"))
        steps[last] = replace(steps[last], observed=Schema(new))
        return Pipeline(tuple(steps), self.seed)

    def sizes(self, sizes: dict[str, MemberSize], schema: Schema) -> dict[str, MemberSize] | None:
        """The members' sizes after the steps, if those follow from the sizes before them."""
        for number, step in enumerate(self.steps):
            if (after := step.sizes(sizes, schema)) is None:
                return None
            sizes, schema = after, self._planned(number, schema)
        return sizes

    def run(self, sample: Sample, meter: TaskMeter) -> list[Sample]:
        """What the steps make of a sample, with its labels encoded. Raises `DataError`.

        A note names each sample or part that was dropped. The first that is left has them, or else the error.
        """
        samples, dropped = [sample], []
        for number, step in enumerate(self.steps):
            waiting, samples = samples, []
            with meter.timing(step.title):
                for before in waiting:
                    samples += (made := list(self._advanced(number, before)))
                    if not made:
                        dropped.append(DROPPED_BY_STEP.finding(f"{step.title} dropped it", sample=before.id))
            if not samples:
                raise DataError(dropped)
        samples[0].findings += dropped
        for one in samples:
            record_origin(one)
            if one.new_labels:
                _encode_labels(one)
        return samples

    def _advanced(self, number: int, sample: Sample) -> Iterator[Sample]:
        step, schema, paint = self.steps[number], sample.schema, sample.paint
        derived = {*_of_mesh(schema), *(schema.sharing_rows(POINTS) if _is_drawn(schema) else ())}
        # Holding on to the other members would keep a large scene in memory beside its tiles.
        watched = SHAPE_MEMBERS if quality.is_measured(sample) else (VERTICES, FACES)
        before = {s: sample.members[s] for s in (*watched, *derived) if s in sample.members}
        for after in self._applied(number, sample):
            is_changed = {suffix: after.members.get(suffix, old) is not old for suffix, old in before.items()}
            if is_changed.get(VERTICES) or is_changed.get(FACES):
                after.cache.clear()
                if is_changed.get(FACES) and paint is not None and after.paint is paint:
                    follow_new_faces(after, before[VERTICES], before[FACES], step.title)
                stale = [s for s in after.members if s in derived and not is_changed.get(s, True)]
                if stale and not step.moves_shape:
                    if POINTS in stale and self._keeps_cloud(number, after, before):
                        stale = [s for s in stale if s not in after.schema.sharing_rows(POINTS)]
                    self._renew(number, after, stale)
            elif is_changed.get(POINTS) and _is_drawn(schema) and not step.makes_cloud:
                after.cloud_edited_by = step.title
            measured = (VERTICES, FACES) if FACES in after.members else SHAPE_MEMBERS
            if not step.moves_shape and any(map(is_changed.get, measured)) and quality.is_measured(after):
                quality.measure(after)
            yield after

    def _applied(self, number: int, sample: Sample) -> list[Sample]:
        step = self.steps[number]
        try:
            self._planned(number, sample.schema)
            result = step.apply(sample, SampleRng(self.seed, sample.id, self._streams[number]))
            samples = [] if result is None else [result] if isinstance(result, Sample) else list(result)
            for one in samples:
                one.schema = self._planned(number, one.schema)
                if not one.members.keys() <= one.schema.keys():
                    one.schema = completed(one.schema, types_of(one.members))
                if mismatches := one.row_mismatches():
                    raise DataError(replace(f, cause=f"after {step.title}, {f.cause}") for f in mismatches)
            return samples
        except DataError:
            raise
        except UsageError as error:
            raise STEP_REFUSED.error(str(error).rstrip(".")) from None
        except Exception as error:
            raise step_failure(step.title, error) from None

    def _keeps_cloud(self, number: int, sample: Sample, before: Mapping[str, Any]) -> bool:
        is_drawn_here = any(isinstance(step, Draw) for step in self.steps[:number])
        return not is_drawn_here and keep_cloud(sample, before[VERTICES], before[FACES])

    def _renew(self, number: int, sample: Sample, stale: Sequence[str]) -> None:
        """Draw the cloud from the new mesh, as it was drawn from the old. Nothing else can be renewed."""
        title, rows = self.steps[number].title, sample.schema.sharing_rows(POINTS)
        how, remedy = "", None
        if POINTS in stale:
            if sample.cloud_edited_by:
                cause = f"{title} changed the mesh, and a new cloud would undo {sample.cloud_edited_by}"
                raise STALE_MEMBER.error(cause, member=POINTS)
            schema, order, count = sample.schema, list(sample.members), len(sample.array(POINTS))
            making = [n for n in range(number) if self.steps[n].makes_cloud]
            has_normals, has_colors = (name in rows and name in sample.members for name in (NORMALS, COLORS))
            for suffix in rows:
                sample.members.pop(suffix, None)
            if not any(isinstance(self.steps[n], Draw) for n in making):
                draw = Draw(count, has_normals, colors=None if has_colors else False)
                Pipeline((draw,), self.seed)._applied(0, sample)
                making, how, remedy = [], ", at random and with flat normals", _FROM_THE_SOURCE
            for earlier in making:
                self._applied(earlier, sample)
            # What a step has dropped since the first drawing stays away.
            sample.members = {s: sample.members[s] for s in order if s in sample.members}
            sample.schema = schema
            cause = f"it was drawn again after {title}{how}"
            sample.findings.append(CLOUD_REDRAWN.finding(cause, member=POINTS, remedy=remedy))
        # A step that made a new cloud has answered for what shares its rows.
        if stale := [suffix for suffix in stale if suffix not in rows or suffix not in sample.members]:
            raise STALE_MEMBER.error(
                f"{title} changed the mesh that it describes", member=stale[0], remedy=remedy
            )

    def _planned(self, number: int, schema: Schema) -> Schema:
        """Most samples have the same schema, so each step plans it once."""
        if (after := self._plans.get((number, schema))) is None:
            if len(self._plans) > _PLANS_KEPT:
                self._plans.clear()
            after = self._plans[number, schema] = self.steps[number].plan(schema)
        return after

    @cached_property
    def _plans(self) -> dict[tuple[int, Schema], Schema]:
        return {}

    @cached_property
    def _streams(self) -> list[str]:
        """A step that comes twice gets other random numbers the second time."""
        streams = [step.stream for step in self.steps]
        repeats = (streams[:number].count(stream) for number, stream in enumerate(streams))
        return [f"{stream}#{n}" if n else stream for stream, n in zip(streams, repeats, strict=True)]


def _of_mesh(schema: Schema) -> list[str]:
    return [suffix for suffix, spec in schema.items() if spec.of_mesh]


def _is_drawn(schema: Schema) -> bool:
    return POINTS in schema and schema[POINTS].of_mesh


def _encode_labels(sample: Sample) -> None:
    text: Any = sample.members.get(LABELS)
    fields = {"id": sample.id} if text is None else parse_json(text)
    if not isinstance(fields, dict):
        cause = f"its JSON is a {type(fields).__name__}, so it has no place for {min(sample.new_labels)}"
        raise STEP_REFUSED.error(cause, member=LABELS)
    sample.members[LABELS] = json.dumps(fields | sample.new_labels).encode()
    sample.new_labels = {}
