"""The installed command, in a real terminal."""

import re
import shlex
import sys

import pytest

from tests.support import run


def test_a_pipe_and_a_wrong_path_are_refused(rings):
    for path, words in [(rings, "needs a terminal"), ("nowhere", "does not exist")]:
        result = run("browse", path)
        assert (result.exit_code, words in result.output) == (2, True)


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
    environment = f"env COLUMNS=80 LINES=24 TERM=xterm-256color {variable}"
    tmux.start(f"{environment} {shlex.quote(sys.executable)} -m shardwright browse {rings}")
    tmux.wait_for("≠ 4")
    tmux("send-keys", "/genus != label.genus", "Enter", "Enter", "w")
    screen = tmux.wait_for(rf"(?s)^ ring-05.*{shape}")
    assert set(re.findall(r"[\[;][34]8;([25]);", screen)) == colours
    tmux.wait_for("Saved")
    assert (tmp_path / "ring-05.ply").read_bytes().startswith(b"ply\n")
    tmux("send-keys", "Escape")
    tmux.wait_for("1 of 20 match")
    tmux("send-keys", "-l", "\x1b[<0;15;1M\x1b[<0;15;1m")  # A click on the second tab.
    tmux.wait_for("Members")
    tmux("resize-window", "-x", "130", "-y", "40")
    tmux.wait_for("◎ shardwright")
    tmux("send-keys", "V", "q")
    assert "status 0" in tmux.wait_for(r"status \d")
