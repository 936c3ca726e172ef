import json

import numpy as np
import pytest

import shardwright
from tests.support import codes, digests, run, tar_members
from tests.support.mds import stored, write_texts
from tests.support.tars import all_keys, labelled_tar, npy, write_tar


def test_parts_in_any_format_join_to_the_whole(subset, merge, clean_converted, out, tmp_path):
    names = all_keys(clean_converted)
    subset(clean_converted, tmp_path / "a", ids=names[:6])
    subset(clean_converted, tmp_path / "b", ids=names[6:], format="mds", compression="zstd")
    merge([tmp_path / "a", tmp_path / "b"], out)
    assert digests(out) == digests(clean_converted)
    assert not shardwright.validate(out).findings


def test_keys_may_not_collide_even_across_splits(merge, refused, out, tmp_path):
    write_tar(tmp_path / "a/train/train-0.tar", {"x.txt": b"1", "y.txt": b"2"})
    second = write_tar(tmp_path / "b/test/test-0.tar", {"y.txt": b"3", "z.txt": b"4"})
    paths = [tmp_path / "a", tmp_path / "b"]
    [finding] = refused(merge, paths, out)
    assert (finding.code, finding.sample, finding.file) == ("key-collision", "y", str(second))
    assert not out.exists()
    assert [one.sample for one in merge(paths, out, on_error="skip").skipped] == ["y"]
    assert tar_members(out) == {("train", "x.txt"): b"1", ("train", "y.txt"): b"2", ("test", "z.txt"): b"4"}


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({}, "lacks the member 'x.npy'"),
        ({"b.x.npy": npy(np.zeros(2, "f4")), "b.jpg": b""}, "has the member 'jpg'"),
        ({"b.x.npy": npy(np.zeros(2, "f8"))}, "arrays of float64"),
    ],
)
def test_members_must_agree_or_be_left_out(merge, refused, out, tmp_path, other, words):
    first = write_tar(tmp_path / "a.tar", {"a.txt": b"1", "a.x.npy": npy(np.zeros(3, "f4"))})
    second = write_tar(tmp_path / "b.tar", {"b.txt": b"2", **other})
    [finding] = refused(merge, [first, second], out, on_error="skip")
    assert (finding.code, finding.file, words in finding.cause) == ("members-disagree", str(second), True)
    assert merge([first, second], out, members=["txt"]).samples == 2


@pytest.mark.parametrize(
    ("labels", "agree"),
    [
        ([{"n": 1}, {"n": 1.5}, {"n": None}], True),
        ([{"n": 1}, {"n": "1"}], False),
        ([{"n": None}, {"n": 1}, {"n": True}], False),
        ([{"n": 1}, {"n": 1, "m": 2}], False),
        ([{"n": 1}, {}], False),
    ],
)
def test_label_columns_must_agree(merge, refused, out, tmp_path, labels, agree):
    paths = [labelled_tar(tmp_path / f"{n}.tar", {f"k{n}": fields}) for n, fields in enumerate(labels)]
    if agree:
        assert merge(paths, out).samples == len(labels)
    else:
        assert codes(refused(merge, paths, out)) == ["labels-disagree"]


def test_other_options_of_conversion_are_a_warning(subset, merge, convert, clean_converted, out, tmp_path):
    convert(points=16)
    subset(out, tmp_path / "a", where="split == 'train'")
    result = merge([tmp_path / "a", clean_converted / "test"], tmp_path / "both")
    assert codes(result.warnings) == ["odd-cloud-size", "options-disagree"]
    assert result.samples == 15


def test_mds_without_keys_does_not_collide(merge, out, tmp_path):
    write_texts(tmp_path / "a", [["one", "two"]])
    write_texts(tmp_path / "b", [["three"]], zstd=True)
    assert merge([tmp_path / "a", tmp_path / "b"], out).format == "mds"
    names, samples = zip(*stored(out), strict=True)
    assert [value for sample in samples for value in sample.values()] == [b"one", b"two", b"three"]
    assert len(set(names)) == 3


def test_the_command(out, tmp_path):
    paths = [write_tar(tmp_path / f"{name}.tar", {f"{name}.txt": b""}) for name in "ba"]
    assert (
        json.loads(run("merge", *paths, "--output", out, "--json", "--dashboard", "off").stdout)["samples"]
        == 2
    )
    assert all_keys(out) == ["b", "a"]


def test_the_command_in_place(out):
    write_texts(out / "0", [["one"], ["two"]])
    write_texts(out / "1", [["three"]])
    (out / "1/notes.txt").touch()
    lines = run("merge", "--in-place", out).stdout
    assert f"3 samples, 3 shards in {out}: joined 2 folders" in lines
    assert "1/notes.txt" in lines
    assert json.loads(run("merge", "--in-place", out, "--json").stdout)["groups"] == 0


@pytest.mark.parametrize(
    "options", [[], ["--in-place", "other"], ["--in-place", "--dry-run"], ["--in-place", "--output", "x"]]
)
def test_a_wrong_call_moves_nothing(out, options):
    write_texts(out / "0", [["one"]])
    assert run("merge", out, *options).exit_code == 2
    assert [path.name for path in out.iterdir()] == ["0"]


def test_keys_that_are_only_positions_can_be_numbered(write, merge, refused, out, tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]
    for path in paths:
        write([{"txt": path.name}], path)
    assert "--number-keys" in refused(merge, paths, out)[0].remedy
    assert run("merge", *paths, "--output", out, "--number-keys").exit_code == 0
    assert tar_members(out) == {("train", "0-0000000000.txt"): b"a", ("train", "1-0000000000.txt"): b"b"}


def test_arrays_must_have_the_same_columns(merge, refused, out, tmp_path):
    paths = [write_tar(tmp_path / f"{n}/0.tar", {f"k{n}.x.npy": npy(np.zeros((5, n)))}) for n in (3, 6)]
    assert "with 6 columns" in refused(merge, paths, out)[0].cause
