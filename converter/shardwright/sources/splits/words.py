"""The words for splits in the names of files."""

import re

from shardwright.sources.mesh_folder.layouts import SPLIT_NAMES

SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_NAMES)})(?:set|data)?(?![a-z])", re.IGNORECASE)
"""Finds `test` in `ply_data_test0` and in `testset`, but not in `latest`."""
