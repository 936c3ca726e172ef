"""Holds each task after its second sample while $GATE/closed exists.

Preload it into a worker, or run it in place of the `shardwright` command.
"""

import os
import time
from pathlib import Path
from types import SimpleNamespace

from shardwright.cluster.attempt import current_attempt
from shardwright.cluster.task import TaskMeter


def dask_setup(worker):
    gate, advance = Path(os.environ["GATE"]), TaskMeter.advance

    def held(meter, **counts):
        advance(meter, **counts)
        while current_attempt().samples >= 2 and (gate / "closed").exists():
            (gate / f"holds-{os.environ.get('SLURM_JOB_ID', worker.name)}").touch()
            time.sleep(0.05)
            advance(meter)

    TaskMeter.advance = held


if __name__ == "__main__":
    from shardwright.cli.main import main

    dask_setup(SimpleNamespace(name="local"))
    main()
