"""Train a small PointNet to tell whether a point cloud is in one piece or several.

    shardwright demo
    python examples/train_classifier.py demo
    torchrun --nproc-per-node 2 examples/train_classifier.py demo --checkpoint run.pt

With `--checkpoint`, a run that was stopped goes on from its last saved batch, on any number of processes.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
import torch.distributed as distributed
from torch import nn

import shardwright

GLOBAL_BATCH = 16
POINTS = 256
SAVE_EVERY = 4


class PointNet(nn.Module):
    def __init__(self, width: int = 64, classes: int = 2) -> None:
        super().__init__()
        self.each_point = nn.Sequential(nn.Linear(4, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, classes))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        features = self.each_point(torch.cat([points, points.norm(dim=2, keepdim=True)], dim=2))
        return self.head(torch.cat([features.amax(dim=1), features.mean(dim=1)], dim=1))


def prepare(sample: dict, random: np.random.Generator) -> dict:
    """Some of the points, turned at random. With the loader's generator, a resumed run draws the same."""
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0].astype(np.float32)
    points = random.choice(sample["pcd.npy"], POINTS) @ turn
    return {"points": points, "label": int(sample["json"]["components"] > 1)}


@torch.no_grad()
def accuracy(model: nn.Module, batches: torch.utils.data.DataLoader) -> float:
    counts = torch.zeros(2)
    for batch in batches:
        right = (model(batch["points"]).argmax(dim=1) == batch["label"])[~batch["__padding__"]]
        counts += torch.tensor([right.sum(), len(right)])
    if distributed.is_initialized():
        distributed.all_reduce(counts)
    return float(counts[0] / counts[1])


def save(parts: dict, file: Path) -> None:
    partial = file.with_name(file.name + ".partial")
    torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
    partial.replace(file)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a folder or URL of shards with the splits train and test")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--checkpoint", type=Path)
    options = parser.parse_args()

    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if GLOBAL_BATCH % ranks:
        parser.error(f"the number of processes must divide {GLOBAL_BATCH}")
    if ranks > 1:
        distributed.init_process_group("gloo")

    def loader_of(split: str, shuffle: bool) -> shardwright.Loader:
        dataset = shardwright.open_dataset(options.data, split, members=["pcd.npy", "json"])
        return shardwright.Loader(dataset, GLOBAL_BATCH // ranks, shuffle=shuffle, transform=prepare)

    loader = loader_of("train", shuffle=True)
    batches = loader.dataloader(num_workers=options.workers, persistent_workers=options.workers > 0)

    torch.manual_seed(0)
    model = PointNet()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if options.checkpoint and options.checkpoint.exists():
        for name, state in torch.load(options.checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)
    trained = nn.parallel.DistributedDataParallel(model) if ranks > 1 else model

    for epoch in range(loader.epoch, options.epochs):
        loader.set_epoch(epoch)
        for step, batch in enumerate(batches, 1):
            loss = nn.functional.cross_entropy(trained(batch["points"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if options.checkpoint and rank == 0 and step % SAVE_EVERY == 0:
                save(parts, options.checkpoint)
        if rank == 0:
            print(f"epoch {epoch} done", flush=True)

    score = accuracy(model, loader_of("test", shuffle=False).dataloader())
    if rank == 0:
        print(f"test accuracy {score:.3f}")
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
