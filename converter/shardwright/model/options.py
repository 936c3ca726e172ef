"""An option is declared once, as a field. Its flag, keyword, help and settings-file key follow from that."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, dataclass, field, fields
from enum import Enum
from typing import Any, TypeVar

from shardwright.model.findings import UsageError

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Kind(Enum):
    """What an option's value is. The text completes "takes ..."."""

    TEXT = "text"
    WHOLE = "a whole number"
    NUMBER = "a number"
    SWITCH = "true or false"
    PATH = "a path or a URL"
    NAMES = "names, as a list or with commas between them"
    STEPS = "a list of steps"
    OTHER = "a value that its user checks"


@dataclass(frozen=True)
class Option:
    kind: Kind
    help: str
    topic: str
    """The heading under which `--help` lists it."""
    metavar: str | None = None
    choices: Sequence[str] = ()
    least: int = 1
    """For whole numbers."""
    flag: str | None = None
    """Where it is not the keyword with dashes."""
    default_text: str | None = None
    """What `--help` gives as the default, where the value does not say it."""
    recorded: bool = True
    """Whether it decides what is written, and so belongs in the settings that repeat a run."""

    def check(self, name: str, value: Any) -> None:
        if self.choices:
            require_choice(name, value, self.choices)
        elif self.kind is Kind.WHOLE:
            require_whole(name, value, least=self.least)
        elif not _FITS[self.kind](value):
            raise UsageError(f"{self.flag or flag(name)} takes {self.kind.value}, not {value!r:.80}.")


def option(default: Any, kind: Kind, help: str, topic: str, metavar: str | None = None, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(kind, help, topic, metavar, **more)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A set of options. Making one checks every value, so a wrong call fails before any work."""

    def __post_init__(self) -> None:
        for name, declared, default in options_of(type(self)):
            if (value := getattr(self, name)) is not default:
                declared.check(name, value)

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((name, getattr(self, name), default) for name, _, default in options_of(type(self)))
        return {
            name: value
            for name, value, default in values
            if value != default and not (default == () and not value)
        }


def options_of(options: type[Options]) -> Iterator[tuple[str, Option, Any]]:
    """Each option's keyword, declaration and default."""
    return ((one.name, one.metadata["option"], one.default) for one in fields(options) if one.metadata)


def shows_keywords(options: type[Options], *left_out: str) -> Callable[[_Function], _Function]:
    """Make `help()` list the options in place of a function's `**keywords`."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        taken = {*left_out, *signature.parameters}
        keywords = [
            inspect.Parameter(
                one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=one.type
            )
            for one in fields(options)
            if one.name not in taken and one.default is not MISSING
        ]
        function.__signature__ = signature.replace(parameters=own + keywords)  # type: ignore[attr-defined]
        lines = [f"    {name}: {one.help}" for name, one, _ in options_of(options) if name not in taken]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
        return function

    return decorate


def names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Names from a list, or from one text with commas."""
    parts = given.split(",") if isinstance(given, str) else given
    return tuple(filter(None, (part.strip() for part in parts)))


def require_whole(name: str, value: object, *, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise UsageError(f"{flag(name)} takes a whole number of at least {least}, not {value!r}.")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{flag(name)} takes {' or '.join(choices)}, not {value!r}.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


_FITS: dict[Kind, Callable[[Any], bool]] = {
    Kind.TEXT: lambda value: isinstance(value, str),
    Kind.NUMBER: lambda value: hasattr(value, "__float__") and not isinstance(value, bool),
    Kind.SWITCH: lambda value: value in (True, False, None),
    Kind.PATH: lambda value: isinstance(value, str | os.PathLike) or hasattr(value, "address"),
    Kind.NAMES: lambda value: (
        value is None or (hasattr(value, "__len__") and all(isinstance(name, str) for name in value))
    ),
    Kind.STEPS: lambda value: isinstance(value, list | tuple | None),
    Kind.OTHER: lambda value: True,
}
