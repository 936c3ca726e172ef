import json
import math
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import shardwright
from shardwright import DataError, stats
from tests.support import SAMPLES, codes, run
from tests.support.shards import tetrahedra, tree_state, write_tar

COLUMNS = [
    "id",
    "key",
    "split",
    "shard",
    "vertices",
    "faces",
    "points",
    "components",
    "genus",
    "boundary_loops",
    "manifold",
    "oriented",
]


def summary(*arguments):
    return json.loads(run("stats", *arguments, "--json").stdout, parse_constant=pytest.fail)


def labelled(path, values):
    return write_tar(path / "a.tar", {f"k{n}": {"json": {"x": value}} for n, value in enumerate(values)})


def test_values_known_by_construction(tmp_path):
    samples = tetrahedra(range(3))
    samples["s2"]["faces.npy"] = samples["s2"]["faces.npy"][:3]
    frame = stats(write_tar(tmp_path / "test/a.tar", samples).parents[1])
    assert list(frame.columns[:15]) == [*COLUMNS, "watertight", "area", "volume"]
    assert frame.loc[0, COLUMNS].tolist() == [
        "s0",
        "s0",
        "test",
        "test/a.tar",
        4,
        4,
        100,
        1,
        0,
        0,
        True,
        True,
    ]
    closed = (3 + math.sqrt(3)) / 2
    assert frame["area"].tolist() == pytest.approx([closed, 4 * closed, 13.5])
    assert frame["volume"].tolist() == pytest.approx([1 / 6, 8 / 6, math.nan], nan_ok=True)
    assert frame[~frame["watertight"]][["id", "boundary_loops"]].to_numpy().tolist() == [["s2", 1]]


def test_a_scan_gives_the_manifests_rows_and_writes_nothing(shards, clean_converted, clean_source, client):
    before = tree_state(shards)
    scanned, recorded = stats(shards, cluster=client), stats(clean_converted)
    assert tree_state(shards) == before
    pd.testing.assert_frame_equal(scanned.set_index("id").sort_index(), recorded.set_index("id").sort_index())
    labels = pd.read_csv(clean_source / "metadata.csv", index_col="id")["genus"].to_dict()
    assert dict(zip(recorded["id"], recorded["genus"], strict=True)) == labels


def test_a_scan_is_kept_until_the_shard_changes(tmp_path, monkeypatch):
    stats(write_tar(tmp_path / "a.tar", tetrahedra(range(2))))
    with monkeypatch.context() as patch:
        patch.setattr("shardwright.reading.index.scan_index", lambda *_, **__: pytest.fail("scanned again"))
        assert len(stats(tmp_path / "a.tar")) == 2
    assert len(stats(write_tar(tmp_path / "a.tar", tetrahedra(range(5))))) == 5


def test_geometry_is_measured_where_the_conversion_left_it_out(
    clean_source, clean_converted, tmp_path, client
):
    shardwright.convert(clean_source, tmp_path, geometry=False, cluster=client)
    assert stats(tmp_path, geometry=False)["genus"].isna().all()
    assert stats(tmp_path)["genus"].equals(stats(clean_converted)["genus"])


def test_a_bad_sample_keeps_its_row_and_a_cut_shard_is_an_error(tmp_path, caplog):
    samples = tetrahedra(range(3))
    samples["s1"]["faces.npy"] = samples["s1"]["faces.npy"] + 1
    path = write_tar(tmp_path / "a.tar", samples)
    frame = stats(path)
    assert (frame["genus"].isna().tolist(), frame["genus"].dtype) == ([False, True, False], "Int64")
    assert "s1" in caplog.text
    result = run("stats", path)
    assert (result.exit_code, "index-out-of-range" in result.stderr) == (0, True)
    path.write_bytes(path.read_bytes()[:6000])
    with pytest.raises(DataError) as error:
        stats(path)
    assert codes(error.value.findings) == ["cut-shard"]


def test_the_summary_agrees_with_pandas(clean_converted):
    frame, document = stats(clean_converted), summary(clean_converted)
    sizes = [path.stat().st_size for path in clean_converted.glob("train/*.tar")]
    assert document["splits"]["train"] == {"samples": 12, "shards": 3, "size": sum(sizes)}
    assert document["members"]["pcd.npy"] == {"count": SAMPLES, "size": SAMPLES * (128 + 64 * 12)}
    for name in ("vertices", "genus", "area", "label.components"):
        column, values = document["columns"][name], frame[name].astype(float)
        for figure in ("min", "median", "mean", "max"):
            assert column[figure] == pytest.approx(values.agg(figure))
        assert column["histogram"]["counts"] == np.histogram(values, column["histogram"]["edges"])[0].tolist()
    assert dict(document["columns"]["genus"]["values"]) == frame["genus"].value_counts().to_dict()


def test_selections(clean_converted):
    frame = stats(clean_converted)
    expected = frame[(frame["genus"] >= 3) & (frame["split"] == "train")]["id"].tolist()
    assert stats(clean_converted, split="train", where="genus >= 3")["id"].tolist() == expected != []
    assert "0 samples" in run("stats", clean_converted, "--where", "genus < 0").stdout
    assert run("stats", clean_converted, "--where", "genius > 1").exit_code == 2


@pytest.mark.parametrize(
    "values",
    [
        [-(2**63), 2**63 - 1, 0],
        [-1.7e308, 1.7e308, 1.7e308],
        [1.0, math.nextafter(1, 2)],
        [5e-324, 0.0],
        [math.nan, math.inf, 1.5],
        [math.nan],
        [None, None],
        [True, None],
        ["\x1b[2J", "形" * 500, "形" * 500, "", [1]],
    ],
)
def test_any_label_can_be_summarised(tmp_path, values):
    result = run("stats", labelled(tmp_path, values))
    assert (result.exit_code, "\x1b" in result.stdout) == (0, False)
    column = summary(tmp_path)["columns"].get("label.x", {})
    if "histogram" in column:
        assert sum(column["histogram"]["counts"]) == column["count"]
        assert column["min"] <= column["median"] <= column["max"]


def test_the_screen_has_a_bar_for_each_class(tmp_path):
    lines = run("stats", labelled(tmp_path, ["cat"] * 3 + ["dog"])).stdout.splitlines()
    assert [line.split() for line in lines[-2:]] == [["cat", "3", "█" * 30], ["dog", "1", "█" * 10]]


def test_output_files_hold_every_row(converted, tmp_path):
    frame = stats(converted)
    for name, read in {"rows.csv": pd.read_csv, "rows.PARQUET": pd.read_parquet}.items():
        assert run("stats", converted, "--output", tmp_path / name).exit_code == 0
        pd.testing.assert_frame_equal(read(tmp_path / name), frame, check_dtype=False)
    (tmp_path / "metadata.csv").write_text("id\n")
    for name in ("rows.xlsx", "metadata.csv", "converted/.shardwright/samples.parquet"):
        assert run("stats", converted, "--output", tmp_path / name).exit_code == 2
    assert (tmp_path / "metadata.csv").read_text() == "id\n"


def test_the_command_needs_no_heavy_library_and_no_unicode_terminal(clean_converted):
    command = [sys.executable, "-X", "importtime", "-m", "shardwright", "stats", clean_converted]
    done = subprocess.run(
        command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (b"####" in done.stdout, b"\\u" in done.stdout) == (True, False)
    assert [name for name in (b"pandas", b"distributed", b"numba") if name in done.stderr] == []


def test_the_summary_has_the_schema_and_the_columns_of_steps(convert, out, clean_shards):
    def height(sample, rng):
        return sample | {"__columns__": {"height": 2.5}}

    convert(steps=[height])
    for path in (clean_shards, out):
        summary = json.loads(run("stats", path, "--json").stdout)
        assert summary["schema"]["faces.npy"]["indexes"] == "vertices.npy"
    assert summary["columns"]["height"]["mean"] == 2.5
    assert "height" in (text := run("stats", out).stdout)
    assert "int32 (n, 3), index" in text


def test_points_are_counted_by_class(tmp_path, client):
    labels = {"train/a": [0, 0, 2], "train/b": [2, -1], "test/c": [0]}
    for name, own in labels.items():
        (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        rows = "".join(f"{row} 0.5 0 {label} 7\n" for row, label in enumerate(own))
        (tmp_path / f"scans/{name}.xyz").write_text("x y z segment instance\n" + rows)
    out = tmp_path / "out"
    names = 'declare(member="segment.npy", rows="pcd.npy", classes=["floor", "wall", "door"])'
    shardwright.convert(tmp_path / "scans", out, attributes="all", steps=[names], cluster=client)
    [(member, classes)] = shardwright.stats(out).attrs["point_classes"].items()
    assert (member, [(one["class"], one["name"], one["splits"]) for one in classes]) == (
        "segment.npy",
        [
            (-1, None, {"train": 1, "test": 0}),
            (0, "floor", {"train": 2, "test": 1}),
            (1, "wall", {"train": 0, "test": 0}),
            (2, "door", {"train": 2, "test": 0}),
        ],
    )
    shown = [line.split()[:4] for line in run("stats", out, "--where", "points > 1").output.splitlines()]
    assert ["2", "door", "2", "40.0%"] in shown
    assert "point_classes" not in json.loads(run("stats", out, "--json", "--no-geometry").stdout)
