"""Print docs/reference.md from the commands, the steps and the public names."""

import dataclasses
import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import click

import shardwright
from shardwright.cli.main import shardwright as main
from shardwright.sources.source import SOURCES
from shardwright.steps.base import STEPS

INTRODUCTION = """\
# Reference

This page lists the [commands](#commands), the [sources](#sources), the [steps](#steps) and the
[Python API](#python-api). `make docs` writes it from the source. `shardwright COMMAND --help` and Python's
`help()` show the same in more detail.
"""
_ON_A_CLUSTER = "--cluster"


def commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        elif command:
            yield prefix + name, command


def command_lines() -> Iterator[str]:
    yield "## Commands\n"
    found = dict(commands(main))
    rows = {
        name: [_option_row(one) for one in command.params if isinstance(one, click.Option)]
        for name, command in found.items()
    }
    first = next(number for number, row in enumerate(rows["convert"]) if _ON_A_CLUSTER in row)
    shared = [row for row in rows["convert"][first:] if "--json" not in row]
    for name, command in found.items():
        arguments = (
            one.metavar or str(one.name).upper() for one in command.params if isinstance(one, click.Argument)
        )
        yield f"### {name}\n\n`{' '.join(['shardwright', name, *arguments])}`\n\n{_summary(command.help)}\n"
        has_cluster = set(shared) <= set(rows[name])
        yield from _table("Option", [row for row in rows[name] if not (has_cluster and row in shared)])
        if has_cluster:
            yield "It also takes the [options of the cluster](#options-of-the-cluster).\n"
    yield "### Options of the cluster\n"
    yield from _table("Option", shared)


def source_lines() -> Iterator[str]:
    yield "## Sources\n\n`convert` recognises these, and `--source NAME` chooses one.\n"
    yield from _table(
        "Name", [_row(name, f"SRC is {kind.title}.") for name, kind in sorted(SOURCES.all().items())]
    )


def step_lines() -> Iterator[str]:
    yield "## Steps\n\n[Steps](steps.md) says how they run.\n"
    rows = []
    for name, kind in sorted(STEPS.all().items()):
        text = _summary(import_module(kind.__module__).__doc__).removeprefix(f"`{name}`: ")
        rows.append(_row(name + _signature(kind), text[:1].upper() + text[1:]))
    yield from _table("Step", rows)


def api_lines() -> Iterator[str]:
    yield "## Python API\n\nEach of these names is in `shardwright`, and keeps working in later versions.\n"
    public = {name: getattr(shardwright, name) for name in sorted(shardwright.__all__) if name[0] != "_"}
    yield from _table(
        "Function",
        [
            _row(n + _signature(one), _summary(one.__doc__))
            for n, one in public.items()
            if inspect.isfunction(one)
        ],
    )
    yield from _table("Class", [_row(n, _about(one)) for n, one in public.items() if inspect.isclass(one)])


def _about(kind: type) -> str:
    """Its summary, with its own fields, properties and methods."""
    text = kind.__doc__ or ""
    fields = [one.name for one in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    fields += getattr(kind, "__members__", ())
    names = [name for name in dict.fromkeys([*fields, *vars(kind)]) if not name.startswith("_")]
    has = f" It has {', '.join(f'`{name}`' for name in sorted(names))}." if names else ""
    # A dataclass without a docstring is given its signature as one.
    return (("" if text.startswith(f"{kind.__name__}(") else _summary(text)) + has).strip()


def _signature(function: Any) -> str:
    parts = []
    for one in inspect.signature(function).parameters.values():
        if one.kind is one.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        is_plain = isinstance(one.default, bool | int | float | str | tuple | None)
        default = "" if one.default is one.empty else f"={one.default!r}" if is_plain else "=..."
        parts.append(("**" if one.kind is one.VAR_KEYWORD else "") + one.name + default)
    return f"({', '.join(parts)})"


def _option_row(option: click.Option) -> str:
    choices = "|".join(option.type.choices) if isinstance(option.type, click.Choice) else None
    spelled = " ".join(
        filter(None, [", ".join([*option.opts, *option.secondary_opts]), option.metavar or choices])
    )
    return _row(spelled, " ".join((option.help or "").split()))


def _summary(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").partition("\n\n")[0].split())


def _row(code: str, text: str) -> str:
    return "| `{}` | {} |".format(*(cell.replace("|", "\\|") for cell in (code, text)))


def _table(title: str, rows: list[str]) -> list[str]:
    return [f"| {title} | Meaning |", "|---|---|", *rows, ""] if rows else []


if __name__ == "__main__":
    print("\n".join([INTRODUCTION, *command_lines(), *source_lines(), *step_lines(), *api_lines()]), end="")
