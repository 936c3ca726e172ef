"""How the libraries that could replace our store and job code behave when something goes wrong.

The stores talk to moto's S3 server on loopback. Slurm's commands are scripts that only record their calls.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import obstore
from obstore.store import S3Store
from s3fs import S3FileSystem

from benchmarks.harness import scratch
from shardwright.storage import locate
from tests.support.loopback import refusal
from tests.support.s3 import Bucket, S3Server, environment

CHUNKS = [bytes(20 << 20)] * 3


class Library(NamedTuple):
    write: Callable[[str, list[bytes]], object]
    read: Callable[[str], object]


def libraries(bucket: Bucket) -> dict[str, Library]:
    files = S3FileSystem(skip_instance_cache=True)
    store = S3Store(bucket.name, endpoint=bucket.server.endpoint, client_options={"allow_http": True})

    def write_ours(key: str, chunks: list[bytes]) -> None:
        with locate(f"{bucket.url}/{key}").create() as sink:
            sink.write(chunks)
            sink.commit()

    def write_s3fs(key: str, chunks: list[bytes]) -> None:
        with files.transaction, files.open(f"{bucket.name}/{key}", "wb", block_size=16 << 20) as file:
            for chunk in chunks:
                file.write(chunk)

    return {
        "shardwright": Library(write_ours, lambda key: locate(f"{bucket.url}/{key}").read_bytes()),
        "s3fs": Library(write_s3fs, lambda key: files.cat_file(f"{bucket.name}/{key}")),
        "obstore": Library(
            lambda key, chunks: obstore.put(store, key, iter(chunks), chunk_size=16 << 20),
            lambda key: obstore.get(store, key).bytes(),
        ),
    }


def keeps_an_asked_pause(bucket: Bucket, library: Library) -> bool:
    bucket.put("a", b"1")
    bucket.server.fail(refusal(503, "SlowDown", Retry_After="5"), method="GET")
    started = time.monotonic()
    library.read("a")
    return time.monotonic() - started >= 5


def survives_a_lost_answer_to_an_uploads_last_request(bucket: Bucket, library: Library) -> bool:
    def lose(environ: Any, start_response: Any, application: Any) -> list[bytes]:
        application(environ, lambda *_: None)
        start_response("503 Busy", [])
        return []

    bucket.server.fail(lose, method="POST", containing="uploadId")
    bucket.server.fail(refusal(404, "NoSuchUpload"), times=100, method="POST", containing="uploadId")
    try:
        library.write("a", CHUNKS)
    except Exception:
        return False
    return True


def leaves_nothing_of_a_failed_upload(bucket: Bucket, library: Library) -> bool:
    bucket.server.fail(refusal(403, "AccessDenied"), times=100, containing="partNumber=2")
    with suppress(Exception):
        library.write("a", CHUNKS)
    return not bucket.keys() and not bucket.unfinished_uploads()


SLURM = {
    "sbatch": '[ "$1" = --parsable ] && echo "7;other" || echo "Submitted batch job 7 on cluster other"',
    "squeue": "",
    "scancel": "",
}
PROGRAMS = {
    "shardwright": """
from shardwright.cluster import ClusterOptions, connect
with connect(ClusterOptions("slurm", jobs=1, dashboard="off")):
    pass
""",
    "dask-jobqueue": """
from dask_jobqueue import SLURMCluster
listening = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with SLURMCluster(n_workers=1, cores=1, memory="1GB", scheduler_options=listening) as cluster:
    cluster.wait_for_workers(1)
""",
}


def slurm_calls(program: str, folder: Path, then: signal.Signals | None) -> tuple[int | None, str]:
    """The exit status and the commands, when every job leaves the queue without starting a worker."""
    (calls := folder / "calls").write_text("")
    for name, text in SLURM.items():
        (folder / name).write_text(f'#!/bin/sh\necho "{name} $*" >>{calls}\n{text}\n')
        (folder / name).chmod(0o755)
    variables = {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS__HOST": "127.0.0.1",
    }
    command = ["env", "--default-signal", sys.executable, "-c", program]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | variables, stderr=subprocess.DEVNULL
    ) as process:
        while not calls.read_text() and process.poll() is None:
            time.sleep(0.1)
        if then:
            time.sleep(2)
            process.send_signal(then)
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        status = process.poll()
        process.kill()
    return status, calls.read_text()


def show(question: str, answers: dict[str, bool]) -> None:
    print(f"{question:<52}", "  ".join(f"{name}: {'yes' if yes else 'NO '}" for name, yes in answers.items()))


def main() -> None:
    with S3Server() as server:
        os.environ |= environment(server.endpoint)
        for trial in (
            keeps_an_asked_pause,
            survives_a_lost_answer_to_an_uploads_last_request,
            leaves_nothing_of_a_failed_upload,
        ):
            answers = {}
            for name in ("shardwright", "s3fs", "obstore"):
                bucket = server.new_bucket()
                answers[name] = trial(bucket, libraries(bucket)[name])
            show(trial.__name__.replace("_", " "), answers)
    with scratch() as folder:
        failing, terminated, interrupted = (
            {name: slurm_calls(program, folder, then) for name, program in PROGRAMS.items()}
            for then in (None, signal.SIGTERM, signal.SIGINT)
        )
    show("gives up within 60 s on jobs that never start", {n: s == 1 for n, (s, _) in failing.items()})
    show("cancels its jobs on SIGTERM", {n: "scancel" in calls for n, (_, calls) in terminated.items()})
    show("fails on Ctrl-C", {n: bool(status) for n, (status, _) in interrupted.items()})
    show(
        "cancels on the jobs' own cluster",
        {n: "scancel --clusters" in c for n, (_, c) in interrupted.items()},
    )


if __name__ == "__main__":
    main()
