"""The loader under Lightning and under torchdata's StatefulDataLoader."""

import textwrap

import pytest

from tests.support.peers import run_with
from tests.support.tars import numbered_shards

pytestmark = pytest.mark.slow

PREAMBLE = """
import copy, itertools, sys
import shardwright, torch

def new():
    return shardwright.Loader(shardwright.open_dataset(sys.argv[1]), 8)

def numbers(batches):
    return [batch["cls"].tolist() for batch in batches]

alone = new()
epochs = [numbers(alone) for _ in range(3)]
assert len(epochs[0]) == 5 and epochs[0] != epochs[1]
"""


def run(script, tmp_path):
    folder = numbered_shards(tmp_path / "shards", [20, 3, 13])
    run_with("trainers", PREAMBLE + textwrap.dedent(script), folder, cwd=tmp_path)


def test_lightning_gets_each_epoch_and_resumes(tmp_path):
    script = """
        import lightning
        from lightning.pytorch.callbacks import ModelCheckpoint

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

            def training_step(self, batch):
                self.seen += numbers([batch])
                return self.weight.sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        def fit(batches, resume=None, saves=(), **options):
            model = Model()
            lightning.Trainer(
                max_epochs=3, accelerator="cpu", logger=False, callbacks=list(saves),
                enable_checkpointing=bool(saves), enable_progress_bar=False, **options,
            ).fit(model, batches, ckpt_path=resume)
            return model.seen

        everything = sum(epochs, [])
        assert fit(new()) == everything
        for workers in (0, 2):
            saves = [
                ModelCheckpoint(f"steps{workers}", "{step}", save_top_k=-1, every_n_train_steps=1),
                ModelCheckpoint(f"epochs{workers}", "{step}", save_top_k=-1),
            ]
            assert fit(new().dataloader(num_workers=workers), saves=saves) == everything
            for kind, step in (("steps", 7), ("steps", 10), ("epochs", 5)):
                seen = fit(new().dataloader(num_workers=workers), f"{kind}{workers}/step={step}.ckpt")
                assert seen == everything[step:], (workers, kind, step)
            short = fit(new().dataloader(num_workers=workers), limit_train_batches=2)
            assert short == [batch for epoch in epochs for batch in epoch[:2]]
    """
    run(script, tmp_path)


def test_a_stateful_dataloader_resumes_its_workers(tmp_path):
    script = """
        from torchdata.stateful_dataloader import StatefulDataLoader

        def stateful(epoch, state=None):
            loader = new()
            batches = StatefulDataLoader(loader, batch_size=None, **options)
            batches.load_state_dict(state or {})
            loader.set_epoch(epoch)
            return loader, batches

        for options in ({}, {"num_workers": 2}, {"num_workers": 3, "persistent_workers": True}):
            _, batches = stateful(1)
            seen, states = [], []
            for batch in batches:
                seen += numbers([batch])
                states.append(copy.deepcopy(batches.state_dict()))
            assert seen == epochs[1]
            for taken in (2, 3, 5):
                loader, resumed = stateful(1, states[taken - 1])
                assert numbers(resumed) == epochs[1][taken:], (options, taken)
                loader.set_epoch(2)
                assert numbers(resumed) == epochs[2], (options, taken)
            for at_the_end in (states[-1], batches.state_dict()):
                assert numbers(stateful(2, at_the_end)[1]) == epochs[2], options
    """
    run(script, tmp_path)
