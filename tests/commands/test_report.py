import base64
import io
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from bs4 import BeautifulSoup
from PIL import Image

import shardwright
from shardwright.commands.stats import survey
from shardwright.reading.shard_jobs import ShardJobs
from tests.support import run
from tests.support.peers import run_with
from tests.support.shapes import box, cloud, disguised, inverted, lump, write_objs, write_shapes
from tests.support.shards import write_tar

HOSTILE = "<img src=x onerror=alert(1)>|{{7*7}}"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("report")
    train = {f"a{n}": lump(n, 1) for n in range(3)} | {HOSTILE: inverted(box()), "dots": cloud(lump(5), 600)}
    shapes = write_shapes(folder / "shapes", train=train, **{"held-out": {"copy": disguised(lump(0, 1))}})
    labels = pd.DataFrame(
        {"id": [*train, "copy"], "kind": [HOSTILE] * 2 + ["plain"] * 4, "mass": np.arange(6.5, 12)}
    )
    shardwright.reshard(shapes, folder / "out", labels=labels, cluster=client)
    return folder / "out"


@pytest.fixture(scope="module")
def made(dataset):
    return shardwright.report(dataset)


def section(page, name):
    heading = BeautifulSoup(page, "html.parser").find(id=name)
    return BeautifulSoup("".join(map(str, heading.next_siblings)).partition("<h2")[0], "html.parser")


def pixels(image):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(image["src"].partition(",")[2]))), int)


def test_the_page_shows_classes_defects_and_leaks(made, dataset):
    assert made.headline.endswith("1 leak")
    assert "held-out lacks 1 class" in section(made.html, "classes").text
    assert "label.mass" in section(made.html, "distributions").text
    defect = section(made.html, "outliers").div
    assert (defect.h3.text, defect.b.text) == ("1 inside out", HOSTILE)
    red, _, blue, _ = pixels(defect.img)[96, 96]
    assert red > blue
    pair = section(made.html, "duplicates")
    assert {name.text for name in pair("b")} == {"a0", "copy"}
    one, other = (pixels(image)[..., 3] for image in pair("img"))
    assert abs(one - other).mean() < 1 < one.mean()
    assert str(dataset.parent) not in made.html + made.card


def test_users_text_stays_text(made, dataset):
    for page in made.html, shardwright.open_dataset(dataset)._repr_html_():
        soup = BeautifulSoup(page, "html.parser")
        assert HOSTILE in soup.text
        assert len(soup("img")) >= 5
        assert all(image["src"].startswith("data:image/") for image in soup("img"))
    assert r"\<img src=x onerror=alert(1)\>\|" in made.card
    assert BeautifulSoup(made._repr_html_(), "html.parser").iframe["srcdoc"] == made.html


def test_an_edited_card_is_not_replaced(dataset, tmp_path):
    card = tmp_path / "README.md"
    assert [run("report", dataset, "--quick", "--card", card).exit_code for _ in range(2)] == [0, 0]
    files = yaml.safe_load(card.read_text().split("---\n")[1])["configs"][0]["data_files"]
    assert {one["split"]: one["path"] for one in files} == {
        "train": ["train/*.tar"],
        "held_out": ["held-out/*.tar"],
    }
    card.write_text(edited := card.read_text().replace("# out", "# Ours"))
    assert (run("report", dataset, "--card", card).exit_code, card.read_text()) == (2, edited)


def test_a_dataset_without_shapes(tmp_path):
    write_tar(tmp_path / "in/a.tar", {f"s{n}": {"txt": b"words", "json": {"n": 1e300 * n}} for n in range(3)})
    assert "not possible" in section(shardwright.report(tmp_path / "in").html, "duplicates").text


def test_reprs_say_what_is_held(clean_converted, out):
    dataset = shardwright.open_dataset(clean_converted)
    assert re.fullmatch(
        r"<Dataset of 15 samples in 4 shards .*\(train 12, test 3; .* with vert.*json>", repr(dataset)
    )
    assert repr(shardwright.Loader(dataset, 4)).startswith("<Loader of 4 batches of 4 an epoch")
    assert "5 samples (train 4, test 1)" in repr(
        shardwright.subset(clean_converted, out, take=5, dry_run=True)
    )
    assert "passed with 0 errors" in repr(shardwright.validate(clean_converted, quick=True))


def test_labels_may_be_a_list_of_dicts(dataset, out, client):
    shardwright.reshard(dataset, out, labels=[{"id": "a1", "mass": np.float32(0.5)}], cluster=client)
    assert shardwright.open_dataset(out)["a1"]["json"] == {"id": "a1", "kind": HOSTILE, "mass": 0.5}
    with pytest.raises(shardwright.UsageError, match="list of dicts"):
        shardwright.reshard(dataset, out, labels=["a", "b"])


@pytest.mark.slow
def test_the_page_opens_offline_in_chromium(made, tmp_path):
    from playwright.sync_api import sync_playwright

    (file := tmp_path / "report.html").write_text(made.html)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"],
        )
        page, events = browser.new_page(offline=True, viewport={"width": 400, "height": 800}), []
        for kind in "request", "console", "dialog", "pageerror":
            page.on(kind, lambda event: events.append(getattr(event, "url", event)))
        page.goto(file.as_uri())
        assert events == [file.as_uri()]
        assert set(page.evaluate("[...document.images].map(image => image.naturalWidth)")) == {192}
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        assert page.get_by_role("cell", name=HOSTILE).is_visible()


def test_the_card_tells_the_split_ratio_of_a_conversion(tmp_path, out, client):
    write_objs(tmp_path / "in", {"a": box(), "b": lump(0, 1)})
    shardwright.convert(tmp_path / "in", out, split_ratio="x=0.25,y=0.75", points=8, cluster=client)
    settings = shardwright.report(out, quick=True, cluster=client).card.partition("## Settings")[2]
    assert re.search(r'"split_ratio":.*0\.25.*0\.75', settings, re.DOTALL)


@pytest.mark.slow
def test_hugging_face_finds_the_splits_by_the_card(converted, tmp_path):
    shardwright.split(converted, tmp_path / "new", ratio="train=0.6,held-out=0.4")
    shardwright.report(tmp_path / "new", card=tmp_path / "new/README.md", quick=True)
    script = "import sys, datasets; print(datasets.load_dataset(sys.argv[1], cache_dir=sys.argv[2]).num_rows)"
    assert (
        run_with("datasets", script, tmp_path / "new", tmp_path / "hf").strip()
        == "{'train': 9, 'held_out': 6}"
    )
    assert shardwright.validate(tmp_path / "new", strict=True).ok


@pytest.mark.slow
def test_the_page_stays_small_for_a_million_samples(clean_converted, monkeypatch):
    found, table, _ = survey(clean_converted, ShardJobs())
    table = table.take(np.arange(1_000_000) % len(table))
    classes = pa.array([f"{number}" + "<" * 40 for number in range(100_000)]).take(
        np.arange(len(table)) // 10
    )
    table = table.append_column("label.kind", classes).append_column("score", [np.arange(len(table)) ** 3.0])
    monkeypatch.setattr("shardwright.commands.report.report.survey", lambda *_: (found, table, []))
    made = shardwright.report(clean_converted, quick=True)
    assert "100,000 classes" in made.html
    assert len(made.html.encode()) + len(made.card.encode()) < 1_000_000
