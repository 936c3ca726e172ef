import csv
import random
from collections import Counter
from itertools import product

import pandas as pd
import pytest

import shardwright
from shardwright.commands.reshaping.apportion import apportion
from tests.support import codes, run, tar_members
from tests.support.shapes import disguised, lump, write_objs, write_shapes
from tests.support.shards import write_tar


def splits_of(root):
    return dict(shardwright.stats(root, geometry=False)[["id", "split"]].to_numpy())


def labelled(root, rows, split="train"):
    write_tar(root / f"{split}/{split}-0.tar", {name: {"json": labels} for name, labels in rows.items()})
    return root


def test_two_shares_are_met_as_well_as_by_trying_every_way():
    rng = random.Random(0)
    for _ in range(100):
        sizes, share = [rng.randint(1, 12) for _ in range(rng.randint(2, 7))], rng.choice([0.1, 0.25, 0.5])

        def miss(splits, sizes=sizes, share=share):
            return abs(
                sum(size for size, second in zip(sizes, splits, strict=True) if second) - share * sum(sizes)
            )

        best = min(
            miss(splits) for splits in product((0, 1), repeat=len(sizes)) if 0 < sum(splits) < len(sizes)
        )
        assert miss(apportion([((0, size),) for size in sizes], [1 - share, share])) == pytest.approx(best)


def test_classes_get_their_shares_and_reach_every_split():
    sizes = [500, 203, 77, 31, 12, 5, 3, 3, 2, 1]
    classes = [label for label, size in enumerate(sizes) for _ in range(size)]
    splits = apportion([((label, 1),) for label in classes], [0.1, 0.8, 0.1])
    held = Counter(zip(classes, splits, strict=True))
    assert sorted(Counter(splits).values()) == [84, 84, 669]
    for label, size in enumerate(sizes):
        assert held[label, 1]
        assert size < 3 or (held[label, 0] and held[label, 2])
        assert abs(held[label, 0] - size / 10) <= 2


def test_one_split_is_divided_and_bytes_and_measures_are_kept(clean_converted, out, client):
    shardwright.split(clean_converted, out, ratio="train=75%,val=25%", from_split="train", cluster=client)
    before, after = (shardwright.stats(root).set_index("id").sort_index() for root in (clean_converted, out))
    assert Counter(zip(before["split"], after["split"], strict=True)) == {
        ("train", "train"): 9,
        ("train", "val"): 3,
        ("test", "test"): 3,
    }
    assert before.drop(columns=["split", "shard"]).equals(after.drop(columns=["split", "shard"]))
    old, new = (
        {name: data for (_, name), data in tar_members(root).items()} for root in (clean_converted, out)
    )
    assert old == new
    assert shardwright.validate(out, strict=True).ok


def test_groups_stay_whole_however_the_samples_are_stored(tmp_path, client):
    rows = {f"s{n}": {"scene": n // 4 if n < 32 else None, "kind": "ab"[n // 4 % 2]} for n in range(40)}
    found = []
    for name, order, seed in ("one", rows, 0), ("two", dict(reversed(rows.items())), 0), ("three", rows, 1):
        options = {"ratio": {"train": 0.75, "val": 0.25}, "group": "scene", "stratify": "kind", "seed": seed}
        result = shardwright.split(
            labelled(tmp_path / name, order), tmp_path / f"{name}-out", **options, cluster=client
        )
        found.append(splits_of(result.out))
        assert codes(result.notes) == ["no-group"]
    assert found[0] == found[1] != found[2]
    assert all(found[0][f"s{n}"] == found[0][f"s{n // 4 * 4}"] for n in range(32))
    assert Counter(rows[name]["kind"] for name, split in found[0].items() if split == "val") == {
        "a": 5,
        "b": 5,
    }


def test_what_cannot_be_met_is_said(tmp_path, client):
    rows = {f"s{n}": {"scene": int(n > 6), "kind": "rare" if n == 0 else "usual"} for n in range(14)}
    root = labelled(labelled(tmp_path / "in", rows), {"t": {"scene": 1, "kind": "usual"}}, "test")
    options = {
        "from_split": "train",
        "group": "scene",
        "stratify": "kind",
        "cluster": client,
        "dry_run": True,
    }
    result = shardwright.split(root, tmp_path / "out", ratio="train=0.8,val=0.2", **options)
    assert codes(result.warnings) == ["group-divided"]
    assert codes(result.notes) == ["class-missing", "shares-missed"]
    result = shardwright.split(root, tmp_path / "out", ratio="a=0.4,b=0.4,c=0.2", **options)
    assert result.warnings[0].cause == "c gets no sample"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ratio", "a=0.5,b=0.4"], "--ratio: the shares add up to 0.9"),
        (["--ratio", "train=0.5,test=0.5", "--from", "train"], "--ratio names test, which exists"),
        (["--ratio", "a=1", "--from", "val"], "splits: train, test"),
        (["--ratio", "a=1", "--group", "scene"], "no label or column 'scene'"),
    ],
)
def test_wrong_calls(clean_converted, out, arguments, message):
    result = run("split", clean_converted, out, *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.fixture
def leaky(tmp_path):
    train = {f"a{n}": lump(n, 1) for n in range(4)} | {"a3-copy": disguised(lump(3, 1))}
    val = {"v0": disguised(lump(0, 1)), "v1": disguised(lump(1, 1))}
    return write_shapes(tmp_path / "leaky", train=train, val=val, test={"t0": disguised(lump(0, 1), 1)})


def test_duplicates_stay_in_one_split(leaky, out, client):
    shardwright.split(leaky, out, ratio="train=0.5,test=0.5", group="duplicates", cluster=client)
    splits = splits_of(out)
    assert {splits[name] for name in ("a0", "v0", "t0", "a2")} == {splits["a0"]}
    assert splits["a1"] == splits["v1"] == splits["a3"] == splits["a3-copy"] != splits["a0"]


def test_unique_keeps_the_copy_that_is_tested_on(leaky, out, client):
    result = shardwright.subset(leaky, out, unique=True, cluster=client)
    assert set(splits_of(out)) == {"t0", "v1", "a2", "a3"}
    assert {note.sample: note.cause for note in result.notes}["a0"] == "t0 in test is kept"
    shardwright.subset(leaky, out, unique=True, exclude=["t0", "a3"], overwrite=True, cluster=client)
    assert set(splits_of(out)) == {"v0", "v1", "a2", "a3-copy"}


def test_exclude_takes_lists_and_our_tables(tmp_path, out):
    shapes = {"=a": lump(0, 1), "7": lump(0, 1), "b,c": lump(1, 1), "d": lump(2, 1)}
    root, file = write_shapes(tmp_path / "in", train=shapes), tmp_path / "list.csv"

    def left(exclude, warnings=()):
        result = shardwright.subset(root, out, exclude=exclude, dry_run=True)
        assert codes(result.warnings) == list(warnings)
        return result.samples

    for command, count in (
        (["duplicates"], 2),
        (["validate"], 3),
        (["stats", "--where", "id != 'd'"], 1),
        (["stats", "--where", "id == 'e'"], 4),
    ):
        run(*command, root, "--output", file)
        assert left(file) == count
    with file.open("w", newline="") as text:
        csv.writer(text).writerows([["id"], ["b,c"], ["gone"]])
    assert left(file, ["unknown-exclusion"]) == 3
    assert left(shardwright.duplicates(root)) == left(pd.DataFrame(index=pd.Index([7, "d"], name="id"))) == 2
    with pytest.raises(shardwright.UsageError, match="no column `id`"):
        left(pd.DataFrame({"d": [1]}))


def test_split_ratio_says_what_it_overrides_and_what_it_parts(tmp_path, out):
    names = [
        f"{kind}/{split}/m{n}" for kind in ("sofa", "chair") for n, split in enumerate(["train", "test"] * 4)
    ]
    source = write_objs(tmp_path / "in", dict.fromkeys(names, lump(0, 0)))
    assert shardwright.convert(source, out, dry_run=True).notes == []
    notes = shardwright.convert(source, out, split_ratio="a=0.5,b=0.5", dry_run=True).notes
    assert codes(notes) == ["model-in-two-splits", "splits-overridden"]
