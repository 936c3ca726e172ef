"""An I/O error anywhere costs no sample: the run is refused or is right, and a rerun is right."""

import errno
import os
import random
import shutil
import sys

import pyarrow.parquet as pq
import pytest

import shardwright
from shardwright.sources.demo import make_dataset
from shardwright.stores.fields.rechunk.rechunk import rechunk_fields
from shardwright.stores.objects.building.build import build_objects
from tests.support import meshes
from tests.support.faults import WRITES, Faults
from tests.support.fields import recorded_store, write_store
from tests.support.objects import write_kitti
from tests.support.sources import all_files

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")]

EVERY_KIND = bool(os.environ.get("EVERY_FAULT"))
"""`make soak` tries each kind of error and both modes at each site. Otherwise the seed picks one of each."""

TWO = {"samples_per_shard": 2}
COMMANDS = {
    "convert": lambda at, **more: shardwright.convert(at / "source", at / "out", zarr=True, **TWO, **more),
    "convert again": lambda at, **more: shardwright.convert(at / "source", at / "out", seed=1, **TWO, **more),
    "convert meshes": lambda at, **more: shardwright.convert(
        at / "meshes", at / "out", steps=["resample(points=8)"], shard_size="12kB", **more
    ),
    "subset": lambda at, **more: shardwright.subset(at / "a", at / "out", take=3, **more),
    "reshard": lambda at, **more: shardwright.reshard(at / "a", at / "out", format="mds", **more),
    "merge": lambda at, **more: shardwright.merge([at / "a", at / "b"], at / "out", number_keys=True, **more),
    "extract": lambda at, **more: shardwright.extract(at / "a", at / "out", **more),
    "write_dataset": lambda at, **more: shardwright.write_dataset(
        [{"cls": number} for number in range(3)], at / "out", **TWO, **more
    ),
    "objects build": lambda at, on_error, **more: build_objects(at / "kitti", at / "out", **more),
    "fields rechunk": lambda at, on_error, **more: rechunk_fields(at / "fields", at / "out", **more),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory, client):
    root = tmp_path_factory.mktemp("faults")
    make_dataset(root / "source", samples=5, vertices=100, points=8)
    shardwright.convert(root / "source", root / "a", cluster=client, **TWO)
    shutil.copytree(root / "a", root / "b", ignore=shutil.ignore_patterns(".shardwright"))
    for name in ("x/a.obj", "x/b.obj", "y/c.obj"):
        (root / "meshes" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "meshes" / name).write_bytes(meshes.obj())
    write_kitti(root / "kitti", frames=2)
    write_store(root / "fields", *recorded_store("regional"))
    return root


def contents(out):
    """All but the records, which hold stamps, and with the table, which holds the labels."""
    kept = (path for path in all_files(out) if ".shardwright/" not in path or path.endswith("/0"))
    table = out / ".shardwright/samples.parquet"
    return {path: (out / path).read_bytes() for path in kept}, table.exists() and pq.read_table(
        table
    ).to_pylist()


def errors_for(site):
    call, *lines = site
    # A manifest or a Zarr chunk may rightly be absent.
    optional = ("shardwright.shards.manifest:", "shardwright.stores.")
    must_be_there = call == "open" and not any(line.startswith(optional) for line in lines)
    more = [errno.ENOSPC] if call in WRITES else [errno.ENOENT] if must_be_there else []
    return [errno.EIO, errno.EACCES, *more]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_read_and_write_may_fail(root, client, name):
    out, chance = root / "out", random.Random(name)

    def run(faults, on_error):
        shutil.rmtree(out, ignore_errors=True)
        if name == "convert again":
            shutil.copytree(root / "a", out)
        with faults.watching():
            COMMANDS[name](root, on_error=on_error, cluster=client)

    run(Faults(root), "fail")  # It fills the cache of indexes.
    run(sound := Faults(root), "fail")
    right, failed, wrong = contents(out), 0, []
    for site, count in sorted(sound.calls.items()):
        trials = [(error, mode) for error in errors_for(site) for mode in ("fail", "skip")]
        for error, mode in trials if EVERY_KIND else [chance.choice(trials)]:
            faults = Faults(root, site, chance.randrange(count), error)
            try:
                run(faults, mode)
                problem = None if contents(out) == right else "it ended well, with other bytes"
            except (shardwright.ShardwrightError, OSError):
                problem = None
            failed += faults.has_failed
            # A real rerun is another process, which takes over from a dead one.
            for lease in list(out.glob("**/lease")):
                shutil.rmtree(lease)
            try:
                COMMANDS[name](root, on_error=mode, cluster=client)
                problem = problem or (None if contents(out) == right else "the rerun gave other bytes")
            except shardwright.ShardwrightError as refusal:
                problem = f"the rerun was refused: {refusal}"
            wrong += [(problem, errno.errorcode[error], mode, site)] if problem else []
    assert not wrong, "\n".join(map(str, wrong))
    assert failed > len(sound.calls) * 0.9
