"""The schema of what a shard really holds, gathered as its samples are written."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from shardwright.codecs.members import member_types
from shardwright.model.inference import infer_member
from shardwright.model.sample import Sample
from shardwright.model.schema import UNDESCRIBED, MemberSpec, Schema, labels_last

_Key = tuple[str, MemberSpec, str | None, int]


class ObservedSchema:
    """Every sample passes through here, so one that is like the last has only its shapes compared."""

    def __init__(self) -> None:
        self._shapes: dict[_Key, list[int | None]] = {}
        self._guessed_rows: dict[str, Counter[str | None]] = {}
        self._last: tuple[object, list[tuple[str, list[int | None]]]] = None, []

    def add(self, sample: Sample) -> None:
        members: dict[str, Any] = sample.members
        form = (
            sample.schema,
            [(s, m.dtype, m.ndim) if isinstance(m, np.ndarray) else s for s, m in members.items()],
        )
        if form == self._last[0]:
            for suffix, usual in self._last[1]:
                _narrow(usual, members[suffix].shape)
            return
        types, arrays, is_repeatable = member_types(members), [], True
        for suffix, array in types.items():
            spec = sample.schema.get(suffix, UNDESCRIBED)
            if spec == UNDESCRIBED:
                guess, is_repeatable = infer_member(suffix, types), False
                self._guessed_rows.setdefault(suffix, Counter({None: 0}))[guess.rows] += 1
                spec = MemberSpec(guess.roles, indexes=guess.indexes)
            dtype, shape = array or (None, ())
            _narrow(usual := self._shapes.setdefault((suffix, spec, dtype, len(shape)), list(shape)), shape)
            if array:
                arrays.append((suffix, usual))
                is_repeatable &= isinstance(members[suffix], np.ndarray)
        self._last = form if is_repeatable else None, arrays

    def schema(self) -> Schema:
        """A member that nobody described shares the rows that it shares in most samples."""
        members: dict[str, MemberSpec] = {}
        for (suffix, declared, dtype, _), shape in self._shapes.items():
            votes = self._guessed_rows.get(suffix)
            rows = declared.rows or (votes.most_common(1)[0][0] if votes else None)
            spec = replace(declared, rows=rows, dtype=dtype, shape=tuple(shape) if dtype else None)
            members[suffix] = members.get(suffix, spec).merged(spec)
        return Schema(labels_last(members))


def _narrow(usual: list[int | None], shape: tuple[int, ...]) -> None:
    for axis, length in enumerate(shape):
        if usual[axis] != length:
            usual[axis] = None
