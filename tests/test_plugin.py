"""The example plugin, installed by pip's rules and found through its entry points."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import shardwright

PLUGIN = Path(__file__).parents[1] / "examples/plugin"


@pytest.mark.slow
def test_its_source_step_and_check_run(tmp_path):
    site, sky, out = tmp_path / "site", tmp_path / "sky", tmp_path / "out"
    install = ["uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", site]
    subprocess.run([sys.executable, "-m", *install, PLUGIN], check=True)
    sky.mkdir()
    (sky / "lyra.stars").write_text("[[0, 1, 0], [0, 3, 0], [4, 5, 0]]")
    (sky / "smudge.stars").write_text("[[0, 1]]")

    def run(*arguments):
        path = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, "-m", "shardwright", *arguments, "--json"]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, check=True)
        return sorted(finding["code"] for finding in json.loads(done.stdout)["findings"])

    steps = ["--step", "height(axis=1)", "--step", "normalize(to='cube')"]
    assert run("convert", sky, out, *steps, "--on-error", "skip") == ["bad-stars", "few-points"]
    assert run("validate", out) == ["few-points"]
    [sample] = shardwright.open_dataset(out)
    assert (sample["height.npy"].tolist(), sample["json"]["stars"]) == ([0, 1, 2], 3)
