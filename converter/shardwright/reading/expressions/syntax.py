"""A filter's grammar, by recursive descent."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from shardwright.model.findings import UsageError
from shardwright.reading.expressions.tokens import Token, Value, mistake, tokenize

MAX_NESTING = 32
MAX_TERMS = 256

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
TEXT_TESTS = ("contains", "startswith", "endswith", "like", "matches")
_CLOSING = {"(": ")", "[": "]"}


class Node(NamedTuple):
    operation: str
    """An operator, or one of `value`, `column`, `call`, `negate` and `list`."""
    start: int
    end: int
    operands: tuple[Node, ...] = ()
    value: Value = None
    """The constant, or the name of the column or function."""


class Parser:
    """Each rule is a method, from the loosest binding to the tightest."""

    def __init__(self, text: str) -> None:
        self.names: set[str] = set()
        self._text = text
        self._tokens = tokenize(text)
        self._next = self._last = next(self._tokens)
        self._nesting = self._terms = 0

    def parse(self) -> Node:
        if not self._text.strip():
            raise UsageError("The filter is empty. Write a condition such as: genus >= 3 and not watertight")
        root = self._either()
        if self._next.word == ")":
            raise self._mistake("This bracket was never opened.")
        if self._next.kind != "end":
            raise self._mistake("Expected an operator here, such as ==, and, or.")
        return root

    def _either(self) -> Node:
        return self._sequence(("or",), self._both)

    def _both(self) -> Node:
        return self._sequence(("and",), self._negation)

    def _negation(self) -> Node:
        if word := self._accept("not"):
            return self._node("not", word.start, self._nested(self._negation))
        return self._test()

    def _test(self) -> Node:
        left = self._sum()
        if self._next.kind == "operator" and self._next.word in COMPARISONS:
            return self._comparisons(left)
        if self._accept("is"):
            negated = self._accept("not")
            if self._next.kind != "value" or not isinstance(self._next.value, bool | None):
                raise self._mistake("After `is` comes null, true or false. Compare other values with ==.")
            test = self._node("is", left.start, left, self._atom())
        else:
            negated = self._accept("not")
            if word := self._accept("in", *TEXT_TESTS):
                is_list = word.word == "in" and self._next.kind == "operator"
                test = self._node(word.word, left.start, left, self._list() if is_list else self._sum())
            elif negated:
                raise self._mistake(f"Expected one of: in, {', '.join(TEXT_TESTS)}.")
            else:
                return left
        return self._node("not", left.start, test) if negated else test

    def _comparisons(self, left: Node) -> Node:
        """`a < b < c` is `a < b and b < c`."""
        chain = None
        while word := self._accept(*COMPARISONS):
            if chain is not None:
                self._terms += _size(left)  # The middle of a chain is worked out twice.
            right = self._sum()
            link = self._node(word.word, left.start, left, right)
            chain = link if chain is None else self._node("and", chain.start, chain, link)
            left = right
        return chain or left

    def _sum(self) -> Node:
        return self._sequence(("+", "-"), self._product)

    def _product(self) -> Node:
        return self._sequence(("*", "/", "//", "%"), self._signed)

    def _signed(self) -> Node:
        if sign := self._accept("-", "+"):
            operand = self._nested(self._signed)
            return operand if sign.word == "+" else self._node("negate", sign.start, operand)
        base = self._atom()
        return self._node("**", base.start, base, self._nested(self._signed)) if self._accept("**") else base

    def _atom(self) -> Node:
        if self._accept("("):
            inner = self._nested(self._either)
            self._close("(")
            return inner
        if self._next.kind not in ("value", "name"):
            raise self._mistake("Expected a column, a number or quoted text here.")
        token = self._advance()
        if token.kind == "value":
            return self._node("value", token.start, value=token.value)
        if self._accept("("):
            arguments = self._items("(", lambda: self._nested(self._either))
            return self._node("call", token.start, *arguments, value=token.word)
        self.names.add(token.word)
        return self._node("column", token.start, value=token.word)

    def _list(self) -> Node:
        opening = self._accept(*_CLOSING)
        if opening is None:
            raise self._mistake("Expected a list here, such as [1, 2, 3].")
        return self._node("list", opening.start, *self._items(opening.word, self._constant))

    def _constant(self) -> Node:
        sign = self._accept("-")
        value = self._next.value
        if self._next.kind != "value" or (sign and not isinstance(value, int | float)):
            raise self._mistake("A list holds numbers or text in quotes.")
        token = self._advance()
        if sign and isinstance(value, int | float):
            value = -value
        return Node("value", token.start, token.end, value=value)

    def _items(self, opening: str, rule: Callable[[], Node]) -> list[Node]:
        items = []
        while self._next.word != _CLOSING[opening] and self._next.kind != "end":
            items.append(rule())
            if not self._accept(","):
                break
        self._close(opening)
        return items

    def _sequence(self, operators: Collection[str], rule: Callable[[], Node]) -> Node:
        left = rule()
        while word := self._accept(*operators):
            left = self._node(word.word, left.start, left, rule())
        return left

    def _nested(self, rule: Callable[[], Node]) -> Node:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise self._mistake(f"The filter is nested more than {MAX_NESTING} deep.")
        node = rule()
        self._nesting -= 1
        return node

    def _node(self, operation: str, start: int, *operands: Node, value: Value = None) -> Node:
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise self._mistake(
                f"The filter has more than {MAX_TERMS} terms. For many values, use `in [...]`."
            )
        return Node(operation, start, self._last.end, operands, value)

    def _close(self, opening: str) -> None:
        if not self._accept(_CLOSING[opening]):
            raise self._mistake(f"Expected {_CLOSING[opening]} here.")

    def _accept(self, *words: str) -> Token | None:
        return self._advance() if self._next.kind == "operator" and self._next.word in words else None

    def _advance(self) -> Token:
        self._last, self._next = self._next, next(self._tokens)
        return self._last

    def _mistake(self, reason: str) -> UsageError:
        return mistake(self._text, self._next.start, self._next.end, reason)


def _size(node: Node) -> int:
    return 1 + sum(map(_size, node.operands))
