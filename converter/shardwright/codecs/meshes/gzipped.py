"""Any mesh or cloud file, compressed with gzip."""

from __future__ import annotations

from shardwright.codecs.gunzip import OverLimit, gunzip
from shardwright.codecs.meshes.mesh import DAMAGED_MESH
from shardwright.codecs.npy import MAX_ARRAY_BYTES
from shardwright.model.findings import FindingKind, Severity
from shardwright.model.wording import format_size

MAX_RATIO = 200
ALWAYS_ALLOWED = 256_000_000

INFLATES_TOO_FAR = FindingKind(
    "inflates-too-far",
    Severity.ERROR,
    f"A gzipped mesh or cloud inflates to over {format_size(MAX_ARRAY_BYTES)}, "
    f"or to over {format_size(ALWAYS_ALLOWED)} and {MAX_RATIO} times its size.",
    "If the file is sound, unpack it with `gunzip`.",
    skippable=True,
)


def inflate(data: bytes) -> bytes:
    try:
        return gunzip(data, min(max(ALWAYS_ALLOWED, MAX_RATIO * len(data)), MAX_ARRAY_BYTES))
    except ValueError as error:
        raise (INFLATES_TOO_FAR if isinstance(error, OverLimit) else DAMAGED_MESH).error(str(error)) from None
