import os
import subprocess
import sys

import pytest

import shardwright
from shardwright.cli.main import shardwright as group
from tests.support import run


def test_help_and_import_load_nothing_heavy():
    script = (
        "import sys, shardwright.cli.main as cli\n"
        "for arguments in (['--help'], ['convert', '--help']):\n"
        "    cli.shardwright(arguments, standalone_mode=False)\n"
        "print({'dask', 'pandas', 'numba', 'numpy', 'pyarrow', 'textual'} & set(sys.modules))"
    )
    said = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert said.splitlines()[-1] == "set()"


def test_a_plain_conversion_loads_no_slow_library_that_it_does_not_use():
    script = (
        "import sys, shardwright; from shardwright.engine import run; shardwright.convert\n"
        "print(*{'pandas', 'pyarrow.compute', 'h5py', 'PIL', 'scipy', 'zarr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize("command", group.list_commands(None))
def test_every_command_has_help_and_refuses_an_unknown_option(command):
    assert f"{command} [OPTIONS]" in run(command, "--help").output
    assert run(command, "--no-such-option").exit_code == 2


@pytest.mark.parametrize("name", shardwright.__all__)
def test_every_public_name_loads(name):
    assert getattr(shardwright, name) is not None


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("con", ["plain,convert"]),
        ("convert --on-e", ["plain,--on-error"]),
        ("convert --format m", ["plain,mds"]),
        ("convert de", ["file,de"]),
        ("browse de", ["file,de"]),
        ("reshard a b --labels la", ["file,la"]),
    ],
)
def test_the_shell_completes(line, offered):
    asked = {
        "_SHARDWRIGHT_COMPLETE": "bash_complete",
        "COMP_WORDS": f"shardwright {line}",
        "COMP_CWORD": str(len(line.split())),
    }
    command = [sys.executable, "-m", "shardwright"]
    done = subprocess.run(command, env=os.environ | asked, check=True, capture_output=True, text=True)
    assert done.stdout.split() == offered
