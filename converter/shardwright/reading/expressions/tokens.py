"""The words of a filter, and errors that point at one."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from shardwright.model.findings import UsageError
from shardwright.model.wording import printable

MAX_LENGTH = 200_000

Value: TypeAlias = bool | int | float | str | None

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
      | (?P<quoted>(?:label\.)?`(?:[^`]|``)*+`)
      | (?P<word>[^\W\d][\w.]*)
      | (?P<symbol>\*\*|//|&&|\|\||[<>=!]=|<>|[-+*/%<>=!~&|()\[\],])""",
    re.VERBOSE | re.DOTALL,
)
_SPACE = re.compile(r"\s*")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_KEYWORDS = {"and", "or", "not", "in", "is", "contains", "startswith", "endswith", "like", "matches"}
_SYNONYMS = {"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not", "~": "not", "=": "==", "<>": "!="}
_CONTEXT = 35


class Token(NamedTuple):
    kind: Literal["value", "name", "operator", "end"]
    start: int
    end: int
    word: str = ""
    """The name, or the operator in its usual spelling."""
    value: Value = None


def mistake(text: str, start: int, end: int, reason: str) -> UsageError:
    """An error of three lines: the reason, the filter around the place, and a mark under it."""
    end = min(end, start + _CONTEXT)
    before = ("..." if start > _CONTEXT else "") + text[max(0, start - _CONTEXT) : start]
    after = text[end : end + _CONTEXT] + ("..." if len(text) > end + _CONTEXT else "")
    marks = " " * _width(before) + "^" * max(1, _width(text[start:end]))
    return UsageError(f"{printable(reason)}\n  {printable(before + text[start:end] + after)}\n  {marks}")


def spelled(name: str) -> str:
    """A column's name as a filter must write it."""
    match = _TOKEN.fullmatch(name)
    is_plain = match and match.lastgroup == "word" and name.lower() not in _KEYWORDS | _CONSTANTS.keys()
    return name if is_plain else f"`{name.replace('`', '``')}`"


def tokenize(text: str) -> Iterator[Token]:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"The filter has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        match = _TOKEN.match(text, position)
        if match is None:
            is_quote = text[position] in "'\"`"
            reason = "This quote is never closed." if is_quote else "A filter has no use for this character."
            raise mistake(text, position, position + 1, reason)
        yield _token(match)
        position = match.end()
    yield Token("end", position, position)


def _token(match: re.Match[str]) -> Token:
    word, span = match[0], match.span()
    if match.lastgroup == "number":
        is_whole = word.replace("_", "").isdigit() and len(word) < 40 and int(word) < 2**63
        return Token("value", *span, value=int(word) if is_whole else float(word))
    if match.lastgroup == "text":
        # Other backslashes stay, so that a regular expression needs no doubling.
        text = re.sub(r"""\\(["'\\])""", r"\1", word[1:-1])
        # The table spells out lone surrogates in the same way.
        return Token("value", *span, value=text.encode(errors="backslashreplace").decode())
    if match.lastgroup == "quoted":
        prefix, _, quoted = word[:-1].partition("`")
        return Token("name", *span, prefix + quoted.replace("``", "`"))
    if word.lower() in _CONSTANTS:
        return Token("value", *span, value=_CONSTANTS[word.lower()])
    if match.lastgroup == "word" and word.lower() not in _KEYWORDS:
        return Token("name", *span, word)
    return Token("operator", *span, _SYNONYMS.get(word, word.lower()))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in printable(text))
