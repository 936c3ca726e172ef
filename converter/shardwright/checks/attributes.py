"""Whether a finished dataset has the attributes that were asked for, each read in one way."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

import pyarrow as pa

from shardwright.codecs.attributes import attribute_for, guessed_columns, safe_name
from shardwright.model.findings import Finding, FindingKind, Severity

UNMATCHED_ATTRIBUTE = FindingKind(
    "unmatched-attribute",
    Severity.WARNING,
    "`--attributes` has a name that no file turned out to have.",
    "Mend the name if it is misspelt. A run without --attributes names what the files hold.",
)
GUESSES_DIFFER = FindingKind(
    "guesses-differ",
    Severity.WARNING,
    "A column without a name was taken for one thing in some files, and for another in others.",
    "Say what the files hold, as with --attributes colors,segment or --attributes intensity,colors.",
)


def unmatched_attributes(
    wanted: Iterable[str], members: Collection[str], table: pa.Table
) -> Iterator[Finding]:
    """An attribute may have become a member or a label, perhaps with a prefix."""
    held = [safe_name(name) for name in (*members, *table.column_names)]
    for name in wanted:
        if not any(attribute_for(name) in one or safe_name(name) in one for one in held):
            yield UNMATCHED_ATTRIBUTE.finding(f"no sample has {name!r}")


def differing_guesses(findings: Iterable[Finding], table: pa.Table) -> Iterator[Finding]:
    """One finding for the first such column."""
    names: dict[int, str] = {}
    for column, name in sorted(set(guessed_columns(findings))):
        if (other := names.setdefault(column, name)) != name:
            first, second = (f"{one}{_example(one, table)}" for one in (other, name))
            yield GUESSES_DIFFER.finding(f"column {column} was read as {first}, and as {second}")
            return


def _example(attribute: str, table: pa.Table) -> str:
    import pyarrow.compute as pc  # It is slow to import, and most runs do without.

    members = table["members"].combine_chunks()
    place = pc.index(pc.struct_field(members.flatten(), "suffix"), f"{attribute}.npy").as_py()
    return "" if place < 0 else f" in {table['id'][pc.list_parent_indices(members)[place].as_py()]}"
