import io
import json

import dask.bag
import numpy as np
import pytest
import webdataset

import shardwright
from tests.support import codes, digests, tar_members
from tests.support.sources import all_files, identities
from tests.support.tars import all_keys, keys, npy


def numbered(number):
    return {"__key__": f"k{number}", "cls": number}


def test_what_is_read_is_written_back_byte_for_byte(write, clean_converted, out):
    splits = {split: shardwright.open_dataset(clean_converted, split) for split in ("train", "test")}
    write(splits, out, samples_per_shard=4)
    assert digests(out) == digests(clean_converted)
    assert shardwright.stats(out).equals(shardwright.stats(clean_converted))
    assert not (out / ".shardwright/spool").exists()


def test_webdataset_decodes_our_values(write, out):
    pixels = np.arange(12, dtype="u1").reshape(2, 2, 3)
    plain = {"txt": "é", "cls": 3, "json": {"a": [1, None]}, "mp": {"b": 2}, "bin": b"\0"}
    write([{"__key__": 7, "__url__": "x", "none.txt": None, "x.npy": pixels.T, "png": pixels, **plain}], out)
    [sample] = webdataset.WebDataset(str(out / "train/train-00000.tar"), shardshuffle=False).decode("rgb8")
    assert {name for name in sample if name[:2] != "__"} == {*plain, "x.npy", "png"}
    assert {name: sample[name] for name in ("__key__", *plain)} == {"__key__": "7", **plain}
    assert np.array_equal(sample["png"], pixels)
    assert np.array_equal(sample["x.npy"], pixels.T)


def test_a_generator_runs_once_and_may_reuse_its_array(write, out, monkeypatch):
    monkeypatch.setattr("shardwright.commands.spool._SAMPLES_A_FILE", 3)
    array = np.zeros(1)

    def samples():
        for array[0] in range(7):
            yield {"x.npy": array}

    assert [shard.samples for shard in write(samples(), out, split="val", samples_per_shard=5).shards] == [
        5,
        2,
    ]
    assert tar_members(out) == {("val", f"{n:010d}.x.npy"): npy(np.array([float(n)])) for n in range(7)}


@pytest.mark.parametrize("partitions", [1, 5])
def test_a_bag_gives_the_same_bytes_however_it_is_partitioned(write, out, tmp_path, partitions):
    kept = [number for number in range(20) if not 4 <= number < 9]
    bag = dask.bag.from_sequence(range(20), npartitions=partitions).filter(kept.__contains__)
    write(bag.map(lambda number: {"cls": number}), out, samples_per_shard=4)
    write(({"cls": number} for number in kept), tmp_path / "plain", samples_per_shard=4)
    assert digests(out) == digests(tmp_path / "plain")
    assert list(tar_members(out).values()) == [b"%d" % number for number in kept]


def test_keys_are_escaped_only_where_they_must_be(write, out):
    stored = {
        "a": "a",
        "d.x/b": "d.x/b",
        "c%2Ed": "c%2Ed",
        "e.f": "e%2Ef",
        "../g": "%2E%2E%2Fg",
        "/h": "%2Fh",
    }
    write([{"__key__": key, "txt": key} for key in stored], out)
    assert [name for _, name in tar_members(out)] == [f"{key}.txt" for key in stored.values()]
    assert shardwright.open_dataset(out)["e.f"]["txt"] == "e.f"


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ({"__key__": "b", "label": 3}, "unencodable-member"),
        ({"__key__": "b", "x/y.txt": ""}, "unencodable-member"),
        ({"__key__": "b", "x.npy": [{}, None]}, "pickled-array"),
        ({"__key__": "b", "pcd.npy": np.full((2, 3), np.nan)}, "not-finite"),
        ({"__key__": "b", "json": b"{"}, "invalid-json"),
        ({"__key__": "b"}, "no-members"),
        ({"__key__": 1.5, "cls": 1}, "bad-sample"),
        (("b", 1), "bad-sample"),
        (numbered(0), "ambiguous-sample"),
    ],
)
@pytest.mark.parametrize("as_bag", [False, True])
def test_a_bad_sample_fails_the_run_or_is_skipped(write, refused, out, bad, code, as_bag):
    samples = [numbered(0), bad, numbered(1)]
    samples = dask.bag.range(3, 1).map(lambda n, held=samples: held[n]) if as_bag else samples
    [finding] = refused(write, samples, out)
    assert (finding.code, finding.file) == (code, None)
    assert not digests(out)
    assert codes(write(samples, out, on_error="skip").skipped) == [code]
    assert all_keys(out) == ["k0", "k1"]


def test_the_callers_own_exception_leaves_the_old_dataset_whole(write, out):
    write(map(numbered, range(3)), out)
    before = all_files(out), identities(out)
    with pytest.raises(ZeroDivisionError):
        write((numbered(6 // number) for number in (3, 2, 0)), out)
    with pytest.raises(FileNotFoundError):
        write(({"txt": (out / name).read_bytes()} for name in ["absent"]), out)
    assert (all_files(out), identities(out)) == before


def test_a_rerun_rewrites_only_what_changed(write, out):
    samples = list(map(numbered, range(6)))
    write(samples, out, samples_per_shard=2)
    samples[3]["cls"] = 99
    assert [shard.action for shard in write(samples, out, samples_per_shard=2).shards] == [
        "keep",
        "write",
        "keep",
    ]


def test_append(write, out):
    write(map(numbered, range(3)), out)
    before = identities(out)
    result = write([numbered(0), numbered(1) | {"cls": 9}, numbered(3)], out, append=True)
    assert [(one.code, one.sample) for one in result.warnings] == [("not-appended", "k1")]
    assert keys(out) == {"train-00000": ["k0", "k1", "k2"], "train-00001": ["k3"]}
    assert identities(out).items() >= before.items()
    with pytest.raises(shardwright.UsageError, match="__key__"):
        write([{"cls": 4}], out, append=True)


def test_mds_and_a_dry_run(write, out):
    samples = [{"tokens.npy": np.arange(4, dtype="i4") + number} for number in range(3)]
    assert write(samples, out, format="mds", dry_run=True).samples == 3
    assert not out.exists()
    write(samples, out, format="mds")
    assert (
        "ndarray:int32" in json.loads((out / "train/index.json").read_text())["shards"][0]["column_encodings"]
    )
    read = shardwright.open_dataset(out, decode=False)
    assert [np.load(io.BytesIO(sample["tokens.npy"]))[0] for sample in read] == [0, 1, 2]


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        ({"txt": "one sample"}, {}),
        ("folder", {}),
        (3, {}),
        ([], {"split": "../x"}),
        ({"a": []}, {"split": "b"}),
    ],
)
def test_wrong_calls(write, out, samples, options):
    with pytest.raises(shardwright.UsageError):
        write(samples, out, **options)
    assert not out.exists()


def test_no_samples_and_a_misspelt_argument(write, refused, out):
    assert codes(refused(write, [], out)) == ["no-samples"]
    with pytest.raises(TypeError, match="sample_per_shard"):
        write([numbered(0)], out, sample_per_shard=1)


def test_a_dataset_is_not_written_over_itself(write, converted):
    with pytest.raises(shardwright.UsageError, match="overlaps"):
        write(shardwright.open_dataset(converted), converted)


def test_a_call_for_one_split_does_not_remove_another(write, out):
    write([{"cls": number} for number in range(4)], out)
    with pytest.raises(shardwright.UsageError, match="'train', which this call would remove"):
        write([{"cls": number} for number in range(3)], out, split="test")
    assert set(write([numbered(9)], out, split="test", append=True).splits) == {"train", "test"}


def test_a_dataset_keeps_its_splits(write, clean_converted, out):
    write(shardwright.open_dataset(clean_converted), out, samples_per_shard=4)
    assert digests(out) == digests(clean_converted)


@pytest.mark.parametrize("through", [lambda dataset: dataset.to_bag(), iter])
def test_samples_are_not_written_over_the_shards_that_they_come_from(write, out, through):
    write([numbered(number) | {"txt": "kept"} for number in range(4)], out)
    before = digests(out)
    with pytest.raises(shardwright.UsageError, match="overlaps the input"):
        write(through(shardwright.open_dataset(out, members="cls")), out)
    assert digests(out) == before


def test_a_mask_is_not_dropped(write, refused, out):
    assert "mask" in refused(write, [{"x.npy": np.ma.masked_equal([1, 2], 2)}], out)[0].cause


def test_coloured_points_and_quads_are_written_unmeasured(write, out):
    arrays = {"vertices.npy": np.eye(4, 3), "faces.npy": np.array([[0, 1, 2, 3]]), "pcd.npy": np.ones((5, 6))}
    write([arrays], out)
    row = shardwright.stats(out).iloc[0]
    assert (row["vertices"], row[["faces", "points"]].isna().all()) == (4, True)


def test_each_of_many_json_fields_gets_a_column(write, out):
    write([{"json": {f"f{n}": n + row for n in range(300)}} for row in range(3)], out)
    labels = shardwright.stats(out).filter(like="label.")
    assert labels.to_numpy().tolist() == [[n + row for n in range(300)] for row in range(3)]


@pytest.mark.parametrize("per_shard", [100, 400])
def test_labels_that_each_sample_has_for_itself_share_one_column(write, reshard, out, tmp_path, per_shard):
    own = [{f"own{n}": n} for n in range(404)]
    # `late` is rare in the first shard, and not in the whole.
    late = [{"late": n} if n >= 399 else {} for n in range(404)]
    samples = [{"txt": "a", "json": {"n": n} | own[n] | late[n]} for n in range(404)]
    write(samples, tmp_path / "all", samples_per_shard=per_shard)
    reshard(tmp_path / "all", tmp_path / "texts", members=["txt"])
    reshard(tmp_path / "texts", out, samples_per_shard=300)
    for path in (tmp_path / "all", out):
        table = shardwright.open_dataset(path).table()
        assert [name for name in table.column_names if "label" in name] == [
            "label.n",
            "label.late",
            "rare_labels",
        ]
        assert table["label.late"].to_pylist() == [one.get("late") for one in late]
        assert list(map(json.loads, table["rare_labels"].to_pylist())) == own


@pytest.fixture
def described(tmp_path, client):
    """A triangle with a drawn cloud, a declared length and a column."""

    def measure(sample, rng):
        return sample | {"gap.npy": np.float32([8]), "__columns__": {"sides": 3}}

    def convert(roles="length"):
        steps = [measure, f"declare(member='gap', roles={roles!r})"]
        shardwright.convert(
            tmp_path / "meshes", tmp_path / "described", points=16, steps=steps, cluster=client
        )
        return tmp_path / "described"

    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes/a.obj").write_text("v 0 0 0\nv 4 0 0\nv 0 4 0\nf 1 2 3\n")
    return convert


def test_a_dataset_brings_its_schema_and_columns(write, described, out, tmp_path):
    def lift(sample, rng):
        return sample | {"vertices.npy": sample["vertices.npy"] + [0, 0, 100]}

    write(shardwright.open_dataset(described()), copy := tmp_path / "copy")
    assert shardwright.open_dataset(copy).schema == shardwright.open_dataset(described()).schema
    write(shardwright.open_dataset(copy), out, steps=[lift])
    assert shardwright.open_dataset(out)[0]["pcd.npy"][:, 2] == pytest.approx(100)
    assert shardwright.stats(out)["sides"].tolist() == [3]


def test_a_rerun_follows_a_new_description_of_the_same_bytes(write, described, out):
    for roles, gap in (("length", 4), ("attribute", 8)):
        write(shardwright.open_dataset(described(roles)), out, steps=["normalize(to='cube')"])
        assert shardwright.open_dataset(out)[0]["gap.npy"] == pytest.approx(gap)


def test_a_description_is_not_kept_for_values_of_another_shape(write, described, out):
    decode = [True, lambda sample: sample | {"gap.npy": np.ones((2, 2))}]
    result = write(shardwright.open_dataset(described(), decode=decode), out, steps=["normalize"])
    assert (codes(result.notes), result.schema["pcd.npy"].of_mesh) == (["not-normalized"], True)
