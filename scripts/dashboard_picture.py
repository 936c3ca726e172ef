"""Photograph the dashboard's page in the middle of a real conversion, for docs/hpc.md. Needs Chromium."""

import re
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

import shardwright
from shardwright.model.progress import Amount, Reporter
from shardwright.sources.demo import make_dataset

PICTURE = Path(__file__).parents[1] / "docs/images/dashboard.png"


class Photographer(Reporter):
    """The page stands still while a reporter keeps the client waiting."""

    address = ""

    def note(self, text: str) -> None:
        if match := re.search(r"http://[\d.:]+", text):
            self.address = match[0]

    def progress(self, stage: str, done: Amount, total: Amount) -> None:
        if self.address and done.fraction_of(total) > 0.75:
            photograph(f"{self.address}/shardwright")
            self.address = ""


def photograph(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 300}, device_scale_factor=1.5)
        page.goto(url)
        page.get_by_text("Time left").wait_for()
        page.screenshot(path=PICTURE, full_page=True)
        browser.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder)
        make_dataset(source, samples=1500, vertices=20_000, points=2048)
        labels = pd.read_csv(source / "metadata.csv")
        labels.loc[::300, "genus"] += 1  # So that there is something to find.
        labels.to_csv(source / "metadata.csv", index=False)
        shardwright.convert(source, samples_per_shard=50, reporter=Photographer())


if __name__ == "__main__":
    main()
