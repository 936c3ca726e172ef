"""Fit one small network to the signed distances of many shapes, with a learned code for each shape.

shardwright demo
shardwright convert demo distances --normalize sphere --step 'sdf(near=40000, uniform=10000)'
python examples/fit_sdf.py distances
"""

import argparse
from statistics import fmean

import torch
from torch import nn

import shardwright

BATCH = 8
ROWS = 512
CUT_OFF = 0.1
"""Distances beyond this all count alike, so that the network spends itself on the surface."""


class Shapes(nn.Module):
    def __init__(self, count: int, code_size: int = 16, waves: int = 48, width: int = 96) -> None:
        super().__init__()
        self.codes = nn.Embedding(count, code_size)
        self.register_buffer("frequencies", 4 * torch.randn(3, waves))
        self.layers = nn.Sequential(
            *(nn.Linear(2 * waves + code_size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()),
            nn.Linear(width, 1),
        )

    def forward(self, shapes: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        phases, codes = points @ self.frequencies, self.codes(shapes)[:, None].expand(-1, points.shape[1], -1)
        return CUT_OFF * self.layers(torch.cat([phases.sin(), phases.cos(), codes], dim=2))[..., 0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a folder or URL of shards with sdf.npy")
    parser.add_argument("--epochs", type=int, default=200)
    options = parser.parse_args()

    dataset = shardwright.open_dataset(options.data, "train", members=["sdf.npy"])
    loader = shardwright.Loader(dataset, BATCH, where="sign_trust > 0.9", rows={"sdf.npy": ROWS})
    numbers = {key: number for number, key in enumerate(dataset.keys())}

    torch.manual_seed(0)
    model = Shapes(len(dataset))
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
    for epoch in range(options.epochs):
        loader.set_epoch(epoch)
        errors, right = [], []
        for batch in loader:
            shapes = torch.tensor([numbers[key] for key in batch["__key__"]])
            rows = torch.from_numpy(batch["sdf.npy"]).float()
            guess, truth = model(shapes, rows[..., :3]), rows[..., 3].clamp(-CUT_OFF, CUT_OFF)
            loss = (guess - truth).abs().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            errors.append(loss.item())
            right.append(((guess < 0) == (truth < 0)).float().mean().item())
        schedule.step()
        if epoch % 50 == 0 or epoch == options.epochs - 1:
            print(f"epoch {epoch}: error {fmean(errors):.4f}, signs right {fmean(right):.3f}", flush=True)


if __name__ == "__main__":
    main()
