"""Any mesh or cloud file, compressed with gzip."""

from __future__ import annotations

import gzip
import io
import zlib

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

_CHUNK = 4 << 20


def inflate(data: bytes) -> bytes:
    limit = min(max(ALWAYS_ALLOWED, MAX_RATIO * len(data)), MAX_ARRAY_BYTES)
    inflated = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while inflated.write(file.read(_CHUNK)):
                if inflated.tell() > limit:
                    raise INFLATES_TOO_FAR.error(
                        f"its {format_size(len(data))} inflate to over {format_size(limit)}"
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DAMAGED_MESH.error(f"the gzip stream is damaged: {error}") from None
    return inflated.getvalue()
