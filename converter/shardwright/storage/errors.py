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

_CODE_BY_ERRNO = {
    errno.ENOSPC: NO_SPACE,
    errno.EDQUOT: NO_SPACE,
    errno.EFBIG: NO_SPACE,
    errno.EROFS: NO_ACCESS,
}


def io_finding(error: OSError, file: object = None, sample: str | None = None) -> Finding:
    code = (
        NO_ACCESS if isinstance(error, PermissionError) else _CODE_BY_ERRNO.get(error.errno or 0, IO_FAILED)
    )
    cause = error.strerror or str(error) or type(error).__name__
    return code.finding(cause, file=file or error.filename, sample=sample)
