"""The installed command, in a real terminal."""

import base64
import fcntl
import io
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
from PIL import Image
from scipy import ndimage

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


@pytest.mark.slow
def test_a_dropped_connection_ends_the_process(rings, tmux):
    tmux.start(f"{shlex.quote(sys.executable)} -m shardwright browse {rings}")
    tmux.wait_for("20 samples")
    (browser,) = psutil.Process(int(tmux("display-message", "-p", "#{pane_pid}"))).children()
    tmux("respawn-pane", "-k", "sleep 600")
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while browser.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                browser.kill()
                pytest.fail("it outlived its terminal")
            time.sleep(0.1)


def visit(path, answers, end):
    """What the browser writes, up to `end`, to a terminal that gives these answers to its questions."""
    screen, side = pty.openpty()
    fcntl.ioctl(side, termios.TIOCSWINSZ, struct.pack("4H", 30, 130, 1040, 480))
    environment = {name: value for name, value in os.environ.items() if name not in ("TMUX", "COLORTERM")}
    command = [sys.executable, "-m", "shardwright", "browse", path]
    answers, output = {**answers, b"\x1b[5n": b"\x1b[0n"}, b""
    with subprocess.Popen(
        command, stdin=side, stdout=side, stderr=side, env=environment | {"TERM": "xterm-256color"}
    ) as process:
        try:
            while not re.search(end, output, re.DOTALL):
                assert select.select([screen], [], [], 60)[0], output[-2000:]
                output += (data := os.read(screen, 1 << 20))
                os.write(screen, b"".join(answers[question] for question in answers if question in data))
        finally:
            process.kill()
            os.close(screen)
            os.close(side)
    return output


@pytest.mark.slow
def test_a_light_kitty_gets_the_ring_in_pixels_on_white(rings):
    answers = {
        b"\x1b]11;?": b"\x1b]11;rgb:ffff/ffff/ffff\x1b\\",
        b"a=q": b"\x1b_Gi=1;OK\x1b\\",
        b"\x1b[c": b"\x1b[?62;c",
    }
    output = visit(rings, answers, "\U0010eeee".encode())
    number = int(re.findall(rb"\x1b_G[^;]*\bi=(\d+)[^;]*U=1", output)[-1])
    parts = re.findall(rb"\x1b_Gi=%d,[^;\x1b]*;([\w+/=]+)" % number, output)
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(b"".join(parts)))).convert("RGB"))
    is_white = (picture == 255).all(axis=2)
    assert min(picture.shape[:2]) > 200
    assert (is_white[0, 0], ndimage.label(is_white)[1]) == (True, 2)
    # The placeholders name their picture by their colour.
    assert b"38;2;%d;%d;%d" % tuple(number.to_bytes(4)[1:]) in output


@pytest.mark.slow
def test_a_sixel_terminal_gets_pixels_whose_colours_are_selected_before_use(rings):
    output = visit(rings, {b"\x1b[c": b"\x1b[?62;4;22c"}, rb"\x1bP[\d;]*q.*\x1b\\")
    assert len(re.findall(rb"#\d+;2;\d+;\d+;\d+", output)) > 10
    assert not re.search(rb"#\d+;2;\d+;\d+;\d+[!?-~]", output)
    assert "▀".encode() not in output
