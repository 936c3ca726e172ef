import json
import math
import shutil
import tracemalloc

import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given
from hypothesis import strategies as st

from shardwright import DataError, UsageError, validate
from shardwright.stores.fields.rechunk.rechunk import rechunk_fields
from shardwright.stores.fields.rechunk.shapes import choose_shapes
from tests.support import codes, run
from tests.support.fields import (
    CASES,
    check_case,
    read_case,
    recorded_store,
    sharded,
    small_sampler,
    write_store,
)
from tests.support.loopback import web_server

ARRAYS, ATTRIBUTES = recorded_store("global")
SMALL = {"chunks": (5, 16, 20), "shard_size": "200kB"}


@pytest.fixture(scope="module")
def pair(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("rechunk")
    source = write_store(folder / "usual", ARRAYS, ATTRIBUTES)
    rechunk_fields(source, folder / "out", cluster=client, **SMALL)
    return source, folder / "out"


@pytest.fixture
def usual(pair):
    return pair[0]


@pytest.fixture
def out(pair, tmp_path):
    return shutil.copytree(pair[1], tmp_path / "out")


def assert_holds(store, arrays):
    group = zarr.open_group(store, mode="r")
    assert dict(group.attrs) == ATTRIBUTES
    for name, values in arrays.items():
        np.testing.assert_array_equal(group[name][...], values, err_msg=name)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failure(function, *arguments, **options):
    with pytest.raises(DataError) as caught:
        function(*arguments, **options)
    return caught.value.findings


def test_zarr_reads_the_same_values_from_shards(out):
    assert_holds(out, ARRAYS)
    data = zarr.open_array(out / "data", mode="r")
    assert (data.chunks, data.shards, data.dtype) == ((5, 1, 1, 16, 20), (5, 1, 3, 48, 60), np.float32)


@pytest.mark.parametrize("name", [name for name in CASES if read_case(name)["store"] == "global"])
def test_atmoreps_results(pair, name):
    check_case(name, pair[1])


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_all_else_in_the_store_is_kept(tmp_path, client, zarr_format):
    arrays = {name: ARRAYS[name].copy() for name in ("time", "lats", "lons", "data_sfc")}
    arrays["data_sfc"][:12], arrays["data_sfc"][20, 0, 3] = 0, np.nan
    layout = sharded if zarr_format == 3 else lambda _: {"dtype": ">f4"}
    source = write_store(tmp_path / "in", arrays, ATTRIBUTES, zarr_format=zarr_format, layout=layout)
    more = {
        "static/mask": np.zeros((37, 48), bool),
        "static/names": np.array(["land", "sea"]),
        "version": np.array(3),
        "nothing": np.zeros((0, 2)),
    }
    group = zarr.open_group(source)
    for name, values in more.items():
        group.create_array(name, data=values)
    group["static"].attrs["by"] = group["data_sfc"].attrs["by"] = "us"
    rechunk_fields(source, tmp_path / "out", cluster=client, **SMALL)
    assert_holds(tmp_path / "out", arrays | more)
    assert validate(tmp_path / "out", cluster=client).findings == []
    copy = zarr.open_group(tmp_path / "out", mode="r")
    assert copy["static"].attrs["by"] == copy["data_sfc"].attrs["by"] == "us"
    assert rechunk_fields(source, tmp_path / "out", **SMALL).blocks_written == 0


def test_a_lost_shard_is_an_error_and_only_it_is_written_again(usual, out, client):
    before = files(out)
    (out / "data/c/3/0/0/0/0").unlink()
    (finding,) = failure(list, small_sampler(out).at([2021, 1, 1, 3, 0, 0]))
    assert (finding.code, finding.file) == ("damaged-field-store", str(out / "data/c/3/0/0/0/0"))
    assert rechunk_fields(usual, out, cluster=client, **SMALL).blocks_written == 1
    assert files(out) == before


def test_a_flipped_bit_is_never_sampled(out):
    shard = out / "data/c/0/0/0/0/0"
    data = bytearray(shard.read_bytes())
    data[100] ^= 1
    shard.write_bytes(data)
    fields = [["velocity_u", [], [96], [1, 1, 1], [4, 6, 6]]]
    batches = small_sampler(out, fields=fields).at([2020, 12, 31, 13, 75, 22.5])
    assert codes(failure(list, batches)) == ["damaged-field-store"]


def test_validate_names_every_damaged_file_and_the_remedy_works(usual, out, client):
    before, whole = files(out), validate(out, cluster=client)
    chunks = sorted(out / name for name in before if "c" in name.parts)
    assert (whole.ok, whole.kind, whole.shards) == (True, "fields", len(chunks))
    assert whole.size == sum(file.stat().st_size for file in chunks)

    # The first and last file of each array but the coordinates, without which the store does not open.
    arrays = [
        [file for file in chunks if out / name in file.parents] for name in ARRAYS if ARRAYS[name].ndim > 1
    ]
    lost, *flipped = damaged = sorted({file for array in arrays for file in (array[0], array[-1])})
    lost.unlink()
    for number, file in enumerate(flipped):
        data = bytearray(file.read_bytes())
        data[number * (len(data) - 1) // (len(flipped) - 1)] ^= 1
        file.write_bytes(data)
    assert [finding.file for finding in validate(out, quick=True).findings] == [str(lost)]
    found = validate(out, cluster=client).findings
    assert {(finding.code, finding.file) for finding in found} == {
        ("damaged-field-store", str(file)) for file in damaged
    }

    for file in flipped:
        file.unlink()
    rechunk_fields(usual, out, cluster=client, **SMALL)
    assert files(out) == before


def test_validate_finds_a_flipped_bit_in_any_chunk_of_a_shard_at_the_edge(out, client):
    shard = max((out / "data/c").glob("*/0/0/0/0"), key=lambda file: int(file.parts[-5]))
    sound = shard.read_bytes()
    for position in np.linspace(0, len(sound) - 1, 6, dtype=int):
        shard.write_bytes(sound[:position] + bytes([sound[position] ^ 4]) + sound[position + 1 :])
        assert [finding.file for finding in validate(out, cluster=client).findings] == [str(shard)]


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("zarr.json", "unfinished-field-store"),
        ("data_sfc/zarr.json", "bad-field-store"),
        ("lons/c/0", "damaged-field-store"),
        ("time/c/0", "damaged-field-store"),
    ],
)
def test_validate_misses_any_kind_of_file(out, file, code):
    (out / file).unlink()
    assert codes(validate(out, quick=True).findings) == [code]


def test_a_stopped_run_is_no_store_and_goes_on(usual, pair, tmp_path, client, monkeypatch):
    from shardwright.stores.fields.rechunk import copying

    encode, calls = copying.encode_shard, iter(range(1000))

    def fill_the_disk(*arguments):
        if next(calls) >= 9:
            raise OSError(28, "No space left on device")
        return encode(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(copying, "encode_shard", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            rechunk_fields(usual, tmp_path, cluster=client, **SMALL)
    assert codes(failure(small_sampler, tmp_path)) == ["unfinished-field-store"]
    with pytest.raises(FileNotFoundError):
        zarr.open_group(tmp_path, mode="r")
    result = rechunk_fields(usual, tmp_path, cluster=client, **SMALL)
    assert 0 < result.blocks_written < result.blocks
    assert files(tmp_path) == files(pair[1])


def test_all_damaged_chunks_are_reported_at_once(usual, tmp_path, client):
    source = shutil.copytree(usual, tmp_path / "in")
    damaged = [source / "data/1.0.0.0.0", source / "data_sfc/3.0.0.0"]
    for file in damaged:
        file.write_bytes(file.read_bytes()[:-9])
    findings = failure(rechunk_fields, source, tmp_path / "out", cluster=client, **SMALL)
    assert [finding.file for finding in findings] == list(map(str, damaged))


def test_a_changed_source_or_other_chunks_need_overwrite(usual, tmp_path, client):
    source, out = shutil.copytree(usual, tmp_path / "in"), tmp_path / "out"
    rechunk_fields(source, out, cluster=client)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="overwrite="):
        rechunk_fields(source, out, **SMALL)
    zarr.open_array(source / "data")[0] = 7
    with pytest.raises(UsageError, match="overwrite="):
        rechunk_fields(source, out)
    shutil.rmtree(source / "data_sfc")
    rechunk_fields(source, out, overwrite=True, cluster=client)
    assert (zarr.open_array(out / "data", mode="r")[0] == 7).all()
    assert (out / "notes.txt").exists()
    assert not (out / "data_sfc").exists()


def test_the_source_and_others_folders_are_left_alone(usual, tmp_path):
    other = shutil.copytree(usual, tmp_path / "other")
    before = files(usual)
    for target in (usual, usual / "inside", usual.parent, other):
        with pytest.raises(UsageError, match="Choose"):
            rechunk_fields(usual, target, overwrite=True)
    assert files(usual) == files(other) == before


def test_memory_does_not_grow_with_the_store(tmp_path, client):
    steps, rows, columns = 96, 181, 360
    arrays = {
        "time": np.arange(steps).astype("M8[h]").astype("M8[s]"),
        "lats": np.arange(rows, dtype=float),
        "lons": np.arange(columns, dtype=float),
        "data_sfc": np.ones((steps, 2, rows, columns), "f4"),
    }
    source = write_store(tmp_path / "in", arrays, {"fields_sfc": ["a", "b"], "res": [1, 1], "is_global": 1})
    tracemalloc.start()
    try:
        rechunk_fields(
            source, tmp_path / "out", chunks=(8, 181, 180), shard_size="3MB", cluster=client, workers=1
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < arrays["data_sfc"].nbytes / 3


@given(st.tuples(*(st.integers(1, most) for most in (400_000, 7, 137, 721, 1440))), st.integers(10**6, 10**9))
def test_a_block_is_whole_shards_and_of_bounded_size(source_chunk, shard_size):
    array = zarr.create_array({}, shape=(400_000, 7, 137, 721, 1440), chunks=source_chunk, dtype="f4")
    shapes = choose_shapes(array, "data", (8, 32, 64), shard_size)
    assert not np.mod(shapes.file, shapes.chunk).any()
    assert not np.mod(shapes.block, shapes.file).any()
    assert 4 * math.prod(shapes.file) <= shard_size
    assert 4 * math.prod(shapes.block) <= max(8 * math.prod(source_chunk), shard_size)


def test_each_chunk_of_a_usual_era5_store_is_one_block():
    array = zarr.create_array({}, shape=(376_944, 7, 5, 721, 1440), chunks=(8, 7, 5, 721, 1440), dtype="f4")
    shapes = choose_shapes(array, "data", (8, 32, 64), 200_000_000)
    assert (shapes.file, shapes.block) == ((8, 1, 5, 736, 1472), (8, 7, 5, 736, 1472))


def test_the_command(usual, tmp_path):
    call = ["fields", "rechunk", usual, tmp_path / "out", "--dashboard", "off"]
    assert "Wrote 9 arrays" in run(*call).stdout
    assert "up to date" in run(*call).stdout
    assert "files of fields" in run("validate", tmp_path / "out", "--quick").stdout
    assert json.loads(run(*call, "--json").stdout)["blocks_written"] == 0
    for wrong in (["--chunks", "8,32"], ["--chunks", "0,1,1"], ["--shard-size", "big"]):
        assert run(*call, *wrong).exit_code == 2
    assert run("fields", "rechunk", tmp_path / "absent", tmp_path / "new").exit_code == 2
    assert run("fields", "rechunk", usual / "data", tmp_path / "new").exit_code == 1
    assert not (tmp_path / "new").exists()


@pytest.mark.slow
def test_from_http_to_s3_and_back(usual, s3, tmp_path, client):
    with web_server(usual.parent) as server:
        rechunk_fields(f"{server.endpoint}/{usual.name}", f"{s3.url}/out", cluster=client, **SMALL)
        assert rechunk_fields(f"{server.endpoint}/{usual.name}", f"{s3.url}/out", **SMALL).blocks_written == 0
    check_case("wrap", f"{s3.url}/out")
    assert validate(f"{s3.url}/out", cluster=client).findings == []
    rechunk_fields(f"{s3.url}/out", tmp_path, cluster=client)
    assert_holds(tmp_path, ARRAYS)
    (lost := tmp_path / "data/c/0/0/0/0/0").unlink()
    with web_server(tmp_path.parent) as server:
        (finding,) = validate(f"{server.endpoint}/{tmp_path.name}", cluster=client).findings
    assert finding.file == f"{server.endpoint}/{lost.relative_to(tmp_path.parent)}"


def test_arrays_that_the_user_adds_are_theirs(usual, out, client):
    zarr.open_group(out).create_array("normalization/mine", data=np.arange(3))
    rechunk_fields(usual, out, overwrite=True, cluster=client)
    assert zarr.open_group(out)["normalization/mine"][:].tolist() == [0, 1, 2]


def test_a_lost_file_is_missed_in_an_open_group_too(out):
    shutil.rmtree(out / "data/c")
    with pytest.raises(DataError, match="missing"):
        next(iter(small_sampler(zarr.open_group(out, mode="r"))))


@pytest.mark.slow
def test_a_web_server_s_store_is_copied_whole_and_told_from_another(usual, tmp_path, client):
    for name in "ab":
        zarr.open_group(shutil.copytree(usual, tmp_path / "web" / name)).create_array(
            "orography", data=np.ones(3)
        )
        zarr.consolidate_metadata(tmp_path / "web" / name)
    with web_server(tmp_path / "web") as server:
        rechunk_fields(f"{server.endpoint}/a", tmp_path / "out", cluster=client)
        assert zarr.open_group(tmp_path / "out")["orography"][:].tolist() == [1, 1, 1]
        with pytest.raises(UsageError, match="other input"):
            rechunk_fields(f"{server.endpoint}/b", tmp_path / "out", cluster=client)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_xarray_s_missing_values_stay_missing(tmp_path, client, zarr_format):
    data = np.full_like(ARRAYS["data"], np.nan)
    source = write_store(
        tmp_path / "in", {k: v for k, v in ARRAYS.items() if k != "data"}, ATTRIBUTES, zarr_format=zarr_format
    )
    written = xarray.Dataset({"data": (list("tflyx"), data)})
    written.to_zarr(
        tmp_path / "x", zarr_format=zarr_format, encoding={"data": {"_FillValue": -9999}}, consolidated=False
    )
    shutil.move(tmp_path / "x/data", source / "data")
    rechunk_fields(source, tmp_path / "out", cluster=client)
    for store in (source, tmp_path / "out"):
        assert np.isnan(next(iter(small_sampler(store))).sources[0]).all()
    shutil.move(tmp_path / "out/data", tmp_path / "y/data")
    shutil.copy(tmp_path / "out/zarr.json", tmp_path / "y")
    assert xarray.open_zarr(tmp_path / "y", consolidated=False, chunks=None)["data"].isnull().all()


def test_a_sampler_notices_that_its_store_was_replaced(usual, client, tmp_path):
    rechunk_fields(usual, tmp_path / "out", cluster=client, **SMALL)
    sampler = small_sampler(tmp_path / "out")
    next(iter(sampler))
    other = write_store(tmp_path / "other", ARRAYS | {"data": ARRAYS["data"] + 1}, ATTRIBUTES)
    rechunk_fields(other, tmp_path / "out", cluster=client, overwrite=True, **SMALL)
    with pytest.raises(DataError, match="written anew"):
        next(iter(sampler))
