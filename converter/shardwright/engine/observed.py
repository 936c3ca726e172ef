"""The schema of what a shard really holds, gathered as its samples are written."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from shardwright.codecs.members import member_types
from shardwright.model.inference import infer_member
from shardwright.model.sample import Sample
from shardwright.model.schema import UNDESCRIBED, MemberSpec, Schema, labels_last

_Key = tuple[str, MemberSpec, str | None, int]


class ObservedSchema:
    """Every sample passes through here, so the common case is a lookup and a comparison for each member."""

    def __init__(self) -> None:
        self._shapes: dict[_Key, tuple[int | None, ...]] = {}
        self._guessed_rows: dict[str, Counter[str | None]] = {}

    def add(self, sample: Sample) -> None:
        types = member_types(sample.members)
        for suffix, array in types.items():
            spec = sample.schema.get(suffix, UNDESCRIBED)
            if spec == UNDESCRIBED:
                guess = infer_member(suffix, types)
                self._guessed_rows.setdefault(suffix, Counter({None: 0}))[guess.rows] += 1
                spec = MemberSpec(guess.roles, indexes=guess.indexes)
            dtype, shape = array or (None, ())
            key = suffix, spec, dtype, len(shape)
            if (usual := self._shapes.setdefault(key, shape)) != shape:
                self._shapes[key] = tuple([a if a == b else None for a, b in zip(usual, shape, strict=True)])

    def schema(self) -> Schema:
        """A member that nobody described shares the rows that it shares in most samples."""
        members: dict[str, MemberSpec] = {}
        for (suffix, declared, dtype, _), shape in self._shapes.items():
            votes = self._guessed_rows.get(suffix)
            rows = declared.rows or (votes.most_common(1)[0][0] if votes else None)
            spec = replace(declared, rows=rows, dtype=dtype, shape=shape if dtype else None)
            members[suffix] = members.get(suffix, spec).merged(spec)
        return Schema(labels_last(members))
