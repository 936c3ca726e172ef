"""Environments with peer libraries, for the slow tests.

Each is built on first use under `.venv-peers/`, on top of the environment that runs the tests, so it can
import shardwright and holds only what the peer adds.
"""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
PEERS = CHECKOUT / ".venv-peers"


class Peer(NamedTuple):
    installs: list[str]
    """The arguments of each `pip install`."""
    on_top_of: str | None = None
    preamble: str = ""


# Mosaic's library imports transformers and torchvision for parts that are not used here.
_WITHOUT_MOSAIC_EXTRAS = """
import sys, unittest.mock
for _name in (
    "transformers", "transformers.feature_extraction_utils", "transformers.tokenization_utils_base",
    "streaming.text", "streaming.vision", "streaming.multimodal",
):
    sys.modules[_name] = unittest.mock.MagicMock()
"""

KNOWN = {
    "torch": Peer(["torch==2.13.0"]),
    "trainers": Peer(["lightning==2.6.6 torchdata==0.11.0"], on_top_of="torch"),
    "datasets": Peer(["datasets==5.2.0"]),
    "igl": Peer(["libigl==2.6.3"]),
    "meshes": Peer(["open3d-cpu==0.20.0 scikit-image==0.26.0"], on_top_of="igl"),
    "ray": Peer(["ray[data]==2.61.0"]),
    "streaming": Peer(
        ["Brotli python-snappy zstd catalogue tqdm", "--no-deps mosaicml-streaming==0.13.0"],
        on_top_of="torch",
        preamble=_WITHOUT_MOSAIC_EXTRAS,
    ),
}

_OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
ONLY_LOOPBACK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@functools.cache
def peer_python(name):
    """The interpreter of a peer's environment, which is built if it is missing or out of date."""
    peer, folder = KNOWN[name], PEERS / name
    if peer.on_top_of:
        peer_python(peer.on_top_of)
    below = _packages(PEERS / peer.on_top_of) if peer.on_top_of else sysconfig.get_path("purelib")
    python, marker, recipe = (
        folder / "bin/python",
        folder / "recipe",
        repr((peer.installs, below, sys.version)),
    )
    PEERS.mkdir(exist_ok=True)
    with open(PEERS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker.exists() or marker.read_text() != recipe:
            shutil.rmtree(folder, ignore_errors=True)
            venv.create(folder, symlinks=True)
            Path(_packages(folder), "below.pth").write_text(f"import site; site.addsitedir({below!r})\n")
            for arguments in peer.installs:
                # pip and not uv: only pip reads the configuration that may point to a CPU build of torch.
                _run([python, "-m", "pip", "install", "--quiet", "--no-compile", *arguments.split()], 1200)
            marker.write_text(recipe)
    return python


def peer_environment():
    """The environment variables for a peer's process: offline, and able to import `tests.support`."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return inherited | _OFFLINE | {"PYTHONPATH": str(CHECKOUT)}


def peer_command(name, script, *arguments):
    """The command that runs a script, given as a `Path` or as text. Ray gets a network with only loopback."""
    source = [script] if isinstance(script, Path) else ["-c", KNOWN[name].preamble + textwrap.dedent(script)]
    isolation = ONLY_LOOPBACK if name == "ray" else []
    return list(map(str, [*isolation, peer_python(name), *source, *arguments]))


def run_with(name, script, *arguments, cwd=None, timeout=600):
    """Run a script beside a peer and return its standard output. Its failure fails the test."""
    return _run(peer_command(name, script, *arguments), timeout, cwd=cwd, env=peer_environment())


def _packages(folder):
    return sysconfig.get_path("purelib", "venv", {"base": str(folder)})


def _run(command, timeout, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, (
        f"exit status {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr[-8000:]}"
    )
    return done.stdout
