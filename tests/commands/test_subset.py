import csv
import json
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardwright
from shardwright.commands.reshaping.take import take_rows
from tests.support import codes, digests, run, tar_members
from tests.support.sources import all_files
from tests.support.tars import all_keys, keys, labelled_tar, write_tar


@pytest.fixture(scope="module")
def genus(clean_source):
    with (clean_source / "metadata.csv").open() as file:
        return {row["id"]: int(row["genus"]) for row in csv.DictReader(file)}


@pytest.mark.parametrize("where", ["genus >= 3", "label.genus >= 3"])
@pytest.mark.parametrize("maker", ["convert", "convert --no-geometry", "the baseline"])
def test_where_keeps_bytes_splits_and_order(subset, convert, clean_shards, genus, tmp_path, maker, where):
    path = clean_shards if maker == "the baseline" else convert(geometry=maker == "convert").out
    subset(path, tmp_path / "part", where=where)
    expected = [item for item in tar_members(clean_shards).items() if genus[item[0][1].split(".")[0]] >= 3]
    assert 0 < len(expected) < 4 * len(genus)
    assert list(tar_members(tmp_path / "part").items()) == expected
    assert not shardwright.validate(tmp_path / "part").findings


def test_a_large_input_is_indexed_on_the_cluster(subset, shards, genus, out, monkeypatch):
    monkeypatch.setattr("shardwright.commands.reshaping.inputs._BYTES_SCANNED_HERE", 0)
    stages = []

    class Stages(shardwright.Reporter):
        def progress(self, stage, done, total):
            stages.append(stage)

    subset(shards, out, where="genus < 3", reporter=Stages())
    assert list(dict.fromkeys(stages)) == ["index", "write"]
    assert set(all_keys(out)) == {name for name in genus if genus[name] < 3}


@pytest.mark.parametrize(
    "text",
    [
        "{0}\n{1}\n",
        "\ufeffid\r\n{1}\r\n\r\n{0}\r\n{1}",
        "ID;note\n{0};x\n{1};y\n",
        "obj/7/{0}.npz\n {1}.npy \n",
    ],
)
def test_ids_as_people_list_them(subset, clean_converted, out, tmp_path, text):
    wanted = all_keys(clean_converted)[2:9:6]
    (tmp_path / "ids.txt").write_bytes(text.format(*wanted).encode())
    assert not subset(clean_converted, out, ids=tmp_path / "ids.txt").findings
    assert all_keys(out) == wanted


def test_an_unknown_id_is_an_error_unless_skipping(subset, refused, clean_converted, out):
    first, second = all_keys(clean_converted)[:2]
    [finding] = refused(subset, clean_converted, out, ids=[first, second.upper()])
    assert (finding.code, finding.sample) == ("unknown-id", second.upper())
    assert second in finding.cause
    assert not out.exists()
    assert codes(subset(clean_converted, out, ids=[first, "x"], on_error="skip").warnings) == ["unknown-id"]
    assert all_keys(out) == [first]


def test_take_goes_by_the_seed_and_not_by_the_sharding(subset, reshard, clean_converted, tmp_path):
    reshard(clean_converted, tmp_path / "mixed", seed=5, samples_per_shard=7)

    def taken(path, name, seed):
        subset(path, tmp_path / name, take=5, seed=seed)
        return all_keys(tmp_path / name)

    first = taken(clean_converted, "a", 1)
    assert first == [key for key in all_keys(clean_converted) if key in first]
    assert set(first) == set(taken(tmp_path / "mixed", "b", 1)) != set(taken(clean_converted, "c", 2))
    assert {name: len(held) for name, held in keys(tmp_path / "a").items()} == {
        "test-00000": 1,
        "train-00000": 4,
    }


def test_stratify_keeps_each_values_share(subset, out, tmp_path):
    kinds = ["chair"] * 60 + ["lamp"] * 30 + [None] * 10
    shard = labelled_tar(tmp_path / "a.tar", {f"k{n}": {"kind": kind} for n, kind in enumerate(kinds)})
    subset(shard, out, take=10, stratify="kind")
    assert Counter(kinds[int(key[1:])] for key in all_keys(out)) == {"chair": 6, "lamp": 3, None: 1}


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from("abc")), min_size=1, max_size=60), st.data())
def test_every_share_is_its_exact_share_rounded(rows, data):
    count, (values, splits) = data.draw(st.integers(1, len(rows))), zip(*rows, strict=True)
    table = pa.table({"id": list(map(str, range(len(rows)))), "split": splits, "label.x": values})
    chosen = take_rows(table, count, "label.x", data.draw(st.integers(0, 9))).tolist()
    assert chosen == sorted(set(chosen))
    assert len(chosen) == count
    taken = Counter(values[row] for row in chosen)
    assert all(abs(taken[value] - size * count / len(rows)) < 1 for value, size in Counter(values).items())


def test_a_small_split_is_not_passed_over_in_every_small_stratum():
    rows = range(1000)
    splits = ["test" if row % 10 == 0 else "train" for row in rows]
    table = pa.table({"id": list(map(str, rows)), "split": splits, "label.x": [row // 10 for row in rows]})
    assert Counter(splits[row] for row in take_rows(table, 100, "label.x", 0)) == {"train": 90, "test": 10}


def test_taking_more_than_there_is_warns(subset, clean_converted, out):
    assert codes(subset(clean_converted, out, take=99).warnings) == ["fewer-samples"]
    assert digests(out) == digests(clean_converted)


def test_members_and_the_labels_that_only_the_table_has(subset, clean_converted, genus, out, tmp_path):
    subset(clean_converted, out, members=["pcd"])
    assert tar_members(out) == {k: v for k, v in tar_members(clean_converted).items() if ".pcd" in k[1]}
    subset(out, tmp_path / "again", where="label.genus >= 3")
    table = shardwright.stats(tmp_path / "again")
    assert dict(zip(table["id"], table["label.genus"], strict=True)) == {
        k: v for k, v in genus.items() if v >= 3
    }


def test_a_sample_that_cannot_be_judged_is_not_passed_over_in_silence(subset, refused, out, tmp_path):
    shard = write_tar(tmp_path / "a.tar", {"a.json": b'{"n": 1}', "b.json": b'{"n": 1'})
    assert [one.sample for one in refused(subset, shard, out, where="n == 1")] == ["b"]
    assert [one.sample for one in subset(shard, out, where="n == 1", on_error="skip").warnings] == ["b"]
    assert not subset(shard, out, where="n == 1", ids=["a"]).findings


def test_another_selection_replaces_the_last_only_on_request(subset, refused, clean_converted, out):
    everything = all_keys(clean_converted)
    subset(clean_converted, out, ids=everything[:5])
    assert codes(refused(subset, clean_converted, out, ids=everything[5:])) == ["mass-drop"]
    subset(clean_converted, out, ids=everything[5:], overwrite=True)
    assert all_keys(out) == everything[5:]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--where", "genus > 999"], 1, "none of its 15 samples"),
        (["--where", "genus >"], 2, "genus >"),
        (["--where", "gneus > 1"], 2, "genus"),
        (["--stratify", "genus"], 2, "--take"),
        (["--take", "3", "--stratify", "colour"], 2, "The labels are: genus"),
        (["--ids", "nowhere.txt"], 2, "nowhere.txt"),
        (["--members", "jpg"], 2, "pcd.npy"),
        (["--compression", "zstd"], 2, "--format mds"),
    ],
)
def test_wrong_calls_leave_nothing_behind(clean_converted, out, options, status, words):
    result = run("subset", clean_converted, out, *options)
    assert (result.exit_code, words in result.stderr) == (status, True), result.stderr
    assert not out.exists()


@pytest.mark.parametrize("command", [["subset"], ["reshard"], ["extract"], ["merge", "--output"]])
@pytest.mark.parametrize("where", ["converted", "converted/train", "converted/new", ".", "link/new"])
def test_an_output_that_overlaps_the_input_is_refused(converted, tmp_path, command, where):
    (tmp_path / "link").symlink_to(converted)
    before = all_files(tmp_path)
    result = run(command[0], converted, *command[1:], tmp_path / where)
    assert (result.exit_code, "overlaps" in result.stderr) == (2, True)
    assert all_files(tmp_path) == before


def test_the_command(clean_converted, genus, out):
    options = ["--where", "genus >= 3", "--take", 3, "--members", "pcd,json", "--json", "--dashboard", "off"]
    plan = json.loads(run("subset", clean_converted, out, *options, "--dry-run").stdout)
    assert not out.exists()
    done = json.loads(run("subset", clean_converted, out, *options).stdout)
    assert plan["size"] == done["size"] == sum(path.stat().st_size for path in out.glob("*/*.tar"))
    assert [genus[key] >= 3 for key in all_keys(out)] == [True] * 3
