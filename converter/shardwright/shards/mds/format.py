"""MDS as a format that the conversion can write."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from shardwright.model.findings import UsageError
from shardwright.model.sample import MemberSize
from shardwright.model.schema import LABELS, POINTS, VERTICES
from shardwright.shards.manifest import ShardRecord
from shardwright.shards.mds.columns import Framing, array_forms, fixed_size, name_columns
from shardwright.shards.mds.encodings import extensions_of
from shardwright.shards.mds.index import HASHES, INDEX, encode_index, shard_config
from shardwright.shards.mds.writer import KEY, MdsWriter
from shardwright.shards.shard_format import ShardFormat, ShardWriter, Write
from shardwright.storage import Location

ZSTD = re.compile(r"zstd(?::(?:[1-9]|1\d|2[0-2]))?")


class MdsFormat(ShardFormat):
    name = "mds"

    def __init__(self, compression: str | None = None, hashes: Iterable[str] = ()) -> None:
        self.compression = compression
        self.hashes = sorted({hashes} if isinstance(hashes, str) else set(hashes))
        if compression is not None and not ZSTD.fullmatch(compression):
            raise UsageError(f"{compression!r} is no compression for MDS. Use zstd, or zstd:1 to zstd:22.")
        if unknown := [name for name in self.hashes if name not in HASHES]:
            raise UsageError(f"{unknown[0]!r} is no hash for MDS. Choose from: {', '.join(HASHES)}.")

    @property
    def options(self) -> dict[str, Any]:
        return {"compression": self.compression, "hashes": self.hashes}

    def shard_path(self, split: str, number: int) -> str:
        return f"{split}/shard.{number:05d}.mds" + (".zstd" if self.compression else "")

    def sample_size(self, key: str, members: Mapping[str, MemberSize]) -> int:
        size = 4 + (4 + len(key.encode(errors="replace")) if _expects_key_column(members) else 0)
        for suffix, member in members.items():
            encoding, form = _expected_form(suffix, member)
            size += fixed_size(encoding) or 4 + len(form.prefix) + member.size - form.skip
        return size

    def shard_size(self, samples_size: int, key: str, members: Mapping[str, MemberSize]) -> int:
        encodings = {suffix: _expected_form(suffix, member)[0] for suffix, member in members.items()}
        columns = [*name_columns(encodings).values(), *([KEY] if _expects_key_column(members) else [])]
        return 8 + len(json.dumps(shard_config(columns, self.compression, self.hashes))) + samples_size

    def writer(self, write: Write, scratch: Location) -> ShardWriter:
        return MdsWriter(write, scratch, self.compression, self.hashes)

    def index_files(self, shards: Sequence[ShardRecord]) -> dict[str, bytes]:
        entries = defaultdict(list)
        for shard in shards:
            folder, name = posixpath.split(shard.path)
            raw, compressed = shard.details["raw_data"], shard.details["zip_data"]
            files = {
                "raw_data": raw | {"basename": name.removesuffix(".zstd")},
                "zip_data": compressed and compressed | {"basename": name},
            }
            entries[posixpath.join(folder, INDEX)].append(shard.details | files | {"samples": shard.samples})
        return {path: encode_index(each) for path, each in entries.items()}


def _expects_key_column(members: Mapping[str, MemberSize]) -> bool:
    """Only shapes from our own sources are sure to have their id in their JSON."""
    is_shape = any(suffix in members and members[suffix].shape is not None for suffix in (VERTICES, POINTS))
    return not (is_shape and LABELS in members)


def _expected_form(suffix: str, member: MemberSize) -> tuple[str, Framing]:
    """How a member is stored if it is what its extension says."""
    extension = suffix.rpartition(".")[2]
    if extension == "npy" and member.shape is not None and member.dtype is not None:
        return next(iter(array_forms(member.shape, np.dtype(member.dtype)).items()), ("bytes", Framing()))
    encodings = (one for one in ("json", "str", "int", "jpeg", "png") if extension in extensions_of(one))
    return next(encodings, "bytes"), Framing()
