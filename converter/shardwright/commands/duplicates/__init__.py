"""Finding samples that are the same shape: signatures propose pairs, and an alignment decides."""

from shardwright.model.findings import UsageError

TOLERANCE = 0.02
_LOOSEST = 0.2


def require_tolerance(tolerance: float) -> None:
    if not isinstance(tolerance, int | float) or not 0 <= tolerance <= _LOOSEST:
        raise UsageError(f"--tolerance is a share of a shape's radius from 0 to {_LOOSEST}, not {tolerance}.")
