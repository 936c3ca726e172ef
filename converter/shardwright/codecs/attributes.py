"""What a file holds for each point beside its position, under the same names and types in every format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.checks import packed
from shardwright.model.findings import Finding, FindingKind, Severity

Arrays = Mapping[str, NDArray[Any]]
Wanted = Literal["all"] | tuple[str, ...] | None

ATTRIBUTE_CHANGED = FindingKind(
    "attribute-changed",
    Severity.NOTE,
    "A per-point attribute was renamed or rescaled to be stored, or could not be given its usual type.",
    "Nothing, if that is right. Otherwise save colours as whole numbers up to 255, and labels as integers.",
)
COLUMNS_GUESSED = FindingKind(
    "columns-guessed",
    Severity.NOTE,
    "A cloud's columns after x, y and z have no names, so they were named by their values.",
    "Nothing, if that is right. Otherwise say what they hold, as with --attributes intensity,colors, "
    "or add a header line such as `x y z intensity red green blue`.",
)

_TRIPLES = {
    "colors": ["red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue", "rf gf bf"],
    "normals": ["nx ny nz", "normal_x normal_y normal_z", "normalx normaly normalz"],
}
_SPELLINGS = {
    **dict.fromkeys(["color", "colour", "colours", "rgb", "vertex_colors"], "colors"),
    **dict.fromkeys(["normal", "vertex_normals"], "normals"),
    **dict.fromkeys(["intensities", "scalar_intensity", "remission", "strength"], "intensity"),
    **dict.fromkeys(["instances", "instance_id", "instance_ids", "instance_labels"], "instance"),
}
_LABEL = re.compile(
    r"(?:.*_)?(?:labels?|class|classes|classification|seg|segments?|semantics?|instance|mask|pid|parts?)"
    r"(?:_?ids?|_gt)?\d*"
)
_RESERVED = ("pcd", "vertices", "faces", "json")
_LONGEST_NAME = 48
_COLOR_SLACK = 0.01
"""Colours that were computed as floats overshoot their range a little, which needs no note."""
_DARKEST, _BRIGHTEST = -0.25, 8
"""Fractions this far outside 0 to 1 are still on that scale, as after filtering or baked lighting."""


class Attributes(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    """By plain name: `colors` is stored as the member `colors.npy`."""
    left_out: tuple[str, ...]
    """The names that were there and not asked for."""
    findings: tuple[Finding, ...]


def to_attributes(named: Arrays, wanted: Wanted = "all") -> Attributes:
    """Our attributes from a file's arrays or columns, each of which has a row a point.

    Only the wanted ones are read. They are asked for by our name or by the file's.
    """
    arrays, left_out, changes = {}, [], list[str]()
    for name, sources in _names(named).items():
        if not _is_wanted(name, sources, wanted):
            left_out.append(name)
            continue
        if len(sources) == 1 and name not in (sources[0].lower(), common_name(sources[0], safe=False)):
            changes.append(f"{sources[0]!r} is stored as {name!r}")
        array = named[sources[0]] if len(sources) == 1 else np.column_stack([named[s] for s in sources])
        if array.dtype.kind not in "biuf":
            changes.append(f"{name!r} is left out, since it holds {array.dtype} and not numbers")
            continue
        array = _typed(name, array[:, 0] if array.shape[1:] == (1,) else array, changes)
        if name == "colors" and array.shape[1:] == (4,) and array.dtype == np.uint8:
            changes.append("the fourth channel of the colours is stored as 'colors_alpha'")
            array, arrays["colors_alpha"] = array[:, :3], array[:, 3].copy()
        arrays[name] = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return Attributes(arrays, tuple(left_out), tuple(map(ATTRIBUTE_CHANGED.finding, changes)))


def sources_of(named: Arrays, wanted: Wanted) -> list[str]:
    """Which arrays `to_attributes` reads. Empty ones of the right shape can stand for the rest."""
    chosen = (sources for name, sources in _names(named).items() if _is_wanted(name, sources, wanted))
    return [source for sources in chosen for source in sources]


def _is_wanted(name: str, sources: list[str], wanted: Wanted) -> bool:
    if wanted is None or wanted == "all":
        return wanted == "all"
    return any(common_name(asked) == name or safe_name(asked) in map(safe_name, sources) for asked in wanted)


@lru_cache(maxsize=1024)
def safe_name(name: str) -> str:
    """Lower-case letters, digits and underscores, since tar readers fold case and split at dots."""
    safe = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:_LONGEST_NAME] or "attribute"
    return f"point_{safe}" if safe in _RESERVED else safe


@lru_cache(maxsize=1024)
def common_name(name: str, *, safe: bool = True) -> str:
    plain = safe_name(name) if safe else name.lower()
    return _SPELLINGS.get(plain, plain)


def attribute_for(name: str) -> str:
    """The attribute that a file's array or column of this name goes into."""
    wholes = (whole for whole, triples in _TRIPLES.items() if safe_name(name) in " ".join(triples).split())
    return next(wholes, common_name(name))


def distinct_names(names: Iterable[str]) -> list[str]:
    """A header's names with a number after each repeat, so that no column hides another."""
    seen: dict[str, int] = {}
    for name in names:
        distinct = name
        while distinct in seen:
            seen[name] += 1
            distinct = f"{name}_{seen[name]}"
        seen[distinct] = 1
    return list(seen)


def is_label(name: str) -> bool:
    """Whether an attribute of this name holds class or instance numbers."""
    return bool(_LABEL.fullmatch(name))


def _names(named: Arrays) -> dict[str, list[str]]:
    """Each attribute's name, and the arrays that make it up. The result is shared: do not change it."""
    return _names_for(tuple((name, array.shape[1:]) for name, array in named.items()))


@lru_cache(maxsize=256)
def _names_for(row_shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> dict[str, list[str]]:
    named = dict(row_shapes)
    spelled = {safe_name(name): name for name in reversed(list(named)) if named[name] == ()}
    names: dict[str, list[str]] = {}
    for name, triples in _TRIPLES.items():
        for triple in map(str.split, triples):
            if name not in names and all(part in spelled for part in triple):
                names[name] = [spelled[part] for part in triple]
    joined = {source for sources in names.values() for source in sources}
    repeats: dict[str, int] = {}
    # An array that already has our name keeps it.
    for source in sorted(named.keys() - joined, key=lambda source: (source != common_name(source), source)):
        name = common_name(source)
        is_triple = named[source] in ([(3,), (4,)] if name == "colors" else [(3,)])
        if name in names or (name in _TRIPLES and not is_triple):
            name = safe_name(source)
        stem = name
        while name in names or (name in _TRIPLES and not is_triple) or name == "colors_alpha":
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        names[name] = [source]
    return names


def _typed(name: str, array: NDArray[Any], changes: list[str]) -> NDArray[Any]:
    if name == "colors":
        return _colors(array, changes)
    if name in ("normals", "intensity"):
        return packed(array, np.float32)
    if not is_label(name):
        return array
    # Signed, so that a batch can be padded with -1.
    for dtype in (np.int32, np.int64):
        with np.errstate(invalid="ignore"):
            labels = array.astype(dtype, copy=False)
        if np.can_cast(array.dtype, dtype) or np.array_equal(labels, array):
            return labels
    changes.append(f"{name!r} stays {array.dtype}, since not all its values are whole numbers within int64")
    return array


def _colors(array: NDArray[Any], changes: list[str]) -> NDArray[Any]:
    if array.dtype == np.uint8 or not array.size:
        return array.astype(np.uint8, copy=False)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        changes.append("colour values that are not finite are stored as 0")
        array = np.nan_to_num(array, posinf=0, neginf=0)
    array = packed(array, array.dtype)
    low, high = float(array.min()), float(array.max())
    start, end, reach = 0, 255 if high < 256 else 65535, max(high, -low)
    if array.dtype.kind in "fb" and (reach <= 1 or (reach <= _BRIGHTEST and not _is_whole(array))):
        start, end = 0 if low >= _DARKEST else -1, 1
    if low < start - _COLOR_SLACK or high > end + _COLOR_SLACK:
        changes.append(f"colours from {low:g} to {high:g} were cut off at {start} and {end}")
    is_whole = end == 255 and _is_whole(array)
    if end != 255:
        changes.append(f"colours were scaled from the range {start} to {end} to the range 0 to 255")
    elif not is_whole:
        changes.append("colours were rounded to whole numbers")
    if end == 65535:  # The high byte is right whether a writer multiplied by 256 or by 257.
        within = array if low >= 0 and high <= end else array.clip(0, end)
        np.floor_divide(within, 256, out=(high_bytes := np.empty(array.shape, np.uint8)), casting="unsafe")
        return high_bytes
    if is_whole and low >= 0 and high <= end:
        return array.astype(np.uint8)
    scaled = (array.astype(np.float32) - start) * np.float32(255 / (end - start))
    return np.asarray(np.rint(scaled).clip(0, 255), np.uint8)


def _is_whole(array: NDArray[Any]) -> bool:
    return array.dtype.kind != "f" or bool((array == np.floor(array)).all())


def unnamed_attributes(columns: NDArray[Any], wanted: Wanted = "all") -> Attributes:
    """Our attributes from the columns after x, y and z of a table without a header.

    Where the values fit two readings, the one that gives the wanted attributes is taken.
    """
    named, places = {}, []
    for name, first, end in _guess(columns, _lone_column(wanted)):
        named[name] = columns[:, first:end]
        places.append((name, f"{first + 4}" if end == first + 1 else f"{first + 4} to {end + 3}"))
    found = to_attributes(named, wanted)
    if kept := ", ".join(f"{place} as {name}" for name, place in places if name in found.arrays):
        return found._replace(findings=(COLUMNS_GUESSED.finding(f"read column {kept}"), *found.findings))
    return found


def guessed_columns(findings: Iterable[Finding]) -> Iterator[tuple[int, str]]:
    """Each column's number and name, as the notes of `unnamed_attributes` give them."""
    for cause in {finding.cause for finding in findings if finding.code == COLUMNS_GUESSED.name}:
        for first, last, name in re.findall(r"(\d+)(?: to (\d+))? as (\w+)", cause):
            yield from ((column, name) for column in range(int(first), int(last or first) + 1))


def _lone_column(wanted: Wanted) -> str | None:
    """What a single column is, if the user has asked for just one of the two things that it may be."""
    asked = {"intensity", "segment"} & set(map(common_name, wanted if isinstance(wanted, tuple) else ()))
    return asked.pop() if len(asked) == 1 else None


def _looks_like_labels(rows: NDArray[np.float64]) -> bool:
    """Whether the last column is a label, and not a colour's blue: it has far fewer or smaller values."""
    last = rows[:, -1]
    is_small = 4 * last.max() < rows[:, -4:-1].max(axis=0).min()
    return _is_whole(last) and (is_small or len(set(last)) <= len(set(rows[:, 0])) / 2)


def _guess(columns: NDArray[Any], asked: str | None) -> list[tuple[str, int, int]]:
    """A name for each run of columns, with where it starts and ends."""
    width = columns.shape[1]
    rows = columns[:: max(1, len(columns) // 512)].astype(np.float64, order="F")
    if not np.isfinite(rows).all():
        rows = rows[np.isfinite(rows).all(axis=1)]
    label_last = list(_runs(rows, 0))
    if all(name for name, _, _ in label_last):
        return label_last
    # A lone column stands after the triples, as a label does, or before them, as a scanner's intensity does.
    intensity_first = list(_runs(rows, 1))
    if len(intensity_first) == len(label_last) and width % 3 == 1 and width > 1 and len(rows):
        is_label_last = asked == "segment" if asked else _looks_like_labels(rows)
        runs = label_last if is_label_last or label_last[0][0] == "normals" else intensity_first
    else:
        runs = min(label_last, intensity_first, key=len)
    lone = [first for name, first, _ in runs if not name]
    names = {first: f"column_{first + 4}" for first in lone}
    if len(lone) == 1 and asked == "intensity":
        names[lone.pop()] = asked
    if lone and lone[-1] == width - 1 and len(lone) <= 2 and _is_whole(rows[:, -1]):
        names[lone.pop()] = "segment"
    if lone == [0]:
        names[0] = "intensity"
    return [(name or names[first], first, end) for name, first, end in runs]


def _runs(rows: NDArray[np.float64], skip: int) -> Iterator[tuple[str, int, int]]:
    """Normals and colours from column `skip` on, and no name for each other column."""
    tests = {"normals": _are_normals, "colors": _are_colors}
    first = 0
    while first < rows.shape[1]:
        triple = rows[:, first : first + 3]
        is_possible = first >= skip and triple.shape[1] == 3 and len(rows)
        name = next((name for name, test in tests.items() if is_possible and test(triple)), "")
        tests.pop(name, None)
        yield name, first, (first := first + (3 if name else 1))


def _are_normals(triple: NDArray[np.float64]) -> bool:
    """Estimated normals are zero where they failed."""
    lengths = np.linalg.norm(triple, axis=1)
    is_unit = np.abs(lengths - 1) < 0.01
    return bool((is_unit | (lengths == 0)).all() and is_unit.mean() > 0.5)


def _are_colors(triple: NDArray[np.float64]) -> bool:
    return bool(triple.min() >= 0 and triple.max() <= (255 if _is_whole(triple) else 1))
