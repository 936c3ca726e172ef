"""Helpers that several test folders use."""

import hashlib
import tarfile

from click.testing import CliRunner

SAMPLES = 15
PER_SHARD = 4


def run(*arguments):
    """Run the command line in this process. An exception that would be a traceback fails the test."""
    from shardwright.cli.main import shardwright

    return CliRunner().invoke(shardwright, list(map(str, arguments)), catch_exceptions=False)


def digests(root):
    """The SHA-1 of every tar shard in a dataset's split folders."""
    paths = sorted(root.glob("[!.]*/*.tar"))
    return {path.relative_to(root).as_posix(): hashlib.sha1(path.read_bytes()).hexdigest() for path in paths}


def tar_members(root):
    """Every member of a dataset as `tarfile` reads it: {(split, name): bytes}, in order."""
    members = {}
    for path in sorted(root.glob("[!.]*/*.tar")):
        with tarfile.open(path) as archive:
            members |= {(path.parent.name, file.name): archive.extractfile(file).read() for file in archive}
    return members


def codes(findings):
    return sorted({finding.code for finding in findings})
