"""`OUT/.shardwright/extracted.json`: the manifest of an extraction. See docs/datasets.md."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace

from shardwright.model.findings import Finding
from shardwright.reading.folder import file_infos
from shardwright.shards.manifest import FORMAT_VERSION, RECORDS, SCRATCH
from shardwright.storage import Location, stays_inside

EXTRACTED = f"{RECORDS}/extracted.json"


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

    def untouched(self, out: Location) -> dict[str, str]:
        """The files that nobody has changed since we wrote them."""
        infos = file_infos([out / path for path in self.files])
        pairs = zip(self.files.items(), infos, strict=True)
        return {path: stamp for (path, stamp), info in pairs if info and info.stamp == stamp}

    def write(self, out: Location) -> None:
        fields = {"version": FORMAT_VERSION, **asdict(self)}
        if not self.pending:
            del fields["pending"]
        (out / EXTRACTED).write_bytes(json.dumps(fields, indent=1).encode() + b"\n", out / SCRATCH)

    @classmethod
    def read(cls, out: Location) -> ExtractionRecord:
        """A lost or damaged record only costs a comparison of the files with the shards."""
        try:
            fields = json.loads((out / EXTRACTED).read_bytes())
            record = cls(**{name: fields[name] for name in fields if name != "version"})
            # These paths may be deleted later, so they must lie inside OUT.
            leaves = not all(map(stays_inside, record.files))
            if fields["version"] != FORMAT_VERSION or not isinstance(record.files, dict) or leaves:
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
