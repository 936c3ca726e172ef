"""The package as users get it: in an empty environment outside the checkout, at the newest dependencies."""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[1]


def call(*command, cwd=None):
    ours = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def wheel(folder):
    call(sys.executable, "-m", "uv", "build", "--out-dir", folder, CHECKOUT)  # By way of the sdist.
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_converts_validates_and_browses(package, tmux, tmp_path):
    venv.create(tmp_path / "env", with_pip=True, symlinks=True)
    call(tmp_path / "env/bin/pip", "install", "--quiet", "--no-compile", package(tmp_path / "dist"))
    shardwright = tmp_path / "env/bin/shardwright"

    assert "Compiling" in call(shardwright, "demo", cwd=tmp_path)
    assert "Compiling" not in call(shardwright, "convert", "demo", "again", cwd=tmp_path)
    assert "200 samples" in call(shardwright, "validate", "again", cwd=tmp_path)
    tmux.start(f"{shlex.quote(str(shardwright))} browse demo")
    tmux.wait_for("1 / 200 samples")
    tmux("send-keys", "q")
    assert tmux.wait_for(r"status \d").split() == ["status", "0"]

    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    for file in ("py.typed", "__init__.pyi", "cluster/page.html", "../shardwright_tui/py.typed"):
        assert (packages / "shardwright" / file).is_file()
    missing = subprocess.run([shardwright, "validate", "s3://a/b"], capture_output=True, text=True)
    assert (missing.returncode, "pip install '.[s3]'" in missing.stderr) == (2, True)
