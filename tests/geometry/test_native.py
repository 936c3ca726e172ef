import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import shardwright
from shardwright.geometry import native
from shardwright.geometry.precompile import kernel_names

WELD = """
import logging, sys
import numpy as np
from shardwright.geometry.weld import weld
logging.basicConfig(level="INFO", stream=sys.stdout)
assert len(weld(np.zeros((3, 3), "f4"), np.int32([[0, 1, 2]]))[0]) == 1
print("with numba" if "numba" in sys.modules else "from the cache")
"""


def test_arrays_of_another_kind_never_reach_a_kernel():
    body, counts = np.zeros(8, np.uint8), np.zeros(2, np.int64)
    for wrong in (counts.astype(np.int32), np.zeros(4, np.int64)[::2]):
        with pytest.raises(TypeError):
            native.run("rows", body, counts, body, wrong)


def test_precompile_finds_the_kernels_but_not_their_parts():
    assert {"survey", "text", "farthest"} <= set(kernel_names())
    assert not {"compiler", "sets"} & set(kernel_names())


@pytest.mark.slow
def test_code_is_compiled_once_and_again_if_damaged_or_outdated(tmp_path):
    package = tmp_path / "installed/shardwright"
    shutil.copytree(Path(shardwright.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {
        "PYTHONPATH": str(package.parent),
        "SHARDWRIGHT_CACHE_DIR": str(tmp_path / "cache"),
    }

    def weld():
        return subprocess.check_output([sys.executable, "-c", WELD], env=environment, text=True)

    assert "Compiling" in weld()
    assert weld() == "from the cache\n"
    (stored,) = (tmp_path / "cache").glob("kernels-*/*")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert "with numba" in weld()
    with open(package / "geometry/kernels/compiler.py", "a") as imported:
        imported.write("# Another version.\n")
    assert "with numba" in weld()
    assert weld() == "from the cache\n"


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["DISABLE_JIT", "BOUNDSCHECK"])
def test_numbas_debug_settings_apply_to_the_users_code_alone(tmp_path, setting):
    package = tmp_path / "installed/shardwright"
    shutil.copytree(Path(shardwright.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {
        "PYTHONPATH": str(package.parent),
        "SHARDWRIGHT_CACHE_DIR": str(tmp_path / "cache"),
        "XDG_CACHE_HOME": str(tmp_path / "home"),
        f"NUMBA_{setting}": "1",
    }
    script = f"{WELD}import numba; assert numba.config.{setting} == 1"
    assert "Compiling" in subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
