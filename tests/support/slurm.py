"""A real Slurm, which slurm.sh starts in network namespaces of its own."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support import gate
from tests.support.tasks import until


@contextmanager
def slurm_daemons(folder, nodes):
    script = ["bash", Path(__file__).with_suffix(".sh"), folder, nodes]
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as daemons:
        assert daemons.stdout.readline() == "ready\n", "Slurm needs root and .ci/system-packages"
        yield folder


class Slurm:
    def __init__(self, folder, home):
        self._enter = ["nsenter", "--net", "--target", (folder / "pid").read_text().strip()]
        self.home, self._started = home, []
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))} | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "DASK_CONFIG": str(home / "dask"),
            "DASK_JOBQUEUE__SLURM__INTERFACE": "lo",
            "DASK_JOBQUEUE__SLURM__CORES": "1",
            "GATE": str(home),
        }

    def start(self, *command):
        with (self.home / "log").open("w") as log:
            process = subprocess.Popen(
                [*self._enter, *map(str, command)],
                cwd=self.home,
                env=self.environment,
                stdout=log,
                stderr=log,
            )
        self._started.append(process)
        return process

    def run(self, *command, status=0):
        assert self.start(*command).wait(180) == status, self.log()
        return self.log()

    def log(self):
        return (self.home / "log").read_text()

    def ask(self, *command):
        return subprocess.check_output([*self._enter, *command], env=self.environment, text=True).split()

    def jobs(self):
        return self.ask("squeue", "--noheader", "--format", "%i")

    def close_gate(self):
        (self.home / "closed").touch()
        self.environment["DASK_JOBQUEUE__SLURM__WORKER_EXTRA_ARGS"] = repr(["--preload", gate.__file__])

    def held_jobs(self):
        return sorted(file.name.removeprefix("holds-") for file in self.home.glob("holds-*"))

    def stop(self):
        for process in self._started:
            process.kill()
            process.wait()
        self.ask("scancel", "--me")
        until(lambda: not self.jobs())
