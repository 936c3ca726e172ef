"""Print docs/findings.md from the codes that the source declares."""

import importlib
import pkgutil
from pathlib import Path

import shardwright
from shardwright.model.findings import FINDING_KINDS, Severity

INTRODUCTION = """\
# Findings

Every problem in the data is a finding: a severity, a code, the sample, file and member concerned, the
cause, and a remedy. Codes are stable, so programs can match on them. An error fails the command with
exit status 1; a warning does so only with `--strict`, and a note never does. `--on-error skip` passes only
the errors that are marked as skippable, which are about one sample itself. `make docs` writes this page
from the source.
"""


def page() -> str:
    root = Path(shardwright.__file__).parent
    for module in pkgutil.walk_packages([str(root)], "shardwright."):
        path = root.joinpath(*module.name.split(".")[1:])
        file = path / "__init__.py" if module.ispkg else path.with_suffix(".py")
        if "= FindingKind(" in file.read_text():
            importlib.import_module(module.name)
    lines = [INTRODUCTION]
    for severity in Severity:
        lines += [f"## {severity.value.title()}s\n", "| Code | Meaning | Remedy |", "|---|---|---|"]
        lines += [
            f"| `{name}`{' (skippable)' * code.skippable} | {_cell(code.meaning)} | {_cell(code.remedy)} |"
            for name, code in sorted(FINDING_KINDS.items())
            if code.severity is severity
        ]
        lines.append("")
    return "\n".join(lines)


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


if __name__ == "__main__":
    print(page(), end="")
