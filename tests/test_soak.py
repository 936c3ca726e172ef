import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_short_part_of_the_soak():
    command = [sys.executable, "-m", "tests.soak", "--kills", "25", "--seed", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert "kills did no harm" in done.stdout, done.stderr
