"""How a dataset shows itself, as text and in a notebook. Neither needs its index."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress
from html import escape
from itertools import islice

from shardwright.model.findings import DataError
from shardwright.model.schema import Schema
from shardwright.model.wording import counted, format_size, printable
from shardwright.reading.refs import ShardRef, ShardSet
from shardwright.reading.rows import id_of
from shardwright.reading.shards import scan_shard

_MOST_NAMED = 8
_PICTURES = 8


def described(found: ShardSet) -> str:
    """One line, from what is known without reading a shard."""
    splits = []
    for name in found.splits[:_MOST_NAMED]:
        count = _samples([shard for shard in found.shards if shard.split == name])
        splits.append(name if count is None else f"{name} {count:,}")
    total, members = _samples(found.shards), found.manifest.members if found.manifest else []
    return printable(
        ("" if total is None else f"{counted(total, 'sample')} in ")
        + f"{counted(len(found.shards), 'shard')} in {str(found.root)!r} "
        + f"({_listed(splits, len(found.splits))}; {format_size(sum(shard.size for shard in found.shards))})"
        + (f" with {_listed(members[:_MOST_NAMED], len(members))}" if members else "")
    )


def as_html(found: ShardSet, schema: Schema) -> str:
    rows = "".join(
        f'<tr><td style="text-align:left"><code>{_text(suffix)}</code>'
        f'<td style="text-align:left">{_text(spec)}'
        for suffix, spec in islice(schema.items(), 4 * _MOST_NAMED)
    )
    firsts = list({shard.split: shard for shard in reversed(found.present)}.values())[::-1][:_PICTURES]
    figures = "".join(figure for shard in firsts for figure in _figures(shard, _PICTURES // len(firsts)))
    return (
        f"<div><p><b>Dataset</b> of {escape(described(found))}</p><table>{rows}</table>"
        f'<div style="display:flex;flex-wrap:wrap;gap:8px">{figures}</div></div>'
    )


def _figures(shard: ShardRef, count: int) -> Iterator[str]:
    from shardwright.geometry.thumbnail import thumbnail
    from shardwright.reading.shapes import may_hold_shape, shape_in

    # Damage is for those to report who read the samples.
    with suppress(DataError), closing(scan_shard(shard, read=may_hold_shape)) as samples:  # type: ignore[type-var]
        for sample in islice(samples, count):
            if (shape := shape_in(sample.data, shard.schema)) and (picture := thumbnail(shape)):
                yield (
                    '<figure style="margin:0;width:112px;font-size:11px;overflow-wrap:anywhere">'
                    f'<img src="{picture}" width="112" alt="">'
                    f"{_text(id_of(sample.key))} ({_text(shard.split)})</figure>"
                )


def _samples(shards: list[ShardRef]) -> int | None:
    counts = [shard.samples for shard in shards]
    return None if None in counts else sum(filter(None, counts))


def _listed(names: list[str], total: int) -> str:
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def _text(value: object) -> str:
    return escape(printable(str(value)[:200]))
