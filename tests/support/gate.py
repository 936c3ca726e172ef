"""Preloaded into a worker, this holds each task after its second sample while $GATE/closed exists."""

import os
import time
from pathlib import Path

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
