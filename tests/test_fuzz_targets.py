"""The fuzz targets on their seeds and on every input that once showed a fault. Needs no fuzzer."""

import pytest

from fuzz.target import all_targets

TARGETS = all_targets()


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_accepted_and_old_faults_stay_mended(name, tmp_path):
    target = TARGETS[name]
    # A seed that is refused would leave the fuzzer at the door.
    for seed in target.seeds():
        target.check(seed, tmp_path)
    for data in target.found():
        target.run(data, tmp_path)
