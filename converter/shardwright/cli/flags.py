"""Flags from declared options, and `--help` grouped by their topics."""

from collections.abc import Callable, Container, Mapping
from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from shardwright.cli.path_type import PATH
from shardwright.model.options import Kind, Option, Options, flag, options_of

Command = Callable[..., Any]

_TOPICS = ("Source", "Labels", "Splits", "Selection", "Steps", "Shards", "Checks", "Text", "Run")
_REST = "Cluster and output"


class _Flag(click.Option):
    topic: str

    def __init__(self, *names: Any, topic: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.topic = topic


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {topic: [] for topic in _TOPICS}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "topic", _REST), []).append(record)
        for topic, records in sections.items():
            if records:
                with formatter.section(topic):
                    formatter.write_dl(records)


def flags(
    options: type[Options], *, without: Container[str] = (), defaults: Mapping[str, str] | None = None
) -> Callable[[Command], Command]:
    """Add a flag for each option. The command gets only the typed ones, so defaults live in one place.

    `defaults` has other words for a default, where a command chooses it in its own way.
    """
    declared = [one for one in options_of(options) if one[0] not in without]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_given(**parameters: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            unset = {name for name, _, _ in declared if source(name) is ParameterSource.DEFAULT}
            return command(**{name: value for name, value in parameters.items() if name not in unset})

        for name, option, default in reversed(declared):
            with_given = _flag(name, option, default, (defaults or {}).get(name))(with_given)
        return with_given

    return decorate


def _flag(name: str, option: Option, default: Any, default_text: str | None) -> Callable[[Command], Any]:
    spelling, settings = option.flag or flag(name), dict[str, Any]()
    if option.kind is Kind.SWITCH:
        settings = {"is_flag": True, "default": None}
        # The opposite overrides a settings file.
        if option.recorded:
            spelling += "/--" + (spelling[5:] if spelling.startswith("--no-") else f"no-{spelling[2:]}")
    elif option.choices:
        settings["type"] = click.Choice(option.choices, case_sensitive=False)
    else:
        types = {Kind.WHOLE: click.IntRange(min=option.least), Kind.NUMBER: click.FLOAT, Kind.PATH: PATH}
        settings = {"type": types.get(option.kind), "multiple": option.kind is Kind.STEPS}
    is_plain = default is None or default is False or default == ()
    shown = (
        default_text
        or option.default_text
        or ("" if is_plain else "yes" if default is True else str(default))
    )
    text = f"{option.help}  [default: {shown}]" if shown else option.help
    return click.option(
        spelling,
        name,
        cls=_Flag,
        topic=option.topic,
        metavar=option.metavar,
        help=text,
        show_default=False,
        **settings,
    )
