"""The ways a store may be written, kept or broken, and what is read of it."""

import shutil
from collections import Counter

import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, BytesCodec, GzipCodec, ShardingCodec, TransposeCodec

from shardwright import DataError, UsageError
from shardwright.storage import local
from shardwright.stores.fields.format.grid import decode_times
from tests.support import codes
from tests.support.fields import check_case, recorded_store, sharded, small_sampler, summary, write_store
from tests.support.loopback import web_server

ARRAYS, ATTRIBUTES = recorded_store("global")
# What the case `wrap` needs.
NEEDED = {name: values for name, values in ARRAYS.items() if "sfc" not in name}
POSITION = [2021, 1, 1, 3, 0, 0]


def index_first(shape):
    sizes = sharded(shape)
    codec = ShardingCodec(chunk_shape=sizes["chunks"], index_codecs=[BytesCodec()], index_location="start")
    return {"chunks": sizes["shards"], "serializer": codec, "compressors": None}


LAYOUTS = {
    "v2 blosc": (2, lambda _: {"compressors": numcodecs.Blosc()}),
    "v2 raw": (2, lambda _: {"compressors": None, "dtype": ">f8"}),
    "v2 filtered": (
        2,
        lambda _: {
            "order": "F",
            "filters": [numcodecs.AsType("<f8", "<f4"), numcodecs.Shuffle(8)],
            "compressors": numcodecs.Zlib(1),
            "chunk_key_encoding": {"name": "v2", "separator": "/"},
        },
    ),
    "v3": (3, None),
    "v3 big-endian": (
        3,
        lambda _: {"serializer": BytesCodec(endian="big"), "compressors": GzipCodec(level=1)},
    ),
    "v3 transposed": (3, lambda shape: {"filters": TransposeCodec(order=range(len(shape))[::-1])}),
    "v3 sharded": (3, lambda shape: sharded(shape) | {"compressors": BloscCodec()}),
    "v3 index first": (3, index_first),
}


def write(path, layout, arrays=NEEDED):
    zarr_format, options = LAYOUTS[layout]
    return write_store(path, arrays, ATTRIBUTES, zarr_format=zarr_format, layout=options)


@pytest.fixture(scope="module")
def in_shards(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sharded") / "store", "v3 sharded", ARRAYS)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_encoding_gives_the_same(tmp_path, layout):
    check_case("wrap", write(tmp_path, layout))


def test_an_open_group_or_a_zip_file(world, tmp_path):
    check_case("wrap", zarr.open_group(world, mode="r"))
    with zarr.storage.ZipStore(shutil.make_archive(tmp_path / "store", "zip", world)) as store:
        check_case("wrap", store)


def test_times_as_xarray_writes_them(tmp_path):
    write(tmp_path, "v3", NEEDED | {"time": np.arange(10, 38)})
    zarr.open_array(tmp_path / "time").attrs["units"] = "hours since 2020-12-31 00:00:00"
    check_case("wrap", tmp_path)


@pytest.mark.parametrize("layout", ["v2 blosc", "v3 sharded"])
def test_chunks_that_zarr_left_out_hold_the_fill_value(tmp_path, layout):
    data = ARRAYS["data"].copy()
    data[:16], data[:, :, :, :20, :16] = 0, 0
    store = write(
        tmp_path, layout, {name: ARRAYS[name] for name in ("time", "lats", "lons")} | {"data": data}
    )
    fields = [["temperature", [], [114], [1, 1, 1], [28, 37, 48]]]
    (batch,) = small_sampler(store, fields=fields, n_size=[28, 185, 360], normalize=False).at(
        [2021, 1, 1, 13, 0, 180]
    )
    np.testing.assert_array_equal(batch.sources[0].squeeze(), data[:, 1, 1])


@pytest.mark.parametrize("layout", ["v2 blosc", "v3 sharded"])
def test_a_store_that_disappears_does_not_give_fill_values(tmp_path, layout):
    store = write(tmp_path / "disk", layout, ARRAYS)
    sampler = small_sampler(store, normalize=False)
    list(sampler.at([2021, 1, 1, 13, 0, 180]))
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    with pytest.raises(DataError, match="disappeared while it was read"):
        list(sampler.at([2021, 1, 1, 13, 0, 180]))


@pytest.fixture
def reads(monkeypatch):
    """Each read of a local file: its path, offset and size."""
    seen = []
    reader = local._LocalReader
    read_at, read_into = reader.read_at, reader.read_into
    monkeypatch.setattr(
        reader, "read_at", lambda r, at, n: seen.append((r._file.name, at, n)) or read_at(r, at, n)
    )
    monkeypatch.setattr(
        reader,
        "read_into",
        lambda r, at, to: seen.append((r._file.name, at, len(to))) or read_into(r, at, to),
    )
    return seen


def test_only_the_chunks_that_are_touched_are_read_and_each_once(world, reads):
    twice = [
        ["velocity_u", [], [96, 137], [1, 1, 1], [4, 6, 6]],
        ["temperature", [], [96], [1, 1, 1], [4, 6, 6]],
    ]
    batches = small_sampler(world, fields=twice, batch_size=3).at(
        [POSITION, POSITION, [2021, 1, 1, 0, 50, 90]]
    )
    reads.clear()
    list(batches)
    assert sorted(path.removeprefix(f"{world}/") for path, _, _ in reads) == [
        "data/1.0.0.0.0",
        "data/2.0.0.0.0",
        "normalization/global_norm/1.0.0.0",
    ]


def test_of_a_shard_only_the_index_and_the_touched_chunks_are_read(tmp_path, reads):
    write_store(
        tmp_path, NEEDED, ATTRIBUTES, zarr_format=3, layout=lambda s: sharded(s) | {"compressors": None}
    )
    fields = [["temperature", [], [114], [1, 1, 1], [4, 6, 6]]]
    batches = small_sampler(tmp_path, fields=fields, normalize=False).at([POSITION, POSITION])
    reads.clear()
    list(batches)
    # Steps 14 to 17, rows 15 to 20 and columns 45 to 2 lie in 2 x 2 x 2 chunks, and in 1 x 2 x 2 shards.
    chunk, index = 3 * 10 * 16 * 4, 2**5 * 16 + 4
    assert sum(size for _, _, size in reads) == 8 * chunk + 4 * index
    assert max(Counter(reads).values()) == 1


@pytest.mark.slow
def test_over_http(in_shards, world):
    for store in (in_shards, world):
        with web_server(store.parent) as server:
            check_case("surface_and_levels", f"{server.endpoint}/{store.name}")


@pytest.mark.slow
def test_on_s3(in_shards, world, s3):
    for name, store in {"sharded": in_shards, "usual": world}.items():
        sampler = small_sampler(s3.upload(store, name), num_samples=2)
        s3.server.reset()
        assert summary(sampler) == summary(small_sampler(world, num_samples=2))
        fetched = Counter((each.path, each.range) for each in s3.server.requests if each.method == "GET")
        assert set(fetched.values()) == {1}


@pytest.mark.parametrize("layout", ["v2 blosc", "v2 raw", "v3", "v3 sharded", "v3 transposed"])
@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_chunk_that_is_cut_short_is_named(tmp_path, layout, keep):
    store = write(tmp_path, layout, {name: ARRAYS[name] for name in ("time", "lats", "lons", "data")})
    for file in (store / "data").rglob("[0-9]*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[: int(file.stat().st_size * keep)])
    fields = [["temperature", [], [114], [1, 1, 1], [4, 6, 6]]]
    with pytest.raises(DataError, match=f"{store}/data") as caught:
        small_sampler(store, fields=fields, normalize=False)[0]
    assert codes(caught.value.findings) == ["damaged-field-store"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"time": None}, "no array `time`"),
        ({"time": np.arange(28)}, "datetime64"),
        ({"time": np.delete(ARRAYS["time"], 5)}, r"14:00:00 \(step 4\) is followed by 2020-12-31T16"),
        ({"time": ARRAYS["time"][::-1]}, "rise evenly"),
        ({"time": ARRAYS["time"][:-1]}, r"call for \(27, 2, 3, 37, 48\)"),
        ({"lats": 90 - ARRAYS["lats"]}, "colatitude"),
        ({"lats": ARRAYS["lats"] - 90}, "colatitude"),
        ({"lons": ARRAYS["lons"][:-1]}, "not 360"),
        ({"normalization/global_norm": None}, "normalize=False"),
        ({"res": [5, 5]}, "5 degrees of `res`"),
        ({"res": None}, "`res`"),
        ({"is_global": None}, "`is_global`"),
        ({"levels": ["top"]}, "`levels`"),
    ],
)
def test_a_store_whose_parts_disagree(tmp_path, changes, words):
    arrays, attributes = (
        {name: value for name, old in part.items() if (value := changes.get(name, old)) is not None}
        for part in (
            {name: values for name, values in NEEDED.items() if name != "normalization/norm"},
            ATTRIBUTES,
        )
    )
    with pytest.raises(DataError, match=f"{tmp_path}.*{words}") as caught:
        small_sampler(write_store(tmp_path, arrays, attributes))
    assert codes(caught.value.findings) == ["bad-field-store"]


def test_what_is_no_store(world, tmp_path):
    for wrong, words in ((tmp_path / "absent", "does not exist"), (None, "must be a path")):
        with pytest.raises(UsageError, match=words):
            small_sampler(wrong)
    for wrong in (tmp_path, world / "data", world / ".zattrs"):
        with pytest.raises(DataError, match="not a Zarr group"):
            small_sampler(wrong)
    (tmp_path / "zarr.json").write_text("{")
    with pytest.raises(DataError, match="cannot be read"):
        small_sampler(tmp_path)


@pytest.mark.parametrize(
    ("units", "calendar", "value", "expected"),
    [
        ("hours since 1-1-1 00:00:0.0", "standard", 17067072, "1948-01-01"),  # As NCEP's reanalysis has it.
        ("hours since 0001-01-01", "proleptic_gregorian", 17067072, "1948-01-03"),
        ("days since 1800-1-1 00:00:0.0", "Gregorian", 1.5, "1800-01-02T12"),
        ("minutes since 2000-01-01T06:00:00+02:00", "standard", 30, "2000-01-01T04:30"),
        ("seconds since 1970-01-01 00:00:00 UTC", "standard", 86400, "1970-01-02"),
    ],
)
def test_cf_times(units, calendar, value, expected):
    assert decode_times(np.array([value]), {"units": units, "calendar": calendar}) == [
        np.datetime64(expected)
    ]


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"units": "hours since then"},
        {"units": "months since 2000-01-01"},
        {"units": "days since 2000-1-1", "calendar": "noleap"},
    ],
)
def test_times_that_are_no_real_dates_are_refused(attributes):
    with pytest.raises(DataError, match="`time` holds"):
        decode_times(np.arange(2), attributes)
