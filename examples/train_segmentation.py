"""Train a small PointNet to label each point of a cloud.

    shardwright convert shapenetcore_partanno_segmentation_benchmark_v0_normal parts
    python examples/train_segmentation.py parts --held-out val

For other datasets, `--labels` names the member with the classes, such as `segment20` or `pid`.
"""

import argparse
from functools import partial

import numpy as np
import torch
from torch import nn

import shardwright

IGNORED = -1


class PointNet(nn.Module):
    """Each point is labelled from its own features, and from the strongest of the whole cloud."""

    def __init__(self, classes: int, width: int = 64) -> None:
        super().__init__()
        self.each_point = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, classes))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        own = self.each_point(points)
        return self.head(torch.cat([own, own.amax(dim=1, keepdim=True).expand_as(own)], dim=2))


def prepare(sample: dict, random: np.random.Generator, labels: str, count: int) -> dict:
    """The same number of points from each cloud, with their labels, in the unit sphere."""
    points = sample["pcd.npy"] - sample["pcd.npy"].mean(axis=0)
    points /= np.linalg.norm(points, axis=1).max() or 1
    rows = random.choice(len(points), count, replace=len(points) < count)
    return {"points": points[rows], "labels": sample[labels][rows].astype(np.int64)}


@torch.no_grad()
def mean_iou(model: nn.Module, batches: torch.utils.data.DataLoader, classes: int) -> float:
    """Over the classes that occur in the truth or in the prediction."""
    both, either = torch.zeros(classes), torch.zeros(classes)
    for batch in batches:
        counts = (batch["labels"] != IGNORED) & ~batch["__padding__"][:, None]
        truth, guess = batch["labels"][counts], model(batch["points"]).argmax(dim=2)[counts]
        both += torch.bincount(truth[truth == guess], minlength=classes)
        either += torch.bincount(torch.cat([truth, guess[truth != guess]]), minlength=classes)
    return float((both / either).nanmean())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a folder or URL of shards")
    parser.add_argument("--labels", default="segment")
    parser.add_argument("--held-out", default="test", help="the split to measure on")
    parser.add_argument("--points", type=int, default=1024)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    labels = f"{options.labels}.npy"

    def loader_of(split: str, shuffle: bool) -> shardwright.Loader:
        dataset = shardwright.open_dataset(options.data, split, members=["pcd.npy", labels])
        transform = partial(prepare, labels=labels, count=options.points)
        return shardwright.Loader(dataset, 8, shuffle=shuffle, transform=transform)

    splits = [
        shardwright.open_dataset(options.data, s, members=[labels]) for s in ("train", options.held_out)
    ]
    classes = 1 + max(int(sample[labels].max()) for split in splits for sample in split)

    torch.manual_seed(0)
    model, loader = PointNet(classes), loader_of("train", shuffle=True)
    batches = loader.dataloader(num_workers=options.workers, persistent_workers=options.workers > 0)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for epoch in range(options.epochs):
        loader.set_epoch(epoch)
        losses = []
        for batch in batches:
            scores = model(batch["points"]).flatten(0, 1)
            loss = nn.functional.cross_entropy(scores, batch["labels"].flatten(), ignore_index=IGNORED)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch} loss {np.mean(losses):.3f}", flush=True)

    print(f"mean IoU {mean_iou(model, loader_of(options.held_out, shuffle=False).dataloader(), classes):.3f}")


if __name__ == "__main__":
    main()
