"""Users' functions as steps."""

import json
from functools import partial

import numpy as np
import pytest

import shardwright
from shardwright import MemberSpec, declare
from tests.support import SAMPLES, codes, digests, run
from tests.support.sources import listed

STEPS = """
from pathlib import Path
from beside import EXPONENT

def radius(sample, rng, power=EXPONENT):
    with open(Path(__file__).with_name("calls.txt"), "a") as calls:
        calls.write(sample["__key__"] + "\\n")
    radii = (sample["pcd.npy"] ** 2).sum(axis=1) ** (power / 2)
    return sample | {"radius.npy": radii, "noise.npy": rng.random(3)}

def picky(sample, rng, victim, error="ValueError"):
    if sample["json"]["id"] == victim:
        raise eval(error)("too spiky")
    return sample
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "beside.py").write_text("EXPONENT = 1\n")
    (tmp_path / "steps.py").write_text(STEPS)
    return tmp_path / "steps.py"


def calls(file):
    record = file.with_name("calls.txt")
    count = len(record.read_text().split()) if record.exists() else 0
    record.unlink(missing_ok=True)
    return count


def samples(out):
    return {sample["__key__"]: sample for sample in shardwright.open_dataset(out)}


def assert_radii(out, power):
    found = samples(out)
    assert len(found) == SAMPLES
    for sample in found.values():
        expected = np.linalg.norm(sample["pcd.npy"], axis=1) ** power
        np.testing.assert_allclose(sample["radius.npy"], expected, rtol=1e-5)


@pytest.mark.parametrize("limits", [{}, {"shard_size": "60kB"}, {"samples_per_shard": 100}])
def test_each_sample_is_computed_once_and_a_rerun_computes_none(convert, out, file, limits):
    convert(steps=[f"{file}:radius(power=2)"], **limits)
    assert SAMPLES <= calls(file) <= SAMPLES + 2
    assert_radii(out, 2)
    assert len({sample["noise.npy"][0] for sample in samples(out).values()}) == SAMPLES
    assert {shard.action for shard in convert(steps=[f"{file}:radius(power=2)"], **limits).shards} == {"keep"}
    assert calls(file) == 0


def test_an_edit_to_a_file_that_the_step_imports_makes_the_shards_stale(convert, out, file):
    convert(steps=[f"{file}:radius"])
    file.with_name("beside.py").write_text("EXPONENT = 3\n")
    convert(steps=[f"{file}:radius"])
    assert_radii(out, 3)


def test_a_value_that_a_function_closes_over_counts(convert, out):
    def filled(value):
        return lambda sample, rng: sample | {"cls": value}

    for value, action in ((1, "write"), (1, "keep"), (2, "write")):
        assert {shard.action for shard in convert(steps=[filled(value)]).shards} == {action}
    assert {sample["cls"] for sample in samples(out).values()} == {2}


def test_new_members_follow_their_points_and_random_numbers_ignore_other_steps(
    convert, source, out, file, client
):
    convert(steps=[f"{file}:radius", "resample(points=10)"])
    assert_radii(out, 1)
    other = out.with_name("other")
    shardwright.convert(source, other, steps=["normalize", f"{file}:radius"], cluster=client)
    assert all(
        (one["noise.npy"] == samples(other)[key]["noise.npy"]).all() for key, one in samples(out).items()
    )


def test_shards_and_python_samples_take_steps_as_their_source_does(convert, clean_shards, out, file, client):
    steps = ["resample(points=8)", f"{file}:radius"]
    convert(steps=steps)
    options = {"steps": steps, "samples_per_shard": 4, "cluster": client}
    shardwright.convert(clean_shards, out.with_name("shards"), **options)
    shardwright.write_dataset(shardwright.open_dataset(clean_shards), out.with_name("python"), **options)
    assert digests(out.with_name("shards")) == digests(out.with_name("python")) == digests(out)


def test_an_exception_is_a_finding_with_its_line(convert, refusal, source, file):
    victim = listed(source, "train")[3]
    step = f"{file}:picky(victim={victim!r})"
    [finding] = refusal(steps=[step])
    assert (finding.code, finding.sample) == ("step-failed", victim)
    assert "ValueError: too spiky (steps.py, line 13)" in finding.cause
    assert convert(steps=[step], on_error="skip").samples == SAMPLES - 1


@pytest.mark.parametrize("error", ["OSError", "MemoryError"])
def test_a_failure_of_the_machine_is_never_skipped(refusal, source, file, error):
    step = f"{file}:picky(victim={listed(source, 'test')[0]!r}, error={error!r})"
    assert codes(refusal(steps=[step], on_error="skip")) == ["step-broken"]


def test_dropped_samples_are_recorded_and_leave_no_gap(convert, source, out):
    kept = set(listed(source, "train")[:2])

    def few(sample, rng):
        return sample if sample["__key__"] in kept else None

    for _ in range(2):
        result = convert(steps=[few], strict=True)
        assert (set(samples(out)), codes(result.notes), len(result.notes)) == (kept, ["dropped-by-step"], 13)
    assert shardwright.validate(out, strict=True, quick=True).ok


def test_columns_reach_filters_and_survive_a_copy(convert, out, client):
    convert(steps=[lambda sample, rng: sample | {"__columns__": {"top": sample["pcd.npy"][:, 2].max()}}])
    tops = {key: float(sample["pcd.npy"][:, 2].max()) for key, sample in samples(out).items()}
    middle = sorted(tops.values())[7]
    shardwright.subset(out, out.with_name("high"), where=f"top > {middle}", cluster=client)
    table = shardwright.stats(out.with_name("high"))
    assert dict(zip(table["id"], table["top"], strict=True)) == {k: v for k, v in tops.items() if v > middle}


def gaps(sample, rng):
    at = rng.uniform(-1, 1, (5, 3))
    nearest = np.linalg.norm(at[:, None] - sample["vertices.npy"], axis=2).min(axis=1)
    return sample | {"gaps.npy": np.column_stack([at, nearest])}


@declare({"gaps.npy": MemberSpec(["position"] * 3 + ["length"], of_mesh=True)})
def declared_gaps(sample, rng):
    return gaps(sample, rng)


def stretch(sample, rng):
    return sample | {"vertices.npy": sample["vertices.npy"] * 3}


def test_declared_members_move_with_the_shape_also_in_a_later_run(convert, out, client):
    convert(steps=[declared_gaps])
    assert shardwright.open_dataset(out).schema["gaps.npy"].shape == (5, 4)
    shardwright.convert(out, out.with_name("moved"), normalize="cube", cluster=client)
    for sample in samples(out.with_name("moved")).values():
        at, nearest = sample["gaps.npy"][:, :3], sample["gaps.npy"][:, 3]
        expected = np.linalg.norm(at[:, None] - sample["vertices.npy"], axis=2).min(axis=1)
        np.testing.assert_allclose(nearest, expected, atol=1e-5)


def test_a_member_is_never_left_stale_in_silence(convert, refusal):
    assert codes(refusal(steps=[declared_gaps, stretch])) == ["stale-member"]
    with pytest.raises(shardwright.UsageError, match=r"gaps\.npy would still describe the old"):
        convert(steps=[declared_gaps, "weld"])
    assert codes(convert(steps=[gaps, "normalize"]).notes) == ["not-normalized"]


def returning(changes, sample, rng):
    return sample | changes if isinstance(changes, dict) else changes


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        (7, "bad-step-result"),
        ({"__key__": "other"}, "bad-step-result"),
        ({"../up": b""}, "bad-step-result"),
        ({"__columns__": {"genus": 1}}, "bad-step-result"),
        ({"pcd.npy": np.full((4, 3), np.nan)}, "not-finite"),
        ({"vertices.npy": np.zeros((2, 3))}, "index-out-of-range"),
        ({"normals.npy": np.zeros((5, 3))}, "row-mismatch"),
    ],
)
def test_what_a_step_returns_is_checked(refusal, changes, code):
    assert codes(refusal(steps=[partial(returning, changes)])) == [code]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("normalise", "Did you mean normalize"),
        ("normalize(too='cube')", "no argument 'too'"),
        ("normalize(to=cube)", "text needs quotes"),
        ("normalize(to=print(1))", "plain values"),
        ("{}:radios", "It has: radius, picky"),
        ("{}:radius(powder=2)", "powder"),
        ("nowhere.py:f", "no file nowhere.py"),
        ("no_such.module:f", "no_such"),
    ],
)
def test_a_wrong_step_is_refused_before_any_work(convert, out, file, step, words):
    with pytest.raises(shardwright.UsageError, match=words):
        convert(steps=[step.format(file)])
    assert not out.exists()


def test_a_dry_run_shows_the_steps_and_their_members(source, out, file):
    done = run("convert", source, out, "--points", 8, "--step", f"{file}:radius", "--dry-run", "--json")
    shown = json.loads(done.stdout)
    assert shown["steps"] == ["resample(points=8, sampling='random')", "radius()"]
    assert shown["schema"]["radius.npy"]["rows"] == "pcd.npy"
    assert (calls(file), out.exists()) == (2, False)
