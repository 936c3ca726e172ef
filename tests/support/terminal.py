"""A real terminal, for the slow tests."""

import re
import subprocess
import time


class Tmux:
    """A server of its own, whose socket lies in `folder`."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "socket", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def start(self, command):
        self("new-session", "-d", "-x", "80", "-y", "24", f"{command}; echo status $?; sleep 600")

    def wait_for(self, pattern):
        """The screen with its colours, once its text matches."""
        deadline = time.monotonic() + 60
        while not re.search(pattern, screen := self("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)
        return self("capture-pane", "-p", "-e")

    def close(self):
        self("kill-server")
