"""MDS shards: ours with a manifest, and anyone's with only an index."""

import json
import shutil

import numpy as np
import pytest
import zstandard

import shardwright
from shardwright import validate
from tests.support import PER_SHARD, SAMPLES, codes
from tests.support.peers import run_with
from tests.support.shards import flipped, places


@pytest.fixture(scope="module")
def written(clean_source, client, tmp_path_factory):
    root = tmp_path_factory.mktemp("mds")
    for name in ("raw", "zstd"):
        options = {"compression": None if name == "raw" else name, "samples_per_shard": PER_SHARD}
        shardwright.convert(
            clean_source, root / name, format="mds", hashes=["sha1"], cluster=client, **options
        )
    return root


@pytest.fixture
def copy(written, tmp_path):
    def copy(name, *, manifest):
        root = shutil.copytree(written / name, tmp_path / name)
        if not manifest:
            shutil.rmtree(root / ".shardwright")
        return root, next(root.glob("train/shard.00001.*"))

    return copy


every_kind = pytest.mark.parametrize(
    ("name", "manifest"), [(name, manifest) for name in ("raw", "zstd") for manifest in (True, False)]
)


@every_kind
@pytest.mark.parametrize("quick", [False, True])
def test_sound_then_cut_then_missing(copy, name, manifest, quick):
    root, shard = copy(name, manifest=manifest)
    result = validate(root, quick=quick)
    assert (result.findings, result.samples, result.has_manifest) == ([], SAMPLES, manifest)
    assert (validate(shard, quick=quick).findings, validate(shard, quick=quick).samples) == ([], PER_SHARD)
    data = shard.read_bytes()
    for size in (0, 5, 100, len(data) // 2, len(data) - 1):
        shard.write_bytes(data[:size])
        errors = validate(root, quick=quick).errors
        assert "cut-shard" in codes(errors)
        assert {finding.file for finding in errors} == {str(shard)}
    shard.unlink()
    assert codes(validate(root, quick=quick).findings) == ["missing-shard"]


@every_kind
def test_no_flipped_bit_passes(copy, name, manifest):
    _, shard = copy(name, manifest=manifest)
    data, rng = shard.read_bytes(), np.random.default_rng(0)
    for position in [*range(0, 26, 2), *rng.integers(26, 400, 6), *rng.integers(400, len(data), 10)]:
        shard.write_bytes(flipped(data, position, rng.integers(8)))
        assert not validate(shard).ok, position


def test_a_flipped_bit_is_traced_to_its_sample_and_member(copy, clean_source):
    root, shard = copy("raw", manifest=True)
    data, table = shard.read_bytes(), shardwright.stats(shard)
    for sample in table["id"]:
        cloud = np.load(next(clean_source.glob(f"pcd/**/{sample}.npy"))).astype("f4").tobytes()
        needles = {"pcd.npy": cloud, "json": sample.encode()}
        for member, needle in needles.items():
            shard.write_bytes(flipped(data, data.index(needle) + 4))
            assert ("checksum-mismatch", sample, member) in places(validate(root).findings)


def test_an_inflated_copy_must_be_the_same_shard(copy):
    root, shard = copy("zstd", manifest=False)
    raw, data = shard.with_suffix(""), zstandard.decompress(shard.read_bytes())
    raw.write_bytes(data)
    assert (validate(root).findings, validate(root).samples) == ([], SAMPLES)
    shard.write_bytes(flipped(shard.read_bytes(), 2000))
    assert {finding.file for finding in validate(root).errors} == {str(shard)}


@pytest.mark.parametrize("manifest", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda index: index["shards"][0].update(samples=3),
        lambda index: index["shards"][0]["raw_data"].update(bytes=12),
        lambda index: index["shards"][0]["raw_data"]["hashes"].update(sha1="0" * 40),
        lambda index: index["shards"][0].pop("column_names"),
        lambda index: index["shards"].pop(),
        lambda index: index.update(version=1),
    ],
)
def test_an_index_that_does_not_describe_its_shards(copy, change, manifest):
    root, _ = copy("raw", manifest=manifest)
    index = json.loads((file := root / "train/index.json").read_text())
    change(index)
    file.write_text(json.dumps(index))
    assert not validate(root, strict=True).ok


@pytest.mark.slow
def test_what_mosaic_writes_is_validated_summarised_and_compared(tmp_path):
    script = """
        import sys, numpy as np
        from PIL import Image
        from streaming import MDSWriter
        columns = {"x": "ndarray:float32", "y": "int", "text": "str", "a": "jpeg", "b": "pil", "meta": "json"}
        for compression in (None, "zstd", "gz", "bz2", "br", "snappy", "nan"):
            options = dict(compression=None if compression == "nan" else compression, size_limit=8000)
            folder = f"{sys.argv[1]}/{compression}"
            with MDSWriter(out=folder, columns=columns, hashes=["xxh64"], **options) as out:
                for n in range(20):
                    x = np.full((n + 1, 4), np.nan if (compression, n) == ("nan", 7) else n, "f4")
                    picture = Image.new("RGB", (8 + n, 8), n)
                    out.write(dict(x=x, y=n % 2, text="é" * n, a=picture, b=picture, meta={"n": n}))
    """
    run_with("streaming", script, tmp_path)
    for name in ("None", "zstd", "gz", "bz2", "br", "snappy"):
        result = validate(tmp_path / name)
        assert (result.findings, result.samples, result.shards > 1) == ([], 20, True), name
        assert shardwright.stats(tmp_path / name)["label.y.cls"].tolist() == [0, 1] * 10
        assert shardwright.diff(tmp_path / "None", tmp_path / name).unchanged == 20
    assert [(f.code, f.member) for f in validate(tmp_path / "nan").findings] == [("not-finite", "x.npy")]
    assert [s.members for s in shardwright.diff(tmp_path / "gz", tmp_path / "nan").changed] == [
        {"x.npy": "changed"}
    ]
