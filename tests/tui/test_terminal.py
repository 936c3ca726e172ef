"""The installed command, in a real terminal."""

import re
import shlex
import subprocess
import sys
import time

import pytest

from tests.support import run


def test_a_pipe_and_a_wrong_path_are_refused(rings):
    for path, words in [(rings, "needs a terminal"), ("nowhere", "does not exist")]:
        result = run("browse", path)
        assert (result.exit_code, words in result.output) == (2, True)


@pytest.fixture
def tmux(tmp_path):
    def tmux(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "socket", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    yield tmux
    tmux("kill-server")


def wait_for(tmux, pattern):
    """The screen with its colours, once its text matches."""
    deadline = time.monotonic() + 120
    while not re.search(pattern, screen := tmux("capture-pane", "-p")):
        assert time.monotonic() < deadline, screen
        time.sleep(0.1)
    return tmux("capture-pane", "-p", "-e")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "shape", "colours"),
    [
        ("COLORTERM=truecolor", "▀{8}", {"2"}),
        ("COLORTERM=", "▀{8}", {"5"}),
        ("NO_COLOR=1", "[░▒▓█]{8}", set()),
    ],
)
def test_a_visit_in_tmux(rings, tmux, tmp_path, variable, shape, colours):
    browse = f"env TERM=xterm-256color {variable} {shlex.quote(sys.executable)} -m shardwright browse {rings}"
    tmux("new-session", "-d", "-x", "80", "-y", "24", f"{browse}; echo status $?; sleep 600")
    wait_for(tmux, "≠ 4")
    tmux("send-keys", "/genus != label.genus", "Enter", "Enter", "w")
    screen = wait_for(tmux, rf"(?s)^ ring-05.*{shape}")
    assert set(re.findall(r"[\[;][34]8;([25]);", screen)) == colours
    wait_for(tmux, "Saved")
    assert (tmp_path / "ring-05.ply").read_bytes().startswith(b"ply\n")
    tmux("send-keys", "Escape")
    wait_for(tmux, "1 of 20 match")
    tmux("send-keys", "-l", "\x1b[<0;15;1M\x1b[<0;15;1m")  # A click on the second tab.
    wait_for(tmux, "Statistics and labels")
    tmux("resize-window", "-x", "130", "-y", "40")
    wait_for(tmux, "◎ shardwright")
    tmux("send-keys", "V", "q")
    assert wait_for(tmux, "status").split() == ["status", "0"]
