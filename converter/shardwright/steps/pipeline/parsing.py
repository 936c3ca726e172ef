"""From `--step` text, or a callable from Python, to a step. Arguments are literals, and are never run."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shardwright.model.findings import ShardwrightError, UsageError
from shardwright.steps.base import STEPS, Step, spelled
from shardwright.steps.pipeline.failures import step_failure

if TYPE_CHECKING:
    from shardwright.steps.pipeline.code import Code

_STEP = re.compile(
    r"\s*(?:(?P<place>.+?\.py|[\w.]+):)?(?P<name>[^\W\d]\w*)\s*(?P<arguments>\(.*\))?\s*", re.DOTALL
)
_EXAMPLES = (
    """Write it like 'normalize(to="cube")', 'my_steps.py:curvature(k=16)' or package.module:function."""
)


def step_from(given: Any) -> Step:
    """Raises `UsageError` for a step that does not exist, or for an argument that it does not take."""
    if isinstance(given, Step):
        return given
    if callable(given) and not isinstance(given, type):
        from shardwright.steps.pipeline.code import PickledCode

        return _function(partial(PickledCode.of, given), {}, repr(given))
    if not isinstance(given, str) or not (match := _STEP.fullmatch(given)):
        raise UsageError(f"{given!r:.200} is not a step. {_EXAMPLES}")
    place, name, keywords = match["place"], match["name"], _keywords(match["arguments"] or "()", given)
    return (
        _built_in(name, keywords)
        if place is None
        else _function(partial(_code, place, name), keywords, place)
    )


def step_text(step: Step, path_text: Callable[[Path], str]) -> str:
    """The text that gives this step again."""
    code = getattr(step, "code", None)
    return str(step) if code is None else spelled(code.spelled(path_text), step.arguments)


def relative_to(folder: Path, text: Any) -> Any:
    """A settings file's step, with its file's path made independent of the current folder."""
    match = _STEP.fullmatch(text) if isinstance(text, str) else None
    if not match or not (match["place"] or "").endswith(".py"):
        return text
    return f"{folder / Path(match['place']).expanduser()}{text[match.end('place') :]}"


def _keywords(arguments: str, text: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"step{arguments}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            keywords = {str(one.arg): ast.literal_eval(one.value) for one in call.keywords if one.arg}
            if len(keywords) == len(call.keywords):
                return keywords
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise UsageError(
        f"The arguments of {text!r:.200} must be names with plain values, and text needs quotes. {_EXAMPLES}"
    )


def _built_in(name: str, keywords: dict[str, Any]) -> Step:
    kind = STEPS.get(name)
    signature = inspect.signature(kind)
    takes = f"It takes: {', '.join(signature.parameters) or 'nothing'}."
    if unknown := keywords.keys() - signature.parameters.keys():
        raise UsageError(f"The step {name} has no argument {min(unknown)!r}. {takes}")
    try:
        return kind(**keywords)
    except TypeError as error:
        raise UsageError(f"The step {name}: {str(error).rpartition('() ')[2]}. {takes}") from None


def _code(place: str, name: str) -> Code:
    from shardwright.steps.pipeline.code import FileCode, InstalledCode

    file = Path(place if place.endswith(".py") else f"{place}.py").expanduser()
    if file.is_file():
        return FileCode.read(file, name)
    if place.endswith(".py"):
        raise UsageError(f"There is no file {place} for the step {name}.")
    return InstalledCode.find(place, name)


def _function(find: Callable[[], Code], keywords: dict[str, Any], place: str) -> Step:
    from shardwright.steps.pipeline.function import FunctionStep

    try:
        return FunctionStep.of(find(), keywords)
    except ShardwrightError:
        raise
    except SyntaxError as error:
        raise UsageError(
            f"{error.filename}, line {error.lineno}, is not valid Python: {error.msg}."
        ) from None
    except (Exception, SystemExit) as error:
        raise UsageError(f"{step_failure(f'Loading {place}', error).findings[0].cause}.") from error
