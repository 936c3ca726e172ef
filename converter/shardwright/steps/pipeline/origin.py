"""Keeps a sample's origin and the label that records it the same."""

from __future__ import annotations

import json
from typing import Any

from shardwright.codecs.json_values import parse_json
from shardwright.geometry.checks import FAR
from shardwright.geometry.origin import Origin
from shardwright.model.findings import DataError, FindingKind, Severity
from shardwright.model.sample import NORMALIZATION, ORIGIN, Sample
from shardwright.model.schema import LABELS

LABEL_TAKEN = FindingKind(
    "label-taken",
    Severity.ERROR,
    f"The labels `{NORMALIZATION}` and `{ORIGIN}` record how a shape was moved, and one is in use already.",
    "Rename that label, such as its column in metadata.csv.",
    skippable=True,
)


def origin_in(label: Any) -> Origin | None:
    """Ours are whole numbers far from 0, which tells them from other people's labels of that name."""
    match label:
        case [float(x), float(y), float(z)] if all(n.is_integer() for n in label):
            return (x, y, z) if max(map(abs, label)) >= FAR / 2 else None
    return None


def record_origin(sample: Sample) -> None:
    if sample.origin is None or sample.labels.get(ORIGIN) == list(sample.origin):
        return
    if ORIGIN in sample.labels:
        raise _taken(sample.labels[ORIGIN])
    sample.set_label(ORIGIN, list(sample.origin))


def origin_after(origin: Origin | None, label: Any) -> Origin | None:
    """The origin of a sample whose label someone has set to this."""
    if origin is None or label is None:
        return origin_in(label)
    match label:
        case [int() | float() as x, int() | float() as y, int() | float() as z]:
            return x, y, z
    raise _taken(label)


def take_origin(sample: Sample) -> Origin | None:
    """Remove it, for a step that records it in another way."""
    origin, sample.origin = sample.origin, None
    if origin is not None and sample.labels.get(ORIGIN) == list(origin):
        del sample.labels[ORIGIN]
        sample.new_labels.pop(ORIGIN, None)
        text: Any = sample.members.get(LABELS)
        if text is not None and isinstance(fields := parse_json(text), dict) and fields.pop(ORIGIN, None):
            sample.members[LABELS] = json.dumps(fields).encode()
    return origin


def _taken(label: Any) -> DataError:
    cause = f"its far-off positions need the label {ORIGIN!r} for their offset, and it is {label!r:.60}"
    return LABEL_TAKEN.error(cause)
