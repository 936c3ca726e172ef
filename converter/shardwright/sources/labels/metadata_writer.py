"""The inverse of `read_metadata`: a table that gives back exactly the labels that went in."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shardwright.model.findings import DataError
from shardwright.sources.labels.metadata import ALL_LABELS, label_order, parse_metadata

_PLAIN_NAME = re.compile(r"\w+(?:[ .-]\w+)*")
_FORMULA_STARTS = ("=", "+", "-", "@")


def encode_metadata(rows: Mapping[str, Mapping[str, Any]]) -> bytes:
    """The bytes of `metadata.csv` for each id's labels.

    Columns are plain where that is exact. Others are JSON, which no spreadsheet takes for a formula.
    """
    plain_ids = all(_is_plain(sample_id) and sample_id.lower() != "id" for sample_id in rows)
    columns = [["id", *rows] if plain_ids else ["id:json", *map(_as_json, rows)]]
    names = list(next(iter(rows.values()), ()))
    if _fit_columns(names, rows.values()):
        columns += [_column(name, [labels[name] for labels in rows.values()]) for name in names]
    else:
        columns.append([f"{ALL_LABELS}:json", *(_as_json(dict(labels)) for labels in rows.values())])
    return _as_csv(columns).encode()


def _fit_columns(names: list[str], rows: Iterable[Mapping[str, Any]]) -> bool:
    return (
        names == sorted(names, key=label_order)
        and all(_PLAIN_NAME.fullmatch(name) for name in names)
        and len({name.lower() for name in [*names, "id"]}) == len(names) + 1
        and all(list(labels) == names for labels in rows)
    )


def _column(name: str, values: Sequence[Any]) -> list[str]:
    as_json = ["" if value is None else _as_json(value) for value in values]
    if all(_is_plain(value) for value in values if isinstance(value, str)):
        plain = [
            value if isinstance(value, str) else cell for value, cell in zip(values, as_json, strict=True)
        ]
        if _reads_back(name, dict(zip(zip(plain, as_json, strict=True), values, strict=True))):
            return [name, *plain]
    return [f"{name}:json", *as_json]


def _reads_back(name: str, distinct: Mapping[tuple[str, str], Any]) -> bool:
    """Asks the reader itself, so that the two cannot drift apart."""
    columns = [["id", *map(str, range(len(distinct)))], [name, *(cell for cell, _ in distinct)]]
    try:
        table = parse_metadata(_as_csv(columns), None)
    except DataError:
        return False
    expected = [{name: value} for value in distinct.values()]
    return not (table.problems or table.findings) and json.dumps(list(table.rows.values())) == json.dumps(
        expected
    )


def _is_plain(text: str) -> bool:
    return bool(text) and text.isprintable() and text == text.strip() and not text.startswith(_FORMULA_STARTS)


def _as_json(value: Any) -> str:
    readable = json.dumps(value, ensure_ascii=False)
    return readable if readable.isprintable() else json.dumps(value)


def _as_csv(columns: Sequence[Sequence[str]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(zip(*columns, strict=True))
    return output.getvalue()
