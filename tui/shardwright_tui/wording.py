"""Values as they appear on the screen. Users' text passes through here, and never through markup."""

from collections import Counter
from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size

from shardwright import Finding, Severity, counted, printable

MISSING = "·"
LABEL_PREFIX = "label."
MARKED = "●"
SYMBOLS = {Severity.ERROR: "✗", Severity.WARNING: "!", Severity.NOTE: "i"}
SEVERITY_COLOURS = {Severity.ERROR: "$error", Severity.WARNING: "$warning", Severity.NOTE: "$secondary"}

# No bar fills a cell's height, so that bars in neighbouring rows do not touch.
_LEVELS = " ▁▂▃▄▅▆"
_LONGEST = 400


def shown(value: object) -> str:
    """A value of the sample table, on one line."""
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    text = str(value)
    return printable(text[:_LONGEST]) + ("…" if len(text) > _LONGEST else "")


def tally(findings: Iterable[Finding]) -> str:
    """Such as `2 errors, 1 note`."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[severity], severity.value) for severity in Severity if counts[severity])


def fitted(text: str, width: int, *, right: bool = False) -> str:
    """Padded or cut to exactly this many cells."""
    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * spare + text if right else text + " " * spare


def abridged(text: str, width: int) -> str:
    """Without its middle, for names that differ at their end."""
    if len(text) <= width or width < 4:
        return text
    tail = width * 2 // 3
    return f"{text[: width - tail - 1]}…{text[-tail:]}"


def bar(share: float, width: int) -> str:
    """A bar that shows even the smallest share above zero."""
    return _LEVELS[-1] * round(share * width) or ("▖" if share > 0 else "")


def sparkline(counts: list[int]) -> str:
    top = max(counts, default=0) or 1
    return "".join(_LEVELS[max(round(count / top * (len(_LEVELS) - 1)), count > 0)] for count in counts)
