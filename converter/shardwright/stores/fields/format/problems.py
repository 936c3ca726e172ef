"""What can be wrong with a store of fields."""

from collections.abc import Iterator
from contextlib import contextmanager

from shardwright.model.findings import DataError, FindingKind, Severity, ShardwrightError
from shardwright.storage import io_finding

BAD_FIELD_STORE = FindingKind(
    "bad-field-store",
    Severity.ERROR,
    "A Zarr store lacks an array or attribute that a store of fields needs, or they disagree.",
    "Compare the store with the layout in docs/fields.md.",
)
DAMAGED_FIELD_STORE = FindingKind(
    "damaged-field-store",
    Severity.ERROR,
    "A chunk or a metadata file of a store of fields cannot be decoded, or is missing.",
    "Copy the file again. If `fields rechunk` wrote it, delete it and run that command again.",
)
UNFINISHED_FIELD_STORE = FindingKind(
    "unfinished-field-store",
    Severity.ERROR,
    "`fields rechunk` is still writing this store, or was stopped.",
    "Wait for it, or run the same command again.",
)


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Put a failure to fetch or decode this file into words. Each codec has exceptions of its own."""
    try:
        yield
    except (ShardwrightError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise DataError([io_finding(error, file)]) from error
        raise DAMAGED_FIELD_STORE.error(f"it cannot be read ({error})", file=file) from error
