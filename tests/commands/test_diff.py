import gzip
import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardwright
from shardwright import DataError, diff
from tests.support import SAMPLES, codes, run
from tests.support.mds import write_texts
from tests.support.shards import flipped, tetrahedra, write_tar


def write(root, splits, per_shard=2):
    for split, samples in splits.items():
        keys = list(samples)
        for number, start in enumerate(range(0, len(keys), per_shard)):
            write_tar(root / f"{split}/{number}.tar", {key: samples[key] for key in keys[start:][:per_shard]})
    return root


@pytest.fixture
def pair(tmp_path):
    new = tetrahedra([6, 5, 4, 3, 2, 1])
    new["s2"]["json"] |= {"genus": 3, "colour": "red"}
    new["s3"]["pcd.npy"] += 1
    new["s3"]["txt"] = b"new"
    del new["s3"]["faces.npy"]
    moved = {"s1": new.pop("s1"), "s2": new.pop("s2")}
    before = write(tmp_path / "a", {"train": tetrahedra(range(6))})
    return before, write(tmp_path / "b", {"train": new, "test": moved}, per_shard=3)


def test_each_kind_of_difference(pair, client):
    result = diff(*pair)
    assert {kind: [sample.id for sample in group] for kind, group in result.groups.items()} == {
        "added": ["s6"],
        "removed": ["s0"],
        "moved": ["s1", "s2"],
        "changed": ["s2", "s3"],
    }
    relabelled, rebuilt = result.changed
    assert (relabelled.split_before, relabelled.split_after) == ("train", "test")
    assert relabelled.labels == {"genus": (0, 3), "colour": (None, "red")}
    assert rebuilt.members == {"faces.npy": "removed", "pcd.npy": "changed", "txt": "added"}
    assert (rebuilt.labels, result.unchanged, result.same, bool(result)) == ({}, 2, False, True)
    assert diff(*pair, cluster=client) == result


def test_the_command(pair):
    result = run("diff", *pair)
    assert result.exit_code == 1
    for line in (
        "+ s6  (train)",
        "- s0  (train)",
        "> s1  train -> test",
        "~ s2  json changed; genus: 0 -> 3",
    ):
        assert line in result.stdout
    assert result.stdout.endswith("1 added, 1 removed, 2 moved, 2 changed, 2 unchanged.\n")
    document = json.loads(run("diff", *pair, "--json").stdout)
    assert (document["same"], document["changed"][0]["labels"]["genus"]) == (False, {"before": 0, "after": 3})
    assert (run("diff", pair[0], pair[0]).exit_code, run("diff", pair[0], "nowhere").exit_code) == (0, 2)


def test_a_long_list_is_cut_short_and_totalled(tmp_path):
    a, b = (
        write_tar(tmp_path / f"{n}.tar", {f"k{k:02}": {"cls": n.encode()} for k in range(25)}) for n in "12"
    )
    short, whole = run("diff", a, b).stdout, run("diff", a, b, "--all").stdout
    assert ("k24" in short, "label cls changed in 25 samples" in short) == (False, True)
    assert "~ k24  cls changed; cls: 1 -> 2" in whole


def test_sharding_order_compression_and_format_make_no_difference(clean_source, shards, tmp_path, client):
    for path in shards.glob("train/*.tar"):
        path.with_suffix(".tar.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    out = tmp_path / "mds"
    shardwright.convert(clean_source, out, format="mds", samples_per_shard=5, seed=1, cluster=client)
    assert (diff(shards, out).same, diff(shards, out).unchanged) == (True, SAMPLES)
    shutil.rmtree(out / ".shardwright")
    assert diff(out, shards).same


def test_with_manifests_no_shard_is_read_unless_asked(converted, clean_converted):
    path = converted / "test/test-00000.tar"
    path.write_bytes(flipped(path.read_bytes(), 700))
    assert diff(clean_converted, converted).same
    assert [s.members for s in diff(clean_converted, converted, read=True).changed] == [
        {"vertices.npy": "changed"}
    ]


def test_a_label_that_was_edited_in_the_source(source, clean_converted, clean_shards, tmp_path, client):
    header, first, *rest = (source / "metadata.csv").read_text().splitlines()
    sample, genus, others = first.split(",", 2)
    (source / "metadata.csv").write_text("\n".join([header, f"{sample},77,{others}", *rest]))
    shardwright.convert(source, tmp_path / "out", cluster=client)
    for before in (clean_converted, clean_shards):
        changed = diff(before, tmp_path / "out").changed
        assert [(s.id, s.members, s.labels) for s in changed] == [
            (sample, {"json": "changed"}, {"genus": (int(genus), 77)})
        ]


@pytest.mark.parametrize(
    ("old", "new", "labels"),
    [
        (b'{"a": 1, "b": NaN}', b'{"b":NaN,"a":1}', {}),
        (b'{"a": 1, "b": 1}', b'{"a": 1, "b": 2}', {"b": (1, 2)}),
        (b'{"b": [1, 2]}', b'{"b": [2, 1]}', {"b": ("[1, 2]", "[2, 1]")}),
        (b'{"b": 1}', b'{"b": true}', {"b": (1, True)}),
        (b'{"b": 1}', b'{"b": NaN}', {"b": (1, pytest.approx(float("nan"), nan_ok=True))}),
        (b'{"b": 1}', b"{", {"b": (1, None)}),
    ],
)
def test_only_labels_with_another_value_are_named(tmp_path, old, new, labels):
    # The other sample makes `a` a column of text on one side.
    a = write_tar(tmp_path / "a.tar", {"k": {"json": old}})
    b = write_tar(tmp_path / "b.tar", {"./k": {"json": new}, "other": {"json": {"a": "word"}}})
    assert [(sample.members, sample.labels) for sample in diff(a, b).changed] == [
        ({"json": "changed"}, labels)
    ]
    json.loads(run("diff", a, b, "--json").stdout, parse_constant=pytest.fail)


def test_keys_that_repeat_in_each_split_are_paired_within_it(tmp_path):
    def numbered(text):
        return {"0": {"txt": text}}

    a = write(tmp_path / "a", {"train": numbered(b"x"), "test": numbered(b"y"), "val": numbered(b"z")})
    b = write(tmp_path / "b", {"train": numbered(b"X"), "val": numbered(b"z")})
    result = diff(a, b)
    assert ([s.split_after for s in result.changed], result.moved, result.unchanged) == (["train"], [], 1)
    assert [sample.split_before for sample in result.removed] == ["test"]


def test_a_dataset_that_is_not_whole_is_an_error_and_not_a_difference(shards, converted):
    (shards / "test/test-00000.tar").write_bytes((shards / "test/test-00000.tar").read_bytes()[:5000])
    with pytest.raises(DataError) as cut:
        diff(shards, converted)
    (converted / "test/test-00000.tar").unlink()
    with pytest.raises(DataError) as missing:
        diff(converted, converted)
    assert (codes(cut.value.findings), codes(missing.value.findings)) == (["cut-shard"], ["missing-shard"])


MEMBERS = st.dictionaries(st.sampled_from(["x", "y"]), st.sampled_from([b"", b"1", b"2"]), min_size=1)
DATASET = st.dictionaries(
    st.sampled_from("abcde"), st.tuples(st.sampled_from(["train", "test"]), MEMBERS), min_size=1
)


@given(DATASET, DATASET)
def test_it_agrees_with_a_comparison_of_dicts(old, new):
    with tempfile.TemporaryDirectory() as folder:
        for name, samples in {"a": old, "b": new}.items():
            splits = {s: {k: m for k, (split, m) in samples.items() if split == s} for s in ("train", "test")}
            write(Path(folder, name), splits)
        result = diff(Path(folder, "a"), Path(folder, "b"))
    both = sorted(old.keys() & new.keys())
    assert [[sample.id for sample in group] for group in result.groups.values()] == [
        sorted(new.keys() - old.keys()),
        sorted(old.keys() - new.keys()),
        [key for key in both if old[key][0] != new[key][0]],
        [key for key in both if old[key][1] != new[key][1]],
    ]
    assert result.unchanged == sum(old[key] == new[key] for key in both)


def test_samples_without_keys_are_matched_by_their_bytes(tmp_path):
    write_texts(tmp_path / "a", [["one", "two"], ["three", "four"]])
    write_texts(tmp_path / "b", [["one"], ["two", "three", "four", "five"]])
    result = diff(tmp_path / "a", tmp_path / "b")
    assert (result.unchanged, len(result.added), result.removed, result.changed) == (4, 1, [], [])


def test_labels_that_only_the_tables_hold_are_compared(tmp_path, client):
    for name in ("chair", "sofa"):
        samples = [
            {"__key__": key, "txt": "", "json": {"kind": kind}} for key, kind in [("a", name), ("b", "bed")]
        ]
        shardwright.write_dataset(samples, tmp_path / name, members=["txt"], cluster=client)
    result = diff(tmp_path / "chair", tmp_path / "sofa")
    assert [(one.id, one.labels) for one in result.changed] == [("a", {"kind": ("chair", "sofa")})]
    assert result.unchanged == 1
