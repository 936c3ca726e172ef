"""The loader under a real DataLoader and a real process group, and the example that trains with it."""

import json
import os
import signal
import subprocess

import pytest

import shardwright
from shardwright import Loader, open_dataset
from shardwright.sources.demo import make_dataset
from tests.support.peers import CHECKOUT, ONLY_LOOPBACK, peer_command, peer_environment, peer_python, run_with
from tests.support.tars import numbered_shards

pytestmark = pytest.mark.slow

_ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return numbered_shards(tmp_path_factory.mktemp("numbered"), [20, 3, 31, 0, 13])


def test_under_a_dataloader(folder):
    script = """
        import itertools, sys
        import pytest, shardwright, torch
        from torch.utils.data import DataLoader

        def new():
            return shardwright.Loader(shardwright.open_dataset(sys.argv[1]), 8)

        def numbers(batches):
            return [batch["cls"].tolist() for batch in batches]

        alone = new()
        epochs = [numbers(alone) for _ in range(3)]
        persistent = {"num_workers": 2, "persistent_workers": True}

        spawned = persistent | {"multiprocessing_context": "spawn"}
        for options in ({}, {"num_workers": 3}, persistent, spawned):
            counting = new().dataloader(**options)
            assert len(counting) == 9
            assert numbers(counting) == epochs[0]
            assert numbers(itertools.islice(counting, 5)) == epochs[1][:5]
            state = counting.state_dict()
            assert (state["epoch"], state["step"]) == (1, 5)
            counting.load_state_dict(state)
            assert [numbers(counting), numbers(counting)] == [epochs[1][5:], epochs[2]]

        for options in ({"num_workers": 2}, persistent):
            loader = new()
            plain = DataLoader(loader, batch_size=None, **options)
            loader.load_state_dict(state)
            loader.set_epoch(1)
            assert numbers(plain) == epochs[1][5:]
            assert loader.state_dict(batches=2) == state | {"step": 7}
            with pytest.raises(shardwright.UsageError, match="batches=N"):
                loader.state_dict()
            with pytest.raises(shardwright.UsageError, match="set_epoch"):
                numbers(plain)
            loader.set_epoch(2)
            assert numbers(plain) == epochs[2]

        batch = next(iter(new().dataloader()))
        assert (batch["rows.npy"].dtype, batch["rows.npy.mask"].dtype) == (torch.float32, torch.bool)
        with pytest.raises(shardwright.UsageError, match="shuffle="):
            new().dataloader(shuffle=True)

        dataset = shardwright.open_dataset(sys.argv[1])
        packed = shardwright.collate_packed
        by_position = DataLoader(dataset, 16, shuffle=True, num_workers=2, collate_fn=packed)
        assert sorted(sum(numbers(by_position), [])) == list(range(67))

        tensors = [{"x": torch.ones(n, 2), "y": torch.tensor(n)} for n in (1, 3)]
        batch = shardwright.collate_padded(tensors)
        assert batch["x"].shape == (2, 3, 2) and batch["y"].tolist() == [1, 3]

        from shardwright.codecs.members import decode_member, encode_member
        saved = encode_member("pt", torch.arange(3))
        assert decode_member("pt", saved, allow_pickle=True).tolist() == [0, 1, 2]
    """
    run_with("torch", script, folder)


def test_a_workers_error_names_the_sample(tmp_path):
    folder = numbered_shards(tmp_path, [4])
    shard = folder / "part-0.tar"
    shard.write_bytes(shard.read_bytes().replace(b'{"kind": 2}', b'{"kind"; 2}'))
    script = """
        import sys, shardwright
        try:
            list(shardwright.Loader(shardwright.open_dataset(sys.argv[1]), 1).dataloader(num_workers=1))
        except shardwright.DataError as error:
            print(error)
    """
    assert f"2: {shard}: json: not valid JSON" in run_with("torch", script, folder)


RANK = """
    import json, os, pathlib, signal, sys
    import shardwright, torch.distributed as group

    data, folder, rank, ranks, workers, last = *sys.argv[1:3], *map(int, sys.argv[3:])
    folder = pathlib.Path(folder)
    group.init_process_group("gloo", f"file://{folder}/group-{ranks}-{workers}", rank=rank, world_size=ranks)
    loader = shardwright.Loader(shardwright.open_dataset(data), 8 // ranks, seed=3)
    if (folder / "state").exists():
        loader.load_state_dict(json.loads((folder / "state").read_text()))
    batches, parts, taken = loader.dataloader(num_workers=workers), [None] * ranks, 0
    for epoch in range(loader.epoch, 3):
        loader.set_epoch(epoch)
        for batch in batches:
            group.all_gather_object(parts, batch["__key__"])
            if rank == 0:
                with open(folder / "log", "a") as log:
                    print(json.dumps(sum(parts, [])), file=log)
                (folder / "state").write_text(json.dumps(loader.state_dict()))
            group.barrier()
            if (taken := taken + 1) == last:
                os.killpg(0, signal.SIGKILL)
    group.destroy_process_group()
"""


def test_a_killed_distributed_run_resumes_with_the_same_batches(folder, tmp_path):
    def launch(out, ranks, workers, last=0):
        out.mkdir(exist_ok=True)
        # Each rank leads a process group of its own, so that its kill takes its workers and nothing else.
        processes = [
            subprocess.Popen(
                peer_command("torch", RANK, folder, out, rank, ranks, workers, last),
                env=peer_environment() | _ON_LOOPBACK,
                start_new_session=True,
            )
            for rank in range(ranks)
        ]
        try:
            statuses = {process.wait(300) for process in processes}
        finally:
            for process in processes:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        assert -signal.SIGKILL in statuses if last else statuses == {0}
        return list(map(json.loads, (out / "log").read_text().splitlines()))

    unbroken = launch(tmp_path / "unbroken", 2, 0)
    alone = Loader(open_dataset(folder), 8, seed=3)
    assert unbroken == [batch["__key__"] for _ in range(3) for batch in alone]
    assert launch(tmp_path / "broken", 2, 2, last=13) == unbroken[:13]
    assert launch(tmp_path / "broken", 1, 3, last=3) == unbroken[:16]
    assert launch(tmp_path / "broken", 2, 1) == unbroken


def test_the_example_learns_and_resumes_on_two_processes(client, tmp_path):
    # The demo's shapes, with coarser meshes, and enough of them to tell learning from luck.
    make_dataset(tmp_path / "data", samples=800, vertices=300, points=512)
    shardwright.convert(tmp_path / "data", samples_per_shard=100, cluster=client)
    python, example = peer_python("torch"), CHECKOUT / "examples/train_classifier.py"
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]

    def train(*command):
        done = subprocess.run(
            [*command, "data", "--checkpoint", "run.pt"],
            cwd=tmp_path,
            env=peer_environment() | _ON_LOOPBACK,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    train(python, example, "--epochs", "19")
    *epochs, score = train(*ONLY_LOOPBACK, python, *torchrun, example, "--epochs", "20")
    assert epochs == ["epoch 18 done", "epoch 19 done"]
    several = [
        one["json"]["components"] > 1 for one in open_dataset(tmp_path / "data", "test", members="json")
    ]
    assert float(score.split()[-1]) > sum(several) / len(several) + 0.1
