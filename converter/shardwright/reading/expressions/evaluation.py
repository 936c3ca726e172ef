"""Works out a parsed filter over a table, a column at a time, with SQL's logic for missing values."""

from __future__ import annotations

import difflib
import re
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.model.findings import UsageError
from shardwright.model.sample import QUALITY_COLUMNS
from shardwright.reading.expressions.syntax import COMPARISONS, TEXT_TESTS, Node
from shardwright.reading.expressions.tokens import mistake, spelled
from shardwright.reading.sizes import SIZE_COLUMNS
from shardwright.shards.table import LABEL_PREFIX

if TYPE_CHECKING:
    from numpy.typing import NDArray

Values: TypeAlias = Any
"""An Arrow column, or a scalar that stands for every row."""

_COMPARE = dict(
    zip(COMPARISONS, ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"], strict=True)
)
_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"}
_SEARCH = {"contains": "match_substring", "startswith": "starts_with", "endswith": "ends_with"}
_NUMBER_FUNCTIONS = {"abs": "abs", "sqrt": "sqrt", "round": "round"}
_TEXT_FUNCTIONS = {"len": "utf8_length", "lower": "utf8_lower", "upper": "utf8_upper"}
_VARIADIC_FUNCTIONS = {"min": "min_element_wise", "max": "max_element_wise", "coalesce": "coalesce"}
_LISTED_COLUMNS = 20


class Evaluator:
    def __init__(self, text: str, table: pa.Table) -> None:
        self._text = text
        self._table = table

    def mask(self, root: Node) -> NDArray[np.bool_]:
        truth = pc.fill_null(self._truth(root), False)
        if isinstance(truth, pa.Scalar):
            return np.full(len(self._table), truth.as_py())
        return np.array(truth, dtype=bool)

    def column(self, name: str) -> Values:
        return self._column(Node("column", 0, 0, value=name))

    def _values(self, node: Node) -> Values:
        match node.operation:
            case "value":
                return pa.scalar(node.value)
            case "column":
                return self._column(node)
            case "and" | "or":
                return pc.call_function(f"{node.operation}_kleene", list(map(self._truth, node.operands)))
            case "not":
                return pc.invert(self._truth(node.operands[0]))
            case "is":
                return self._is(*node.operands)
            case "in":
                return self._in(*node.operands)
            case "call":
                return self._call(node)
            case "negate":
                return _calculate("-", pa.scalar(0), self._number(node.operands[0]))
            case operator if operator in COMPARISONS:
                return self._compare(node)
            case operator if operator in TEXT_TESTS:
                return self._search(operator, *node.operands)
            case operator:
                return _calculate(operator, *map(self._number, node.operands))

    def _column(self, node: Node) -> Values:
        name, names = str(node.value), self._table.column_names
        if LABEL_PREFIX + name in names and (name not in names or self._is_unmeasured(name)):
            name = LABEL_PREFIX + name
        if name not in names and name in SIZE_COLUMNS and "min_x" in names:
            return _without_nan(pa.chunked_array([SIZE_COLUMNS[name](self._table)]))
        if name not in names:
            raise self._mistake(node, _unknown_column(name, self._table.schema))
        column = self._table[name]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_nested(column.type):
            raise self._mistake(node, f"The column {spelled(name)} holds lists, which a filter cannot test.")
        return _without_nan(column)

    def _is_unmeasured(self, name: str) -> bool:
        columns = [self._table[each] for each in (name, "area") if each in self._table.column_names]
        return all(column.null_count == len(column) for column in columns)

    def _truth(self, node: Node) -> Values:
        values = self._values(node)
        if _is_text(values):
            raise self._mistake(node, "This is text, not a condition. Compare it with == or contains.")
        return values.cast(pa.bool_())

    def _number(self, node: Node) -> Values:
        values = self._values(node)
        if _is_text(values):
            raise self._mistake(node, "This is text, and a number is needed here.")
        return _as_number(values)

    def _string(self, node: Node) -> Values:
        values = self._values(node)
        if not _is_text(values) and values.type != pa.null():
            raise self._mistake(node, "This is not text, and text is needed here.")
        return values.cast(pa.string())

    def _alike(self, node: Node, operands: list[Values]) -> list[Values]:
        """The operands in one type."""
        kinds = {_is_text(values) for values in operands if values.type != pa.null()}
        if len(kinds) > 1:
            raise self._mistake(
                node, "This mixes text with numbers. Text goes in quotes, and numbers do not."
            )
        if kinds == {True}:
            return [values.cast(pa.string()) for values in operands]
        numbers = list(map(_as_number, operands))
        return numbers if all(map(_is_whole, numbers)) else list(map(_as_float, numbers))

    def _compare(self, node: Node) -> Values:
        for one, other in (node.operands, node.operands[::-1]):
            if node.operation in ("==", "!=") and other.operation == "value" and other.value is None:
                missing = self._is(one, other)
                return missing if node.operation == "==" else pc.invert(missing)
        self._require_quotes(*node.operands)
        operands = self._alike(node, list(map(self._values, node.operands)))
        return pc.call_function(_COMPARE[node.operation], operands)

    def _require_quotes(self, left: Node, right: Node) -> None:
        """A bare word that is compared with text is more likely text than a misspelt column."""
        word, names = str(right.value), self._table.column_names
        is_unknown = right.operation == "column" and word not in names and LABEL_PREFIX + word not in names
        if is_unknown and not word.startswith(LABEL_PREFIX) and _is_text(self._values(left)):
            raise self._mistake(
                right, f"There is no column {spelled(word[:100])}. Text goes in quotes: {word[:100]!r}."
            )

    def _is(self, subject: Node, constant: Node) -> Values:
        if constant.value is None:
            return pc.is_null(self._values(subject))
        return pc.fill_null(pc.equal(self._truth(subject), constant.value), False)

    def _in(self, subject: Node, container: Node) -> Values:
        if container.operation != "list":
            return self._search("contains", container, subject)
        items = [item.value for item in container.operands]
        known = [int(item) if isinstance(item, bool) else item for item in items if item is not None]
        if len({isinstance(item, str) for item in known}) > 1:
            raise self._mistake(container, "This list mixes text with numbers.")
        if any(isinstance(item, float) for item in known):
            known = list(map(float, known))
        values, choices = self._alike(container, [self._values(subject), pa.array(known)])
        if_missing = pa.scalar(True if None in items else None, pa.bool_())
        return pc.if_else(pc.is_null(values), if_missing, pc.is_in(values, value_set=choices))

    def _search(self, test: str, subject: Node, pattern: Node) -> Values:
        if pattern.operation != "value" or not isinstance(pattern.value, str):
            raise self._mistake(pattern, "Expected text in quotes here, or `in` with a list such as [1, 2].")
        values = self._string(subject)
        if test in _SEARCH:
            return getattr(pc, _SEARCH[test])(values, pattern.value)
        expression = _glob_to_regex(pattern.value) if test == "like" else pattern.value
        try:
            # Arrow's engine is RE2, whose time is linear for any pattern.
            return pc.match_substring_regex(values, expression)
        except pa.ArrowInvalid as error:
            raise self._mistake(pattern, f"{error}.") from None

    def _call(self, node: Node) -> Values:
        name = str(node.value).lower()
        if name in _VARIADIC_FUNCTIONS:
            if len(node.operands) < 2:
                raise self._mistake(node, f"{name}() takes two values or more.")
            operands = self._alike(node, list(map(self._values, node.operands)))
            return pc.call_function(_VARIADIC_FUNCTIONS[name], operands)
        if name not in _NUMBER_FUNCTIONS | _TEXT_FUNCTIONS:
            known = ", ".join(sorted(_NUMBER_FUNCTIONS | _TEXT_FUNCTIONS | _VARIADIC_FUNCTIONS))
            raise self._mistake(node, f"There is no function {node.value}. There are: {known}.")
        if len(node.operands) != 1:
            raise self._mistake(node, f"{name}() takes one value.")
        if name in _TEXT_FUNCTIONS:
            return pc.call_function(_TEXT_FUNCTIONS[name], [self._string(node.operands[0])])
        number = _as_float(self._number(node.operands[0]))
        return _without_nan(pc.call_function(_NUMBER_FUNCTIONS[name], [number]))

    def _mistake(self, node: Node, reason: str) -> UsageError:
        return mistake(self._text, node.start, node.end, reason)


def _calculate(operator: str, left: Values, right: Values) -> Values:
    """Whole numbers stay exact while they fit. Division by zero gives a missing value."""
    if operator in ("/", "//", "%"):
        right = pc.if_else(pc.equal(_as_float(right), 0.0), pa.scalar(None, right.type), right)
    if operator not in ("/", "**") and _is_whole(left) and _is_whole(right):
        try:
            return _calculate_whole(operator, left, right)
        except pa.ArrowInvalid:
            pass
    left, right = _as_float(left), _as_float(right)
    if operator in _ARITHMETIC:
        return _without_nan(pc.call_function(_ARITHMETIC[operator], [left, right]))
    quotient = pc.floor(pc.divide(left, right))
    return _without_nan(quotient if operator == "//" else pc.subtract(left, pc.multiply(quotient, right)))


def _calculate_whole(operator: str, left: Values, right: Values) -> Values:
    if operator in _ARITHMETIC:
        return pc.call_function(f"{_ARITHMETIC[operator]}_checked", [left, right])
    # Arrow's division rounds towards zero, and `//` rounds down.
    quotient = pc.divide_checked(left, right)
    remainder = pc.subtract(left, pc.multiply(quotient, right))
    rounded_up = pc.less(pc.multiply(pc.sign(remainder), pc.sign(right)), 0).cast(pa.int64())
    if operator == "//":
        return pc.subtract(quotient, rounded_up)
    return pc.add(remainder, pc.multiply(rounded_up, right))


def _is_text(values: Values) -> bool:
    return values.type in (pa.string(), pa.large_string())


def _is_whole(values: Values) -> bool:
    return bool(values.type == pa.int64())


def _as_number(values: Values) -> Values:
    return _as_float(values) if pa.types.is_floating(values.type) else values.cast(pa.int64())


def _as_float(values: Values) -> Values:
    return values.cast(pa.float64(), safe=False)


def _without_nan(values: Values) -> Values:
    if not pa.types.is_floating(values.type):
        return values
    return pc.if_else(pc.is_nan(values), pa.scalar(None, values.type), values)


def _glob_to_regex(pattern: str) -> str:
    wildcards = {"*": ".*", "?": "."}
    return (
        "(?s)^"
        + re.sub(r"[!-/:-@\[-^{-~]", lambda sign: wildcards.get(sign[0], "\\" + sign[0]), pattern)
        + "$"
    )


def _unknown_column(name: str, schema: pa.Schema) -> str:
    columns = [field.name for field in schema if not pa.types.is_nested(field.type)]
    spellings = {column.removeprefix(LABEL_PREFIX).lower(): column for column in reversed(columns)}
    if name.startswith(LABEL_PREFIX):
        spellings |= {each.removeprefix(LABEL_PREFIX).lower(): each for each in columns if "." in each}
    close = difflib.get_close_matches(name.removeprefix(LABEL_PREFIX).lower()[:100], spellings, n=3)
    if name in QUALITY_COLUMNS:
        advice = "It is measured by the step quality: convert with --step quality."
    elif close:
        advice = f"Did you mean {' or '.join(spelled(spellings[match]) for match in close)}?"
    else:
        columns.sort(key=lambda column: not column.startswith(LABEL_PREFIX))
        more = ", ..." if len(columns) > _LISTED_COLUMNS else "."
        advice = f"Text goes in quotes. Columns: {', '.join(map(spelled, columns[:_LISTED_COLUMNS]))}{more}"
    return f"There is no column {spelled(name[:100])}. {advice}"
