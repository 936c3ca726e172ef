"""The program of a local worker process. Its orders, TLS key included, come as a line on standard input."""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

import dask.config
from distributed import Security

from shardwright.cluster.servers import LeanWorker, lean_settings
from shardwright.cluster.tuning import keep_freed_memory, spare_the_collector


async def serve(orders: dict[str, Any]) -> None:
    tls = orders["tls"]
    worker = await LeanWorker(
        orders["scheduler"],
        name=orders["name"],
        nthreads=orders["threads"],
        memory_limit=orders["memory"],
        local_directory=orders["scratch"],
        host="127.0.0.1",
        protocol="tls",
        security=Security(
            require_encryption=True,
            tls_ca_file=tls["ca_file"],
            tls_worker_cert=tls["cert"],
            tls_worker_key=tls["key"],
        ),
    )
    Path(orders["joined"]).touch()
    await worker.finished()


def end_with_parent() -> None:
    """The pipe closes however the parent ends, also by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    threading.Thread(target=end_with_parent, daemon=True).start()
    keep_freed_memory()
    spare_the_collector()
    dask.config.set(lean_settings(profile=orders["profile"]))
    asyncio.run(serve(orders))


if __name__ == "__main__":
    main()
