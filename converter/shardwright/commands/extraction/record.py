"""`OUT/.shardwright/extracted.json`: the manifest of an extraction. See docs/datasets.md."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace

from shardwright.model.findings import Finding
from shardwright.reading.folder import file_infos
from shardwright.shards.manifest import FORMAT_VERSION, RECORDS, SCRATCH
from shardwright.storage import Location, stays_inside

EXTRACTED = f"{RECORDS}/extracted.json"
_UNKNOWN_STAMP = "unknown"


@dataclass(frozen=True)
class ExtractionRecord:
    to: str = ""
    fingerprint: str = ""
    """A digest of the samples and options."""
    finished: bool = False
    files: dict[str, str] = field(default_factory=dict)
    """Each file's stamp when it was last known to be right, by relative path."""
    findings: list[Finding] = field(default_factory=list)
    adopted: list[str] = field(default_factory=list)
    """The files that were there before we came, which we therefore never delete."""
    pending: list[str] = field(default_factory=list)
    """The paths that an unfinished run set out to write, and that were free or ours."""
    leftovers: dict[str, str] = field(default_factory=dict)
    """The stamps of files from other runs than the last that finished."""

    @property
    def stamps(self) -> dict[str, str]:
        """Of every file that we know. Nobody can tell what became of one that a killed run was to write."""
        return dict.fromkeys(self.pending, _UNKNOWN_STAMP) | self.files | self.leftovers

    def present(self, out: Location) -> dict[str, bool]:
        """The files that are still there, and whether each is as we left it."""
        stamps = self.stamps
        pairs = zip(stamps.items(), file_infos([out / path for path in stamps]), strict=True)
        return {path: info.stamp == stamp for (path, stamp), info in pairs if info}

    def write(self, out: Location) -> None:
        fields = {"version": FORMAT_VERSION, **asdict(self)}
        for name in ("pending", "leftovers"):
            if not fields[name]:
                del fields[name]
        (out / EXTRACTED).write_bytes(json.dumps(fields, indent=1).encode() + b"\n", out / SCRATCH)

    @classmethod
    def read(cls, out: Location) -> ExtractionRecord:
        """A lost or damaged record only costs a comparison of the files with the shards."""
        try:
            fields = json.loads((out / EXTRACTED).read_bytes())
            record = cls(**{name: fields[name] for name in fields if name != "version"})
            # These paths may be deleted later, so they must lie inside OUT.
            leaves = not all(map(stays_inside, record.stamps))
            if fields["version"] != FORMAT_VERSION or leaves:
                return cls()
            findings = list(map(Finding.from_json, fields["findings"]))
            return replace(
                record,
                findings=findings,
                adopted=list(map(str, record.adopted)),
                pending=list(map(str, record.pending)),
            )
        except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            return cls()
