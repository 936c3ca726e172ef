"""Settings files: `--config`, and the `settings.toml` that repeats a run. Paths in one are relative to it."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import tomli_w

from shardwright.cluster.options import ClusterOptions
from shardwright.commands.convert_options import PRESETS, ConvertOptions
from shardwright.engine.reports import SETTINGS_MARK
from shardwright.model.findings import DataError, UsageError
from shardwright.model.options import Kind, flag, names, options_of
from shardwright.shards.manifest import SETTINGS, Manifest
from shardwright.steps.base import Step
from shardwright.steps.pipeline.parsing import relative_to, step_text
from shardwright.steps.resample import Resample
from shardwright.storage import Location, PathLike, locate, without_secrets

MAX_SETTINGS_BYTES = 1_000_000

_OPTIONS = {name: (declared, default) for name, declared, default in options_of(ConvertOptions)}
_CLUSTER_KEYS = {"cluster" if one.name == "where" else one.name: one.name for one in fields(ClusterOptions)}


def with_config(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords of a call, over those of the settings file that it names.

    The command line gives `cluster` as a dict of the flags that were typed, so that the file can add others.
    """
    settings = {} if keywords.get("config") is None else read_settings(locate(keywords["config"]))
    # Either one says what the splits are, so the call's replaces both.
    if any(keywords.get(name) is not None for name in ("splits", "split_ratio")):
        settings |= {"splits": None, "split_ratio": None}
    cluster = {field: settings.pop(key) for key, field in _CLUSTER_KEYS.items() if key in settings}
    given = keywords.get("cluster")
    if isinstance(given, dict) or (cluster and given is None):
        keywords = keywords | {"cluster": ClusterOptions(**cluster | (given or {}))}
    return _with_preset(settings | keywords | {"config": None})


def _with_preset(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords over those of the preset that they name. Their steps come after its steps."""
    if (name := keywords.get("preset")) is None:
        return keywords
    _OPTIONS["preset"][0].check("preset", name)
    _OPTIONS["steps"][0].check("steps", steps := keywords.get("steps") or ())
    preset = read_settings(locate(PRESETS / f"{name}.toml"))
    if keywords.get("normalize") and "normalize" not in preset:
        raise UsageError(f"The preset {name} scales each shape in its own way. Leave out --normalize.")
    own = preset.get("steps", [])
    if keywords.get("points") and any(step.startswith("draw(") for step in own):
        # --points runs before the steps, where the preset's own cloud would replace its result.
        own.append(Resample(keywords["points"], keywords.get("sampling", "random")))
        keywords = keywords | {"points": None, "sampling": "random"}
    return preset | keywords | {"preset": None, "steps": [*own, *steps]}


def read_settings(file: Location) -> dict[str, Any]:
    """Keywords for `convert`. Nothing is run: steps stay text."""
    info = file.info()
    if info is None or info.size > MAX_SETTINGS_BYTES:
        raise UsageError(f"--config {file} is not a file of settings, which has at most 1 MB of TOML.")
    try:
        document = tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML in UTF-8: {error}.") from None
    settings: dict[str, Any] = {}
    for key, value in document.items():
        name = {"step": "steps"}.get(name := key.lower().lstrip("-").replace("-", "_"), name)
        if name == "config" or (name not in _OPTIONS and name not in _CLUSTER_KEYS):
            close = get_close_matches(name, [*_OPTIONS.keys() - {"config"}, *_CLUSTER_KEYS], 1)
            hint = f"Did you mean {close[0]}?" if close else "Its keys are the options of convert."
            raise UsageError(f"{file} sets {key!r}, which is no option. {hint}")
        if name in settings:
            raise UsageError(f"{file} sets {name} twice.")
        try:
            settings[name] = _from_file(name, value, file.parent)
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
    return settings


def recorded_settings(options: ConvertOptions, steps: Sequence[Step], out: Location) -> dict[str, Any]:
    """The options that decide what is written, as OUT's settings file holds them."""
    folder = (out / SETTINGS).parent

    def path_text(path: PathLike) -> str:
        place = locate(path)
        if place.is_local and folder.is_local:
            return os.path.relpath(place.resolved(), folder.resolved())
        return place.address if place.is_local else without_secrets(place)

    settings: dict[str, Any] = {}
    for name, value in options.given().items():
        declared, _ = _OPTIONS[name]
        if not declared.recorded or value is None:
            continue
        if declared.kind is Kind.STEPS:
            value = [step_text(step, path_text) for step in steps]
        elif declared.kind is Kind.NAMES:
            value = list(names(value))
        elif declared.kind is Kind.PATH:
            value = path_text(value) if locate(value).exists() else str(value)
        elif isinstance(value, Mapping):
            value = dict(value)
        settings[name] = value.item() if hasattr(value, "item") else value
    return settings


def encode_settings(settings: Mapping[str, Any]) -> bytes:
    return SETTINGS_MARK + tomli_w.dumps(settings).encode(errors="backslashreplace")


def earlier_settings(out: Location, manifest: Manifest | None) -> tuple[dict[str, Any], bool]:
    """The options that made the dataset in OUT, and whether they are all known."""
    if manifest is None:
        return {}, False
    with suppress(OSError, ValueError, RecursionError, DataError):
        if (text := (out / SETTINGS).read_bytes()).startswith(SETTINGS_MARK):
            return tomllib.loads(text.decode()), True
    recorded = manifest.options | (manifest.arrangement.get("options") or [{}])[0]
    known = ("points", "sampling", "normalize", "normals", "weld", "format", "seed", "concat_tokens")
    return {name: recorded.get(name) or _OPTIONS[name][1] for name in known}, False


def changes(before: Mapping[str, Any], now: Mapping[str, Any], *, all_known: bool) -> Iterator[str]:
    for name, (declared, default) in _OPTIONS.items():
        old, new = before.get(name, default), now.get(name, default)
        if (all_known or name in before) and old != new:
            yield f"{declared.flag or flag(name)} was {_shown(old)}, and is {_shown(new)}"


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={share}" for name, share in value.items()]
    if isinstance(value, bool):
        return "on" if value else "off"
    return (
        "not given"
        if value in (None, ())
        else ",".join(map(str, value))
        if isinstance(value, list)
        else str(value)
    )


def _from_file(name: str, value: Any, folder: Location) -> Any:
    if name in _CLUSTER_KEYS:
        if not isinstance(value, str | int) or (name == "cluster" and not isinstance(value, str)):
            raise UsageError(f"{name} takes text or a whole number, not {value!r:.80}.")
        is_path = name == "report" or (name == "cluster" and (folder / str(value)).info())
        return _beside(folder, str(value)) if is_path else value
    declared, _ = _OPTIONS[name]
    if declared.kind is Kind.STEPS and isinstance(value, str):
        value = [value]
    if declared.choices and isinstance(value, str):
        value = value.lower()
    declared.check(name, value)
    if declared.kind is Kind.STEPS:
        return [relative_to(Path(folder.address), step) for step in value] if folder.is_local else value
    if declared.kind is Kind.PATH:
        path = _beside(folder, value)
        # A tokenizer may be a name on the hub.
        return value if name == "tokenizer" and not locate(path).exists() else path
    return value


def _beside(folder: Location, path: str) -> str:
    return path if "://" in path or path.startswith(("/", "~")) else f"{folder.address}/{path}"
