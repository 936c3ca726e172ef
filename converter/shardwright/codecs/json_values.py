"""JSON from people's files, read within a limit of nesting."""

import json
import math
import re
from itertools import accumulate
from typing import Any

from shardwright.codecs.text import without_mark
from shardwright.model.findings import FindingKind, Severity
from shardwright.storage import Buffer

MAX_JSON_DEPTH = 100

INVALID_JSON = FindingKind(
    "invalid-json",
    Severity.ERROR,
    f"Text that should be JSON is not, or is nested more than {MAX_JSON_DEPTH} levels deep.",
    "Mend the text at the place named. JSON needs double quotes, and has no NaN or infinity.",
    skippable=True,
)

# The closing quote is optional, so that the search stays linear on text that lacks one.
_STRING_OR_PLAIN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return value


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    for name, value in pairs if len(fields) < len(pairs) else ():
        if json.dumps(value) != json.dumps(fields[name]):
            raise INVALID_JSON.error(
                f"the key {name!r:.60} has two different values", remedy="Delete the wrong one."
            )
    return fields


_UNAMBIGUOUS = json.JSONDecoder(object_pairs_hook=_without_conflicts)
_LENIENT = json.JSONDecoder()
_FINITE = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def parse_json(source: str | Buffer, *, finite: bool = False, unambiguous: bool = False) -> Any:
    """The value of JSON text or UTF-8 bytes. Raises `DataError`.

    Python's own `NaN` and `Infinity` are read unless `finite` is set. Of a repeated key the last value
    counts, unless `unambiguous` is set.
    """
    try:
        text = source if isinstance(source, str) else without_mark(bytes(source)).decode()
        if _too_deep(text):
            raise INVALID_JSON.error(
                f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep", remedy="Flatten the value."
            )
        return (_FINITE if finite else _UNAMBIGUOUS if unambiguous else _LENIENT).decode(text)
    except UnicodeDecodeError as error:
        raise INVALID_JSON.error(f"the JSON is not UTF-8 at byte {error.start:,}") from None
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").lower()
        raise INVALID_JSON.error(f"not valid JSON: {reason} at character {error.pos + 1:,}") from None
    except ValueError as error:
        raise INVALID_JSON.error(f"not valid JSON: {str(error).partition(';')[0]}") from None


def _too_deep(text: str) -> bool:
    if len(text) <= MAX_JSON_DEPTH or text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in _STRING_OR_PLAIN.sub("", text))
    return any(depth > MAX_JSON_DEPTH for depth in depths)
