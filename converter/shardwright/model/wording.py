"""Numbers and users' text as people read and type them."""

import math
import re

from shardwright.model.findings import UsageError

_SIZE = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)
_UNITS = ("B", "kB", "MB", "GB", "TB")


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def parse_size(size: str | int) -> int:
    """Bytes in a size such as `500MB` (powers of 1000) or `1GiB` (powers of 1024)."""
    match = _SIZE.fullmatch(str(size).strip())
    if match:
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        value: float = float(number) * (1024 if binary else 1000) ** power
        if 1 <= value < math.inf:
            return round(value)
    raise UsageError(f"{size!r} is not a size. Write it like 500MB, 1.5GB or 256MiB.")


def format_size(size: float) -> str:
    """Bytes in decimal units, such as `1.5 GB`."""
    power = 0
    while size >= 999.95 and power < len(_UNITS) - 1:
        size, power = size / 1000, power + 1
    return f"{size:.{1 if power else 0}f} {_UNITS[power]}"


def format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds:02d} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02d} min"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, such as `1 shard` or `1,200 samples`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
