"""Storage failures as findings."""

import errno
import os
import re
from collections.abc import Iterable, Iterator

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.storage.base import BROKEN, FileInfo, Location

NO_SPACE = FindingKind(
    "no-space",
    Severity.ERROR,
    "The disk or the quota has no room for the output.",
    "Free some space or choose another OUT, then run the same command again.",
)
NO_ACCESS = FindingKind(
    "no-access",
    Severity.ERROR,
    "A file or folder may not be read or written.",
    "Check its permissions, or the credentials for its store.",
)
IO_FAILED = FindingKind(
    "io-failed",
    Severity.ERROR,
    "Reading or writing a file failed.",
    "Check that the file system or store is there and sound, then run the same command again.",
)
NO_BUCKET = FindingKind(
    "no-bucket",
    Severity.ERROR,
    "The object store has no bucket of that name.",
    "Check the name and AWS_ENDPOINT_URL, or make the bucket first.",
)
WRONG_CLOCK = FindingKind(
    "wrong-clock",
    Severity.ERROR,
    "The object store refuses requests because this machine's clock is too far from its own.",
    "Have this machine's clock set right, then run the same command again.",
)
ARCHIVED = FindingKind(
    "archived-object",
    Severity.ERROR,
    "An object is in an archive tier such as Glacier, where it cannot be read.",
    "Restore it (`aws s3api restore-object`), wait until that is done, then run the same command again.",
)
BROKEN_LINK = FindingKind(
    "broken-link",
    Severity.ERROR,
    "A file or folder that is needed is a symbolic link to something that is not there.",
    "Mount the disk or fetch the file (`git annex get`, `dvc pull`), or delete the link.",
)
UNFOLLOWED_LINK = FindingKind(
    "unfollowed-link",
    Severity.WARNING,
    "A symbolic link that may stand for a folder of samples leads to nothing, so they would be left out.",
    "Mount the disk that it leads to, or delete the link.",
)

_FILE_NAME = re.compile(
    r"\.(?:obj|off|stl|glb|gltf|ply|xyz\w*|pcd|pts|la[sz]|bin|binvox|np[yz]|h5|hdf5?|mtl|seg|labels?|cls|pt|pth|pkl"
    r"|png|jpe?g|webp|exr|mp4|txt|md|pdf|[ct]sv|jsonl?|parquet|toml|ya?ml|py|sh|log|tar|mds|zip|t?gz|bz2|xz|zstd?)\Z",
    re.IGNORECASE,
)
_KIND_BY_ERRNO = {
    errno.ENOSPC: NO_SPACE,
    errno.EDQUOT: NO_SPACE,
    errno.EFBIG: NO_SPACE,
    errno.EROFS: NO_ACCESS,
}


class MissingBucket(OSError):
    """Not a `FileNotFoundError`, which callers would take for a file that is yet to be written."""


class WrongClock(OSError):
    pass


class Archived(OSError):
    pass


class MissingOrForbidden(PermissionError):
    """A web server's 403. A public bucket that may not be listed also answers this for a missing file."""


_KIND_BY_CLASS = {
    MissingBucket: NO_BUCKET,
    WrongClock: WRONG_CLOCK,
    Archived: ARCHIVED,
    PermissionError: NO_ACCESS,
}


def io_finding(error: OSError, file: object = None, sample: str | None = None) -> Finding:
    if isinstance(error.filename, str) and (link := broken_link_in(error.filename)):
        which = "it" if link == error.filename else link
        cause = f"{which} is a link to {os.readlink(link)}, which is not there"
        return BROKEN_LINK.finding(cause, file=file or link, sample=sample)
    kind = next(
        (kind for cls, kind in _KIND_BY_CLASS.items() if isinstance(error, cls)),
        _KIND_BY_ERRNO.get(error.errno or 0, IO_FAILED),
    )
    cause = error.strerror or str(error) or type(error).__name__
    return kind.finding(cause, file=file or error.filename, sample=sample)


def broken_link_in(path: str) -> str | None:
    """The part of an absolute path that is a link to nothing."""
    while os.path.isabs(path) and not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path if os.path.islink(path) and not os.path.exists(path) else None


def lost_folders(folder: Location, listing: Iterable[tuple[str, FileInfo | None]]) -> Iterator[Finding]:
    """A warning for each broken link that is not named like a file. A folder may be called `scans.v2`."""
    for path, info in listing:
        if info == BROKEN and not _FILE_NAME.search(path):
            yield UNFOLLOWED_LINK.finding("it is a link to something that is not there", file=folder / path)
