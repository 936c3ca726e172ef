"""Labels that replace or join those of a stored sample."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import xxhash

from shardwright.codecs.json_values import parse_json
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.sample import ORIGIN
from shardwright.model.schema import LABELS
from shardwright.reading.rows import holds_labels
from shardwright.shards.table import nested_value
from shardwright.sources.base import Entry
from shardwright.sources.labels.metadata import label_order
from shardwright.steps.pipeline.origin import LABEL_TAKEN, origin_in
from shardwright.storage import Buffer

CANNOT_RELABEL = FindingKind(
    "cannot-relabel",
    Severity.ERROR,
    "A sample has no place for a label: its JSON is not an object, or its `cls` member needs an integer.",
    "Mend the sample's row in the file of labels, or take it out.",
    skippable=True,
)


def relabelled(entry: Entry, labels: Mapping[str, Any], problems: tuple[Finding, ...]) -> Entry:
    stamp = xxhash.xxh3_128_hexdigest(json.dumps([entry.stamp, labels]).encode())
    return Entry(
        entry.id, stamp, entry.address._replace(new_labels=labels), entry.problems + problems, entry.size
    )


def label_members(
    sample_id: str, data: Mapping[str, Buffer], labels: Mapping[str, Any], table_labels: Mapping[str, Any]
) -> dict[str, Buffer]:
    """The members that hold these labels: a `cls` member that has a label's name, and else the JSON.

    A new JSON also gets the labels that only the table had, since it will speak for the sample from now on.
    """
    suffix = next((suffix for suffix in data if suffix.lower() == LABELS), LABELS)
    members, fields = dict[str, Buffer](), {}
    for name, value in labels.items():
        if name == suffix or name not in data or not holds_labels(name):
            fields[name] = value
        elif type(value) is int:
            members[name] = b"%d" % value
        else:
            raise CANNOT_RELABEL.error(f"{json.dumps(value)[:60]} is not an integer", member=name)
    if fields:
        fields = {name: nested_value(value) for name, value in table_labels.items()} | fields
        members[suffix] = _with_fields(sample_id, data.get(suffix), fields)
    return members


def _with_fields(sample_id: str, text: Buffer | None, fields: Mapping[str, Any]) -> Buffer:
    old = {"id": sample_id} if text is None else parse_json(text)
    if not isinstance(old, dict):
        raise CANNOT_RELABEL.error(f"its JSON is a {type(old).__name__}, not an object", member=LABELS)
    new = old | dict(fields)
    if origin_in(old.get(ORIGIN)) and new[ORIGIN] != old[ORIGIN]:
        raise LABEL_TAKEN.error(
            f"its label {ORIGIN!r} holds the offset of its far-off positions", member=LABELS
        )
    if list(old) == _as_converted(old):
        # The same bytes as a conversion of a source that has these labels.
        new = {name: new[name] for name in _as_converted(new)}
    changed = json.dumps(new)
    return text if text is not None and changed == json.dumps(old) else changed.encode()


def _as_converted(fields: Mapping[str, Any]) -> list[str]:
    return sorted(fields, key=lambda name: (name != "id", label_order(name)))
