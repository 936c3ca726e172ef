"""Photograph the dashboard's page in the middle of a real conversion, for docs/hpc.md. Needs Chromium."""

import contextlib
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
LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


class Photographer(Reporter):
    """The page stands still while a reporter keeps the client waiting."""

    address = ""

    def note(self, text: str) -> None:
        if match := re.search(r"http://\S+", text):
            self.address = match[0]

    def progress(self, stage: str, done: Amount, total: Amount) -> None:
        if self.address and done.fraction_of(total) > 0.7:
            photograph(self.address)
            self.address = ""


def photograph(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LOOPBACK_ONLY)
        page = browser.new_page(viewport={"width": 1000, "height": 300}, device_scale_factor=1.5)
        page.goto(url)
        page.get_by_text("Time left").wait_for()
        page.screenshot(path=PICTURE, full_page=True)
        browser.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_dataset(source := Path("shapes"), samples=300, vertices=4000, points=2048)
        # So that there is something to find.
        labels = pd.read_csv(source / "metadata.csv")
        labels.loc[::100, "genus"] += 1
        labels.to_csv(source / "metadata.csv", index=False)
        for file in sorted(source.rglob("*.npz"))[5::100]:
            file.write_bytes(file.read_bytes()[:1000])
        shardwright.convert(
            source,
            "shards",
            points=1024,
            steps=["sdf(near=20000, uniform=5000)"],
            samples_per_shard=50,
            on_error="skip",
            reporter=Photographer(),
        )


if __name__ == "__main__":
    main()
