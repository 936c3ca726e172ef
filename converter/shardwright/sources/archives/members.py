"""The files in one archive, and their bytes. Nothing is ever written under a member's name."""

from __future__ import annotations

import errno
import io
import lzma
import posixpath
import stat
import struct
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import deflate

from shardwright.codecs.meshes.gzipped import ALWAYS_ALLOWED, MAX_RATIO
from shardwright.codecs.npy import MAX_ARRAY_BYTES
from shardwright.model.findings import DataError, Finding, FindingKind, Severity
from shardwright.model.wording import format_size
from shardwright.shards.content import AHEAD_IN_A_SCAN, Content, StoredFile
from shardwright.shards.formats import WEBDATASET, format_of
from shardwright.shards.tar.reader import BLOCK, TarArchive, tar_content
from shardwright.storage import Location, Reader, is_litter, stays_inside

DAMAGED_ARCHIVE = FindingKind(
    "damaged-archive",
    Severity.ERROR,
    "A zip or tar archive is cut short or damaged, or it changed during the run.",
    "Download or copy it again.",
)
UNREADABLE_MEMBER = FindingKind(
    "unreadable-member",
    Severity.ERROR,
    "A file in an archive is damaged or encrypted, uses an unknown compression, or is a link to nothing.",
    "Download the archive again, or unpack it and convert the folder.",
    skippable=True,
)
ARCHIVE_TOO_LARGE = FindingKind(
    "archive-inflates-too-far",
    Severity.ERROR,
    f"An archive inflates to over {format_size(ALWAYS_ALLOWED)} and {MAX_RATIO} times its size, "
    f"or a file in it that is read whole has over {format_size(MAX_ARRAY_BYTES)}.",
    "If the archive is sound, unpack it and convert the folder.",
)
ODD_MEMBER_NAME = FindingKind(
    "odd-member-name",
    Severity.WARNING,
    "A file in an archive is left out, because its name leads outside, or a later file has it too.",
    "If the file belongs to the dataset, pack the archive again with plain, distinct names.",
)

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED, _UTF8 = 1, 0x800
_LINK = -1
_LINK_TARGET = slice(157, 257)
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    RuntimeError,
    struct.error,
)
_PIECE = 4 << 20


class Member(NamedTuple):
    offset: int
    """Of its header in a zip, and of its bytes in a tar."""
    size: int
    packed_size: int
    method: int = zipfile.ZIP_STORED
    crc: int | None = None
    """None in a tar."""
    name_in_zip: str | None = None
    """Set where only `zipfile` can read it."""


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def is_archive(name: str) -> bool:
    return is_zip(name) or format_of(name) == WEBDATASET


def most_inflated(size: int) -> int:
    return max(ALWAYS_ALLOWED, MAX_RATIO * size)


def inflates_too_far(archive: Location, size: int) -> DataError:
    cause = f"its {format_size(size)} inflate to over {format_size(most_inflated(size))}"
    return ARCHIVE_TOO_LARGE.error(cause, file=archive)


@contextmanager
def blaming(archive: Location) -> Iterator[None]:
    """The tar reader speaks of shards."""
    try:
        yield
    except DataError as error:
        first = error.findings[0]
        if "shard" in first.code or first.code in ("not-a-tar", "data-after-end"):
            raise DAMAGED_ARCHIVE.error(first.cause, file=archive) from None
        raise error.located(file=archive) from None


def stored_members(file: Location, name: str) -> Generator[tuple[str, Member], None, None]:
    """In their order, under the names that they are stored with. `name` is the archive's."""
    if is_zip(name):
        yield from _zip_members(file)
        return
    with closing(tar_content(StoredFile(file, read_ahead=AHEAD_IN_A_SCAN))) as content:
        yield from _tar_members(content)


def read_index(file: Location, shown: Location) -> tuple[dict[str, Member], list[Finding]]:
    """By plain path. `file` is `shown`, or its inflated copy."""
    members, findings = dict[str, Member](), []
    with blaming(shown):
        for name, member in stored_members(file, shown.name):
            path = _plain_path(name)
            *folders, last = path.split("/")
            if ".." in name.replace("\\", "/").split("/") or not stays_inside(path):
                findings.append(ODD_MEMBER_NAME.finding(f"{name!r:.200} is not a plain path", file=shown))
            elif not is_litter(last) and not any(one.startswith(".") or is_litter(one) for one in folders):
                if path in members:
                    findings.append(ODD_MEMBER_NAME.finding(f"it holds {name!r:.200} twice", file=shown))
                members[path] = member
    return members, findings


def read_member(archive: Reader, member: Member, file: Location) -> bytes:
    """`file` is the archive that `archive` reads."""
    if member.size > MAX_ARRAY_BYTES:
        raise ARCHIVE_TOO_LARGE.error(f"the file has {format_size(member.size)}")
    if member.name_in_zip is not None:
        data = b"".join(pieces(file, member))
    else:
        data = archive.read_at(data_offset(archive, member), member.packed_size)
    if member.method == zipfile.ZIP_DEFLATED and member.name_in_zip is None:
        try:
            data = bytes(deflate.deflate_decompress(data, member.size)) if member.size else b""
        except (deflate.DeflateError, ValueError):
            raise UNREADABLE_MEMBER.error("its compressed data is damaged") from None
    if len(data) != member.size or (member.crc is not None and member.crc != deflate.crc32(data)):
        raise UNREADABLE_MEMBER.error("its bytes do not match the size and checksum in the archive")
    return data


def data_offset(archive: Reader, member: Member) -> int:
    if member.method == _LINK:
        raise UNREADABLE_MEMBER.error("it is a link, which is not followed")
    if member.crc is None:
        return member.offset
    header = archive.read_at(member.offset, _LOCAL_HEADER.size) if member.offset >= 0 else b""
    if len(header) < _LOCAL_HEADER.size or not header.startswith(b"PK\3\4"):
        raise UNREADABLE_MEMBER.error("it is not where the archive's directory says")
    return member.offset + _LOCAL_HEADER.size + int(sum(_LOCAL_HEADER.unpack(header)[1:]))


def pieces(file: Location, member: Member) -> Iterator[bytes]:
    """A zip's member through `zipfile`, which is slower, but knows more methods and holds little at once."""
    try:
        with file.stream() as stream, zipfile.ZipFile(stream) as archive:
            info = next(one for one in archive.infolist() if one.header_offset == member.offset)
            if info.flag_bits & _ENCRYPTED:
                raise UNREADABLE_MEMBER.error(
                    "it is encrypted", remedy="Unpack the archive with its password."
                )
            with archive.open(info) as source:
                while piece := source.read(_PIECE):
                    yield piece
    except (*_ZIP_ERRORS, OSError) as error:
        # bz2 reports damage as an `OSError` without a number, and a wrong offset gives EINVAL.
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise UNREADABLE_MEMBER.error(f"it cannot be unpacked: {error}") from None


def _plain_path(name: str) -> str:
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")


def _zip_members(file: Location) -> Iterator[tuple[str, Member]]:
    try:
        with file.stream() as stream, zipfile.ZipFile(stream) as archive:
            infos, size = archive.infolist(), stream.seek(0, io.SEEK_END)
    except (*_ZIP_ERRORS, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        raise DAMAGED_ARCHIVE.error(f"it is cut short, or is no zip archive ({error})") from None
    if sum(info.file_size for info in infos) > most_inflated(size):
        raise inflates_too_far(file, size)
    for info in infos:
        if (name := _zip_name(info)).endswith(("/", "\\")):
            continue
        is_link = stat.S_ISLNK(info.external_attr >> 16)
        is_usual = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        own_name = None if is_link or (is_usual and not info.flag_bits & _ENCRYPTED) else info.filename
        method = _LINK if is_link else info.compress_type
        yield name, Member(info.header_offset, info.file_size, info.compress_size, method, info.CRC, own_name)


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so."""
    if not info.flag_bits & _UTF8 and not info.filename.isascii():
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _tar_members(content: Content) -> Iterator[tuple[str, Member]]:
    archive, files, links = TarArchive(content), dict[str, Member](), []
    for entry in archive.entries():
        if entry.kind == "file":
            member = files[_plain_path(entry.name)] = Member(entry.offset, entry.size, entry.size)
            yield entry.name, member
        elif entry.kind in ("hardlink", "symlink"):
            links.append(entry)
    archive.check_end()
    for entry in links:
        stored = content.read(entry.offset - BLOCK, BLOCK)[_LINK_TARGET].partition(b"\0")[0]
        target = stored.decode(errors="surrogateescape")
        if entry.kind == "symlink":
            target = posixpath.join(posixpath.dirname(_plain_path(entry.name)), target)
        # A target that fills its field may have been cut.
        found = files.get(posixpath.normpath(target)) if len(stored) < 100 else None
        yield entry.name, found or Member(entry.offset, 0, 0, _LINK)
