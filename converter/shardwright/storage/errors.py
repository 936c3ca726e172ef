"""Storage failures as findings."""

import errno

from shardwright.findings import Code, Finding, Severity

NO_SPACE = Code(
    "no-space",
    Severity.ERROR,
    "The disk or the quota has no room for the output.",
    "Free some space or choose another OUT, then run the same command again.",
)
NO_ACCESS = Code(
    "no-access",
    Severity.ERROR,
    "A file or folder may not be read or written.",
    "Check its permissions, or the credentials for its store.",
)
IO_FAILED = Code(
    "io-failed",
    Severity.ERROR,
    "Reading or writing a file failed.",
    "Check that the file system or store is there and sound, then run the same command again.",
)
NO_BUCKET = Code(
    "no-bucket",
    Severity.ERROR,
    "The object store has no bucket of that name.",
    "Check the name and AWS_ENDPOINT_URL, or make the bucket first.",
)

_CODE_BY_ERRNO = {
    errno.ENOSPC: NO_SPACE,
    errno.EDQUOT: NO_SPACE,
    errno.EFBIG: NO_SPACE,
    errno.EROFS: NO_ACCESS,
}


class MissingBucket(OSError):
    """No `FileNotFoundError`, which callers take for a file that is yet to be written."""


def io_finding(error: OSError, file: object = None, sample: str | None = None) -> Finding:
    if isinstance(error, MissingBucket):
        code = NO_BUCKET
    elif isinstance(error, PermissionError):
        code = NO_ACCESS
    else:
        code = _CODE_BY_ERRNO.get(error.errno or 0, IO_FAILED)
    cause = error.strerror or str(error) or type(error).__name__
    return code.finding(cause, file=file or error.filename, sample=sample)
