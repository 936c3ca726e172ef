import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from shardwright import FieldSampler, UsageError
from tests.support.fields import (
    CASES,
    RECORDED,
    check_case,
    points_of,
    read_case,
    recorded_store,
    small_sampler,
    write_store,
)

ARRAYS, ATTRIBUTES = recorded_store("global")
NOON = [2021, 1, 1, 12]


def plain_store(lats, lons, is_global, times=("2021-01-01T12",)):
    """One surface field, in memory."""
    arrays = {"time": np.array(times, "M8[s]"), "lats": lats, "lons": lons}
    arrays["data_sfc"] = np.zeros((len(times), 1, len(lats), len(lons)), "f4")
    res = [lats[1] - lats[0], lons[1] - lons[0]]
    attributes = {"fields_sfc": ["t2m"], "res": res, "is_global": is_global}
    return write_store(zarr.storage.MemoryStore(), arrays, attributes), res


def plain_sampler(store, res, tokens, size=(1, 1), **options):
    n_size = [1, *(np.multiply(tokens, size) * res)]
    return FieldSampler(
        store, [["t2m", [], [0], [1, *tokens], [1, *size]]], n_size, 1000, normalize=False, **options
    )


@pytest.mark.parametrize("name", CASES)
def test_atmoreps_results(field_stores, name):
    check_case(name, field_stores[read_case(name)["store"]])


@pytest.mark.parametrize("stride", [1, 3])
def test_random_windows_hold_what_their_indices_say(world, stride):
    sampler = small_sampler(world, time_sampling=stride, batch_size=5)
    for batch in sampler:
        winds, surface = map(points_of, batch.sources)
        for sample, (t, y, x) in enumerate(zip(batch.time_idx, batch.lat_idx, batch.lon_idx, strict=True)):
            assert set(np.diff(t)) == {stride}
            month = np.where(ARRAYS["time"][t] < np.datetime64("2021"), 11, 12)
            raw = ARRAYS["data"][:, 0, 2][np.ix_(t, y, x)]
            mean, deviation = ARRAYS["normalization/global_norm"][month, :, 0, 2].T[..., None, None]
            np.testing.assert_array_equal(winds[0, sample], (raw - mean) / deviation)
            raw = ARRAYS["data_sfc"][:, 1][np.ix_(t, y, x)]
            mean, deviation = (ARRAYS["normalization/norm_sfc"][:, n, 1][np.ix_(month, y, x)] for n in (0, 1))
            np.testing.assert_array_equal(surface[0, sample], (raw - mean) / deviation)


def test_each_sample_has_its_own_time_and_the_last_batch_is_kept(world):
    positions = [[2021, 1, 1, hour, 0, 0] for hour in (1, 2, 3, 13, 4)]
    sampler = small_sampler(world, time_sampling=2)
    hours = [[time.hour for time in batch.times[:, -1].tolist()] for batch in sampler.at(positions)]
    assert hours == [[1, 2], [3, 13], [4]]
    assert [len(batch.times) for batch in sampler.at(positions, batch_size=3)] == [3, 2]
    assert len(sampler.at(positions[0])) == 1


def test_a_longitude_may_be_written_in_any_turn(world):
    (batch,) = small_sampler(world).at([[*NOON, 0, lon] for lon in (-7.5, 352.5, 712.5)], batch_size=3)
    assert batch.lon_idx.tolist() == [[44, 45, 46, 47, 0, 1]] * 3


def test_a_region_west_of_greenwich():
    store, res = plain_store(np.arange(30.0, 40), np.arange(-20.0, 10), False)
    (batch,) = plain_sampler(store, res, (3, 3)).at([[*NOON, 55, lon] for lon in (-1, 359, 0)])
    assert batch.lons.tolist() == [[-2, -1, 0], [-2, -1, 0], [-1, 0, 1]]


@pytest.mark.parametrize("step", [0.1, 0.3])
def test_windows_keep_their_size_and_place_on_awkward_grids(step):
    width = round(360 / step)
    store, res = plain_store(np.arange(4) * step, np.arange(width) * step, True)
    centres = np.arange(0, width, 7)
    positions = [[*NOON, 90 - 2 * step, round(centre * step, 1)] for centre in centres]
    (batch,) = plain_sampler(store, res, (1, 6), (2, 9)).at(positions)
    np.testing.assert_array_equal(batch.lon_idx, (centres[:, None] + np.arange(-27, 27)) % width)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 3), st.integers(1, 3), st.booleans(), st.data())
def test_tiles_cover_every_point(ny, nx, ky, kx, is_global, data):
    height = data.draw(st.sampled_from([12, 13, 14]))
    store, res = plain_store(np.linspace(0, 180, height), np.arange(15) * 24.0, is_global)
    overlap = data.draw(st.integers(0, ny // 2)), data.draw(st.integers(0, nx // 2))
    (batch,) = plain_sampler(store, res, (ny, nx), (ky, kx)).tiles([NOON], overlap)
    seen = np.zeros((height, 15), bool)
    seen[batch.lat_idx[:, :, None], batch.lon_idx[:, None, :]] = True
    assert seen.all()
    assert is_global or (np.diff(batch.lon_idx) == 1).all()


def test_the_row_that_atmoreps_tiling_misses_gets_a_tile():
    store, res = plain_store(np.arange(13) * 15.0, np.arange(4) * 90.0, True)
    (batch,) = plain_sampler(store, res, (4, 4)).tiles(NOON)
    assert batch.lat_idx[:, 0].tolist() == [0, 4, 8, 9]


def test_a_zero_deviation_divides_by_one_and_nan_passes(tmp_path):
    arrays = {name: values.copy() for name, values in ARRAYS.items()}
    arrays["normalization/norm_sfc"][:, 1] = 0
    arrays["data_sfc"][:, 1, 18, 0] = np.nan
    (batch,) = small_sampler(write_store(tmp_path, arrays, ATTRIBUTES)).at([*NOON, 0, 22.5])
    expected = arrays["data_sfc"][23:27, 1, 15:21, :6] - arrays["normalization/norm_sfc"][12, 0, 1, 15:21, :6]
    np.testing.assert_array_equal(points_of(batch.sources[1])[0, 0], expected)


def test_denormalize_gives_the_stored_values_back(world):
    position = [2021, 1, 1, 1, 20, 0]
    sampler = small_sampler(world)
    (batch,), (stored,) = sampler.at(position), small_sampler(world, normalize=False).at(position)
    np.testing.assert_array_equal(
        points_of(stored.sources[1])[0, 0, :, :, 3:], ARRAYS["data_sfc"][12:16, 1, 11:17, :3]
    )
    for field in (0, 1):
        np.testing.assert_allclose(sampler.denormalize(batch, field), stored.sources[field], atol=1e-4)
    means = sampler.denormalize(batch, 0, np.zeros_like(batch.sources[0]))
    assert (
        means[0, 0, :, 0, 0, 0, 0, 0].tolist() == ARRAYS["normalization/global_norm"][11:, 0, 0, 2].tolist()
    )
    with pytest.raises(UsageError, match="shape"):
        sampler.denormalize(batch, 0, batch.sources[1])


def test_weights_are_near_atmoreps_on_its_own_grid():
    store, res = plain_store(np.arange(721) / 4, np.arange(2) / 4, False)
    (batch,) = plain_sampler(store, res, (721, 2)).tiles(NOON)
    np.testing.assert_allclose(
        batch.lat_weights[0], np.load(RECORDED / "lat_weights.npz")["weights"], atol=0.0044
    )


def test_the_hook_chooses_tokens_and_gets_their_weights(world):
    def mask(sources, token_infos):
        sources[0][:] = 0
        return len(token_infos), [[[[3], [12, 23]], [[], [15]]], [[[2], [3]]]]

    sampler = small_sampler(world, pre_batch=mask, compute_weights=True)
    (batch,) = sampler.at([[*NOON, 0, 0], [*NOON, 60, 0]])
    assert batch.prepared[0] == 2
    assert not batch.sources[0].any()
    latitudes = [
        [[[0, -5, -10]], [[75, 70, 65], [60, 55, 50]], np.empty((0, 3)), [[60, 55, 50]]],
        [[[-5, -10]], [[75, 70]]],
    ]
    for found, expected in zip(batch.weights, latitudes, strict=True):
        for weights, rows in zip(found, expected, strict=True):
            np.testing.assert_allclose(weights, np.cos(np.radians(rows)), atol=1e-6)
    with pytest.raises(UsageError, match="0 to 23"):
        batch.token_weights(0, [24])
    with pytest.raises(UsageError, match=r"\[field\]\[level\]\[sample\]"):
        small_sampler(world, pre_batch=lambda *_: None, compute_weights=True)[0]


def test_an_unknown_normalisation_is_local_with_a_warning(world):
    field = ["t2m", [], [0], [1, 3, 1], [4, 2, 6], [], "Global"]
    with pytest.warns(UserWarning, match="taken as 'local'"):
        sampler = small_sampler(world, fields=[field])
    np.testing.assert_array_equal(sampler[0].sources[0], small_sampler(world)[0].sources[1])


def field(name="velocity_u", levels=(96,), tokens=(2, 2, 3)):
    return {"fields": [[name, [], levels, tokens, [2, 3, 2]]]}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (field("wind"), "no field 'wind'.*velocity_u, temperature.*total_precip, t2m"),
        (field(levels=[100]), "level 100.*96, 114, 137"),
        (field(levels=[0]), "level 0"),
        (field("t2m"), "level 0, it has: total_precip, t2m"),
        (field(levels=[]), "levels of 'velocity_u'"),
        (field(tokens=[2, 2, 2]), "4 x 6 x 4 points.*4 x 6 x 6"),
        (field(tokens=[2, 2]), "token counts"),
        ({"fields": field()["fields"][0]}, "Each entry of fields"),
        ({"fields": []}, "a list for each field"),
        ({"n_size": [4, 31, 45]}, "steps of 5 x 7.5"),
        ({"n_size": [4, 30]}, "n_size must be"),
        ({"n_size": [4, 190, 45]}, "37 x 48 points"),
        ({"time_sampling": 10}, "spans 31 steps.*28 steps from 2020-12-31T10"),
        ({"time_sampling": 0}, "time_sampling"),
        ({"years": [2021, 2022]}, "no step in 2022.*2020-12-31"),
        ({"years": [2020], "time_sampling": 5}, "No window"),
        ({"batch_size": 0}, "batch_size"),
        ({"num_samples": 1}, "at least 2"),
        ({"compute_weights": True}, "pre_batch"),
    ],
)
def test_what_the_store_lacks_is_refused_with_what_it_has(world, changes, words):
    with pytest.raises(UsageError, match=words):
        small_sampler(world, **changes)


@pytest.mark.parametrize(
    ("positions", "words"),
    [
        ([], "one or more rows"),
        ([NOON], "one or more rows"),
        ([[*NOON, 0, 0], NOON], "one or more rows"),
        ([[*NOON, np.nan, 0]], "one or more rows"),
        ([[2021, 2, 30, 0, 0, 0]], "not a time"),
        ([[2021, 1, 1, 24, 0, 0]], "not a time"),
        ([[2021, 1, 1, 14, 0, 0]], "no step at 2021-01-01T14.*to 2021-01-01T13"),
        ([[2021, 1, 1, 1.5, 0, 0]], "no step at 2021-01-01T01:30"),
        ([[2020, 12, 31, 12, 0, 0]], "first window ends at 2020-12-31T13"),
        ([[*NOON, 0, 0], [*NOON, 80, 0]], "position 1.*latitudes 75 to -80 and any longitude"),
        ([[*NOON, -85, 0]], "leaves the grid"),
    ],
)
def test_positions_are_refused_before_any_batch(world, positions, words):
    with pytest.raises(UsageError, match=words):
        small_sampler(world).at(positions)


def test_a_regional_window_does_not_wrap(field_stores):
    sampler = small_sampler(field_stores["regional"], n_size=[4, 1.5, 1.5])
    for longitude in (5.5, 12.5):
        with pytest.raises(UsageError, match=r"longitudes 5\.75 to 12\.25"):
            sampler.at([2021, 2, 1, 0, 52, longitude])


def test_too_much_overlap(world):
    with pytest.raises(UsageError, match=r"The most is \(1, 1\)"):
        small_sampler(world).tiles([NOON], (0, 2))


def test_a_month_without_statistics(tmp_path):
    short = {"normalization/global_norm": ARRAYS["normalization/global_norm"][:12]}
    store = write_store(tmp_path, ARRAYS | short, ATTRIBUTES)
    assert len(list(small_sampler(store, years=[2020]))) == 7
    for use in (list, lambda sampler: sampler.tiles(NOON)):
        with pytest.raises(UsageError, match=r"no statistics for 2021-01.*12 months from 2020-01"):
            use(small_sampler(store))
