"""A README.md that Hugging Face shows, and from whose header `load_dataset` finds the splits."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import xxhash
import yaml

from shardwright.model.findings import UsageError
from shardwright.model.wording import counted, format_size, printable
from shardwright.reading.refs import ShardSet
from shardwright.shards.formats import WEBDATASET
from shardwright.shards.table import label_kinds
from shardwright.storage import Location

_SEAL = re.compile(rb"<!-- shardwright card (\w+) -->\n\Z")
_SIZES = ("1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B")
_MOST_ROWS = 100
_LONGEST_CELL = 200


def refuse_foreign_card(file: Location) -> None:
    """People add a licence and a description to a card, so only an unedited one is replaced."""
    if file.exists():
        seal = _SEAL.search(data := file.read_bytes())
        if not seal or seal[1].decode() != xxhash.xxh3_64_hexdigest(data[: seal.start()]):
            raise UsageError(
                f"{file} holds text that shardwright did not write. Move it, or name another file."
            )


def card_text(found: ShardSet, table: pa.Table, facts: dict[str, Any]) -> str:
    header = yaml.safe_dump(_header(found, facts), sort_keys=False)
    text = "\n\n".join([f"---\n{header}---", *_sections(table, facts)]) + "\n\n"
    return f"{text}<!-- shardwright card {xxhash.xxh3_64_hexdigest(text.encode())} -->\n"


def _header(found: ShardSet, facts: dict[str, Any]) -> dict[str, Any]:
    place = min(max(len(str(facts["samples"])) - 3, 0), len(_SIZES) - 1)
    header: dict[str, Any] = {
        "pretty_name": printable(facts["name"]),
        "tags": [
            *["3d"] * ("vertices.npy" in facts["members"] or "pcd.npy" in facts["members"]),
            facts["format"],
        ],
        "size_categories": [f"{_SIZES[place - 1]}<n<{_SIZES[place]}" if place else "n<1K"],
    }
    if facts["format"] == WEBDATASET:
        paths: dict[str, list[str]] = {}
        for split in found.splits:
            # Hugging Face takes only words as the names of splits, and keeps `all` for itself.
            name = re.sub(r"\W", "_", split)
            while name in paths or name.lower() == "all":
                name += "_"
            paths[name] = _patterns(found, split)
        files = [{"split": name, "path": patterns} for name, patterns in paths.items()]
        header["configs"] = [{"config_name": "default", "data_files": files}]
    return header


def _patterns(found: ShardSet, split: str) -> list[str]:
    names = [shard.name for shard in found.shards if shard.split == split]
    if found.manifest and not found.selection and all(name.startswith(f"{split}/") for name in names):
        return [f"{glob.escape(split)}/*.tar"]
    return list(map(glob.escape, names))


def _sections(table: pa.Table, facts: dict[str, Any]) -> Iterator[str]:
    yield f"# {_plain(facts['name'])}"
    yield (
        f"{counted(facts['samples'], 'sample')} in {counted(facts['shards'], 'shard')} "
        f"({format_size(facts['size'])}), "
        f"in the {'WebDataset' if facts['format'] == WEBDATASET else 'MDS'} format."
    )
    splits = facts["splits"].items()
    yield from _table(
        "Splits",
        ("Split", "Samples", "Shards", "Size"),
        (
            (name, f"{one['samples']:,}", f"{one['shards']:,}", format_size(one["size"]))
            for name, one in splits
        ),
    )
    yield from _table(
        "Members",
        ("Member", "Holds", "Samples", "Mean size"),
        (
            (
                suffix,
                facts["schema"].get(suffix, ""),
                f"{one['count']:,}",
                format_size(one["size"] / one["count"]),
            )
            for suffix, one in facts["members"].items()
        ),
    )
    classes = {
        one.name: f"{counted(one.distinct, 'value')}: "
        + ", ".join(f"{name} ({sum(counts):,})" for name, counts, _ in one.classes[:8])
        + ", …" * (one.distinct > 8)
        for one in facts["balances"]
    }
    labels = ((name, kind, classes.get(name, "")) for name, kind in label_kinds(table).items() if kind)
    yield from _table("Labels", ("Label", "Holds", "Classes"), labels)
    yield "## Checks"
    yield "\n".join(f"- {line}" for line in _checks(facts))
    if facts["settings"]:
        yield "## Settings"
        yield "The samples were made with these settings of shardwright."
        # In JSON no line can start with the backticks that would end the block.
        yield f"```json\n{json.dumps(facts['settings'], indent=2)}\n```"


def _checks(facts: dict[str, Any]) -> Iterator[str]:
    errors, warnings, _ = facts["counts"].values()
    yield (
        f"Validating {'only the headers' if facts['quick'] else 'every sample'} with shardwright "
        f"{facts['version']} gave {counted(errors, 'error')} and {counted(warnings, 'warning')}."
    )
    if search := facts["search"]:
        yield (
            f"A search of {counted(search.shapes, 'shape')} at a tolerance of {facts['tolerance']:g} found "
            f"{counted(len(search.groups), 'group')} of duplicates, {search.leaks:,} of them across splits."
        )
    if facts["defects"]:
        yield (
            "Shapes with defects: " + ", ".join(f"{one.count:,} {one.name}" for one in facts["defects"]) + "."
        )


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    if lines := [f"| {' | '.join(map(_plain, row))} |" for row in rows]:
        yield f"## {title}"
        yield "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines[:_MOST_ROWS]])
        if len(lines) > _MOST_ROWS:
            yield f"There are {len(lines) - _MOST_ROWS:,} more."


def _plain(value: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(
        r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(str(value)[:_LONGEST_CELL])
    )
