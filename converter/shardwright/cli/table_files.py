"""The file that `--output` names."""

import os

from shardwright.findings import UsageError
from shardwright.formats.manifest import RECORDS
from shardwright.storage import Location, locate


def output_file(path: str | None, *extensions: str) -> Location | None:
    """Refuses a wrong name before the work begins, and one that would replace a part of a dataset."""
    if path is None:
        return None
    file = locate(path)
    if os.path.splitext(file.name)[1].lower() not in extensions or file.is_dir():
        raise UsageError(f"--output must name a {' or '.join(extensions)} file, not {path!r}.")
    is_metadata = file.name.lower() == "metadata.csv" and file.exists()
    if is_metadata or RECORDS in file.resolved().split("/"):
        raise UsageError(f"--output {path} would change a dataset's own files. Choose another name.")
    return file
