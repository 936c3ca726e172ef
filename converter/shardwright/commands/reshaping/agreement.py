"""Whether datasets are alike enough that one loader can train on them together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from shardwright.codecs.npy import parse_header
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.inference import MOST_COLUMNS
from shardwright.model.sample import MemberRecord
from shardwright.model.wording import counted
from shardwright.reading.refs import ShardSet
from shardwright.reading.rows import holds_labels
from shardwright.reading.shards import read_members
from shardwright.shards.table import label_kinds
from shardwright.sources.stored.table import source_options

MEMBERS_DISAGREE = FindingKind(
    "members-disagree",
    Severity.ERROR,
    "The datasets to merge have other members, or arrays of other types under one name.",
    "Name the members that they share with --members, or convert them with the same options.",
)
LABELS_DISAGREE = FindingKind(
    "labels-disagree",
    Severity.ERROR,
    "The datasets to merge have other label columns, or values of other types in one.",
    "Add or mend the column with `reshard --labels`, in which cells may be empty.",
)
OPTIONS_DISAGREE = FindingKind(
    "options-disagree",
    Severity.WARNING,
    "The datasets to merge were converted with other options, such as `--normalize` or `--tokenizer`.",
    "If their samples should be alike, convert them with the same options.",
)

_LOOKS_AT_ARRAYS = 4

_Traits = Mapping[str, set[str]]
"""The kinds of value that were seen under each name. Empty where they are not known."""


class Input(NamedTuple):
    found: ShardSet
    table: pa.Table

    @property
    def name(self) -> str:
        """What messages call it."""
        first, *others = (shard.location for shard in self.found.shards)
        return str(self.found.root if not self.found.selection else first.parent if others else first)


def disagreements(inputs: Sequence[Input], wanted: Callable[[str], bool]) -> Iterator[Finding]:
    """How each input differs from the first, in the members that are wanted."""
    inputs = [one for one in inputs if len(one.table)]
    members = [_members(one, wanted) for one in inputs]
    yield from _differences(MEMBERS_DISAGREE, "member", inputs, members)
    if all(any(map(holds_labels, held)) for held in members):
        yield from _differences(LABELS_DISAGREE, "label", inputs, list(map(_labels, inputs)))
    converted = [(one, source_options(one.found)) for one in inputs if one.found.manifest]
    for one, options in converted[1:]:
        first, usual = converted[0]
        for name in sorted({*options, *usual}):
            if options.get(name) != usual.get(name):
                cause = (
                    f"its {name} is {options.get(name)!r}, and that of {first.name} is {usual.get(name)!r}"
                )
                yield OPTIONS_DISAGREE.finding(cause, file=one.name)


def _differences(
    code: FindingKind, noun: str, inputs: Sequence[Input], traits: Sequence[_Traits]
) -> Iterator[Finding]:
    for one, held in zip(inputs[1:], traits[1:], strict=True):
        for name in dict.fromkeys([*traits[0], *held]):
            if name not in held:
                yield code.finding(f"it lacks the {noun} {name!r}, which {inputs[0].name} has", file=one.name)
            elif name not in traits[0]:
                yield code.finding(f"it has the {noun} {name!r}, which {inputs[0].name} lacks", file=one.name)
            elif held[name]:
                other, usual = next(pair for pair in zip(inputs, traits, strict=True) if pair[1].get(name))
                if not held[name] & usual[name]:
                    cause = (
                        f"its {noun} {name!r} holds {min(held[name])}, and {min(usual[name])} in {other.name}"
                    )
                    yield code.finding(cause, file=one.name)


def _labels(one: Input) -> _Traits:
    return {name: {kind} if kind else set() for name, kind in label_kinds(one.table).items()}


def _members(one: Input, wanted: Callable[[str], bool]) -> _Traits:
    """Tables hold no dtypes, so those come from a few samples, spread evenly."""
    suffixes = pc.unique(pc.struct_field(pc.list_flatten(one.table["members"]), "suffix")).to_pylist()
    traits: dict[str, set[str]] = {suffix: set() for suffix in suffixes if wanted(suffix)}
    shards = {shard.name: shard for shard in one.found.shards}
    for row in range(0, len(one.table), -(-len(one.table) // _LOOKS_AT_ARRAYS)):
        sample = one.table.slice(row, 1).to_pylist()[0]
        members = (MemberRecord(**member) for member in sample["members"])
        arrays = [member for member in members if member.suffix.endswith(".npy") and member.suffix in traits]
        # A bad sample is for the copy to report, along with all the others.
        with suppress(DataError, KeyError):
            for suffix, data in read_members(shards[sample["shard"]], sample["key"], arrays).items():
                shape, dtype, *_ = parse_header(data)
                kind = f"{len(shape)}-d arrays of {'text' if dtype.kind in 'SU' else dtype.name}"
                # A short last axis holds fields, such as x, y and z. A long one is a size, which may vary.
                has_fields = len(shape) == 2 and shape[1] <= MOST_COLUMNS
                traits[suffix].add(f"{kind} with {counted(shape[1], 'column')}" if has_fields else kind)
    return traits
