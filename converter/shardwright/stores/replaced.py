"""What every kind of store reports when it changes under an open handle."""

from shardwright.model.findings import FindingKind, Severity

STORE_REPLACED = FindingKind(
    "store-replaced",
    Severity.ERROR,
    "A store was written anew while it was open, so its values no longer go with what was read before.",
    "Open the store again.",
)
