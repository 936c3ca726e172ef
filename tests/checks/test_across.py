"""What shows only when samples of several shards are compared."""

import io

import numpy as np
import pytest

from shardwright import validate
from tests.support.shards import places, tetrahedra, tetrahedron, write_tar


@pytest.fixture
def check(tmp_path):
    def check(name, extra, keep=lambda sample: sample):
        shards = {"train/0.tar": range(3), "train/1.tar": range(3, 6), "test/0.tar": range(6, 9)}
        for path, numbers in shards.items():
            samples = tetrahedra(numbers) | (extra if path == name else {})
            write_tar(tmp_path / path, {key: keep(sample) for key, sample in samples.items()})
        return validate(tmp_path)

    return check


TWIN = {"twin": tetrahedron(1) | {"json": {"id": "twin"}}}


def test_a_key_twice_is_an_error_that_names_both_shards(check):
    result = check("train/1.tar", tetrahedra([1]))
    assert places(result.errors) == places(result.findings) == [("duplicate-key", "s1", None)]
    assert result.errors[0].file.endswith("train/1.tar")
    assert "train/0.tar" in result.errors[0].cause


def test_keys_that_only_look_escaped_are_not_one(check):
    keys = ["100%", "100%25", "a_b", "a%5Fb"]
    extra = {key: tetrahedron(20 + n) | {"json": {"id": key}} for n, key in enumerate(keys)}
    assert check("test/0.tar", extra).findings == []


def test_an_npz_that_lacks_an_array_is_a_warning_but_an_empty_array_is_not(tmp_path):
    def npz(**arrays):
        np.savez(file := io.BytesIO(), **arrays)
        return {"npz": file.getvalue()}

    whole = {"depth": np.ones((2, 2)), "boxes": np.ones((1, 7), "f4")}
    samples = {f"s{n}": npz(**whole) for n in range(4)}
    samples |= {"none": npz(**whole | {"boxes": np.array([])}), "short": npz(depth=whole["depth"], more=[1])}
    write_tar(tmp_path / "0.tar", samples)
    result = validate(tmp_path)
    assert (places(result.findings), result.ok) == ([("array-absent", "short", "npz")], True)
    assert "'boxes'" in result.findings[0].cause


def test_a_key_in_two_splits_names_both(check):
    (finding,) = check("test/0.tar", {"./s1": tetrahedron(1)}).findings
    assert finding.code == "duplicate-key"
    assert "both test and train" in finding.cause


@pytest.mark.parametrize(
    ("shard", "code"), [("train/1.tar", "duplicate-mesh"), ("test/0.tar", "leaked-mesh")]
)
def test_one_mesh_under_two_keys_is_a_warning(check, shard, code):
    result = check(shard, {"twin": TWIN["twin"] | {"pcd.npy": tetrahedron(1)["pcd.npy"][::-1]}})
    assert ([finding.code for finding in result.warnings], result.ok) == ([code], True)
    assert all(key in str(result.warnings[0]) for key in ("s1", "twin"))


def test_clouds_are_compared_where_there_is_no_mesh(check):
    (finding,) = check("test/0.tar", TWIN, lambda sample: {"pcd.npy": sample["pcd.npy"]}).findings
    assert (finding.code, "same cloud" in finding.cause) == ("leaked-mesh", True)


def test_a_whole_shard_that_differs_is_held_to_the_others(check):
    samples = tetrahedra(range(6, 9))
    for sample in samples.values():
        sample["vertices.npy"] = sample["vertices.npy"].astype("f8")
        del sample["json"]
    findings = check("test/0.tar", samples).findings
    problems = [("missing-member", "json"), ("odd-dtype", "vertices.npy")]
    assert places(findings) == [(code, key, member) for code, member in problems for key in samples]
