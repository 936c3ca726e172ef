import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, folder):
    done = subprocess.run([sys.executable, EXAMPLES / name, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_pasting_objects(tmp_path):
    pasted = re.findall(r"(\d+) objects pasted", run_example("paste_objects.py", tmp_path))
    assert len(pasted) == 3
    assert all(10 < int(count) <= 25 for count in pasted)


def test_windows_of_fields(tmp_path):
    said = run_example("field_windows.py", tmp_path)
    assert said.count("(1, 8, 3, 3, 6, 2, 6, 6)") == 48 // 8
    assert "the tiles cover 100% of the globe" in said
