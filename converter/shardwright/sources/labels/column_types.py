"""A column's cells as JSON values of one type. Where a type would change a value, the column stays text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from shardwright.codecs.json_values import parse_json
from shardwright.model.findings import DataError

Parser = Callable[[str], Any]
"""Turns a cell into its value, or raises `ValueError` with what is wrong."""

_MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None"})
_LARGEST_INTEGER = 2**63 - 1
_LARGEST_EXACT_FLOAT = 2**53
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,18}))(?:\.0*)?", re.ASCII)
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_CODE = re.compile(r"-?0\d.*|\+\d+", re.ASCII)
"""Digits whose spelling matters, as in a postcode or a telephone number."""
_DIGITS_AND_MARKS = re.compile(r"[-+]?\d[\d.,' \u00a0\u202f]*(?:[eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_DOTTED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r"\s*-?\d+,(?:\d\d?|\d{4,})\s*")
_DRESSED_NUMBER = re.compile(
    r"\([\d.,]+\)|[\d.,]+ ?[-%€$£]|-?[€$£] ?[\d.,]+|-?\d{1,3}(?:[' \u00a0\u202f]\d{3})+(?:\.\d+)?"
    r"|[-+]?inf(?:inity)?|#[A-Z/0]+[!?]|#+",
    re.IGNORECASE,
)
"""How spreadsheets show amounts, and the errors of their formulas."""
# Nordic locales write a true minus sign, and East Asian keyboards wide digits.
_ASCII_NUMBERS = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")
_MOSTLY = 0.9
_ENOUGH_FOR_ONE_ODD = 4


class Inferred(NamedTuple):
    parse: Parser
    doubt: str | None = None
    """Why the column stays text although it looks like something else."""


def text(cell: str) -> str | None:
    return cell.strip() or None


def verbatim(cell: str) -> str | None:
    return cell or None


def integer(cell: str) -> int | None:
    """For a column that must hold integers: `2`, `2.0`, `2,0` and `2e0` are all 2."""
    if (cell := cell.strip()) in _MISSING:
        return None
    cell = _in_ascii(cell)
    dotted = cell.replace(",", ".")
    if _NUMBER.fullmatch(dotted) and not _MAYBE_THOUSANDS.fullmatch(cell):
        try:
            number = Decimal(dotted)
            if number.copy_abs() <= _LARGEST_INTEGER and number == number.to_integral_value():
                return int(number)
        except InvalidOperation:
            pass
    raise ValueError("not a whole number")


def json_value(cell: str, *, finite: bool = False) -> Any:
    try:
        return parse_json(cell, finite=finite) if cell.strip() else None
    except DataError as error:
        raise ValueError(error.findings[0].cause) from None


def standard_json(cell: str) -> Any:
    return None if cell.strip() in _MISSING else json_value(cell, finite=True)


def has_decimal_commas(cells: Iterable[str]) -> bool:
    return any(map(_DECIMAL_COMMA.fullmatch, cells))


def infer(cells: Collection[str], *, comma_separated: bool, decimal_commas: bool) -> Inferred:
    """The narrowest type that keeps the value of every cell. The flags describe the whole table."""
    filled = [cell for cell in map(str.strip, cells) if cell not in _MISSING]
    distinct = dict.fromkeys(filled)
    if not distinct:
        return Inferred(text)
    if grouped := _dot_for_thousands(distinct, decimal_commas):
        return Inferred(text, f"the dot in {grouped!r} may mark decimals or thousands")
    parsers: list[Parser] = [_whole, _real, _boolean, _nested]
    if not comma_separated and not all(_MAYBE_THOUSANDS.fullmatch(cell) for cell in distinct if "," in cell):
        parsers += [_with_comma(_whole), _with_comma(_real)]
    for parse in parsers:
        if all(_fits(parse, cell) for cell in distinct):
            return Inferred(_or_missing(parse))
    return Inferred(text, _doubt(filled, distinct))


def _dot_for_thousands(distinct: Collection[str], decimal_commas: bool) -> str | None:
    """A cell like `1.200`, where the rest of the table speaks against its being 1.2."""
    if not all(_DOTTED_THOUSANDS.fullmatch(cell) or cell.lstrip("-").isdigit() for cell in distinct):
        return None
    dotted = [cell for cell in distinct if "." in cell]
    if decimal_commas:
        return next(iter(dotted), None)
    # Whoever writes decimals either gives every number three, or drops the zeros at their end.
    has_bare = any("." not in cell and cell != "0" for cell in distinct)
    return next((cell for cell in dotted if has_bare and cell.endswith("0")), None)


def _doubt(filled: list[str], distinct: Collection[str]) -> str | None:
    marked = next((cell for cell in distinct if "," in cell), None)
    if marked and all(map(_DIGITS_AND_MARKS.fullmatch, distinct)):
        return f"the comma in {marked[:40]!r} may mark decimals, thousands or a list"
    if all(_DRESSED_NUMBER.fullmatch(cell) or _fits(_any_number, cell) for cell in distinct) and (
        dressed := next(filter(_DRESSED_NUMBER.fullmatch, distinct), None)
    ):
        return f"its cells look like numbers, but {dressed[:40]!r} is not a plain, finite one"
    for kind, parse in {"numbers": _any_number, "true or false": _boolean, "JSON": _nested}.items():
        odd, allowed = [], max(len(filled) * (1 - _MOSTLY), len(filled) >= _ENOUGH_FOR_ONE_ODD)
        for cell in filled:
            if not _fits(parse, cell):
                odd.append(cell)
                if len(odd) > allowed:
                    break
        if 0 < len(odd) <= allowed:
            return f"most of its cells are {kind}, but {odd[0][:40]!r} is not"
    return None


def _fits(parse: Parser, cell: str) -> bool:
    try:
        parse(cell)
    except ValueError:
        return False
    return True


def _or_missing(parse: Parser) -> Parser:
    return lambda cell: None if cell.strip() in _MISSING else parse(cell.strip())


def _with_comma(parse: Parser) -> Parser:
    # Beside decimal commas a dot marks thousands, so the swap makes such a cell fail.
    return lambda cell: parse(cell.replace(".", "?").replace(",", "."))


def _in_ascii(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_ASCII_NUMBERS)


def _whole(cell: str) -> int:
    match = _WHOLE.fullmatch(_in_ascii(cell))
    if not match or abs(value := int(match[1])) > _LARGEST_INTEGER:
        raise ValueError(cell)
    return value


def _any_number(cell: str) -> float:
    if not _NUMBER.fullmatch(cell := _in_ascii(cell)):
        raise ValueError(cell)
    return float(cell)


def _real(cell: str) -> float:
    value = _any_number(cell := _in_ascii(cell))
    mantissa = cell.lower().partition("e")[0]
    vanishes = value == 0 and bool(mantissa.strip("+-.0"))
    loses_digits = abs(value) >= _LARGEST_EXACT_FLOAT and mantissa == cell
    if _CODE.fullmatch(cell) or vanishes or loses_digits or not math.isfinite(value):
        raise ValueError(cell)
    return value


def _boolean(cell: str) -> bool:
    return bool(("false", "true").index(cell.lower()))


def _nested(cell: str) -> Any:
    if not cell.startswith(("[", "{")):
        raise ValueError(cell)
    return json_value(cell, finite=True)
