"""Whether each sample has the members that it should."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from shardwright.checks.facts import ShardCheck
from shardwright.model.findings import Finding, FindingKind, Severity, UsageError

MISSING_MEMBER = FindingKind(
    "missing-member",
    Severity.ERROR,
    "A sample lacks a member that the manifest or `--members` names, or else that most samples have.",
    "Write the shard again with the member, or leave the sample out.",
)
EXTRA_MEMBER = FindingKind(
    "extra-member",
    Severity.ERROR,
    "A sample has a member that the manifest or `--members` does not name, or else that most samples lack.",
    "Write the shard again without it. If it belongs, name it in --members, with a ? if it is optional.",
)
ODD_IMAGE_FORMAT = FindingKind(
    "odd-image-format",
    Severity.WARNING,
    "A sample has its image under another extension than most. Readers with fixed columns drop it.",
    "Store all images in one format, or name each extension in --members with a ? after it.",
)

_IMAGES = frozenset({"jpg", "jpeg", "png", "webp", "gif", "bmp", "tif", "tiff", "ppm", "pgm", "pbm"})
_Problem = tuple[FindingKind, str, str]


def member_list(members: str | Iterable[str] | None) -> list[str] | None:
    """The suffixes as people type them: with commas or spaces between, and perhaps a dot before each."""
    if members is None:
        return None
    words = " ".join([members] if isinstance(members, str) else members).replace(",", " ").replace(";", " ")
    suffixes = list(dict.fromkeys(filter(None, (word.lstrip("*.") for word in words.split()))))
    if not suffixes:
        raise UsageError("--members names no member. Write it like vertices.npy,faces.npy,json.")
    return suffixes


def member_findings(checks: Sequence[ShardCheck], members: Sequence[str] | None) -> Iterator[Finding]:
    """Against `members`, where `?` ends an optional one. Without them, against what most samples have.

    Samples that were compared with the manifest are not held to the majority.
    """
    sets = Counter(sample.suffixes for check in checks for sample in check.samples)
    if members is None:
        usual = _usual(sets)
        problems = {suffixes: list(_against_most(suffixes, usual)) for suffixes in sets}
    else:
        problems = {suffixes: list(_against_named(suffixes, members)) for suffixes in sets}
    for check in checks:
        for sample in () if check.recorded and members is None else check.samples:
            for code, suffix, cause in problems[sample.suffixes]:
                yield check.finding(code, cause, sample, suffix)


def _usual(sets: Counter[tuple[str, ...]]) -> list[str]:
    counts = Counter[str]()
    for suffixes, samples in sets.items():
        counts.update(dict.fromkeys(suffixes, samples))
    total = sets.total()
    return [suffix for suffix, count in counts.items() if 2 * count >= total]


def _against_named(suffixes: tuple[str, ...], members: Sequence[str]) -> Iterator[_Problem]:
    named = set()
    for member in members:
        name = member.removesuffix("?")
        matches = [suffix for suffix in suffixes if suffix.lower() == name.lower()]
        # `pcd` stands for `pcd.npy`, as it does when converting, but `json` not for `json.bak` beside it.
        matches = matches or [s for s in suffixes if s.rpartition(".")[0].lower() == name.lower()]
        named.update(matches)
        if not matches and name == member:
            yield MISSING_MEMBER, name, "it is missing, though --members names it"
    for suffix in suffixes:
        if suffix not in named:
            yield EXTRA_MEMBER, suffix, "it is not one of --members"


def _against_most(suffixes: tuple[str, ...], usual: list[str]) -> Iterator[_Problem]:
    held, expected = set(suffixes), set(usual)
    missing = [suffix for suffix in usual if suffix not in held]
    extra = [suffix for suffix in suffixes if suffix not in expected]
    stand_ins = {_image_role(suffix): suffix for suffix in suffixes if _image_role(suffix)}
    standing_in = set()
    for suffix in missing:
        if other := stand_ins.get(_image_role(suffix)):
            standing_in.add(other)
            yield ODD_IMAGE_FORMAT, other, f"it stands where other samples have {suffix}"
        else:
            yield MISSING_MEMBER, suffix, "it is missing, though most samples have it"
    for suffix in extra:
        if suffix not in standing_in:
            yield EXTRA_MEMBER, suffix, "most samples have no such member"


def _image_role(suffix: str) -> str | None:
    """`left.jpg` and `left.png` are the same picture in two formats."""
    role, _, extension = suffix.rpartition(".")
    return role + "." if extension.lower() in _IMAGES else None
