import codecs
import contextlib
import io
import pickle
import weakref
from collections import OrderedDict, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright import DataError
from shardwright.codecs.plain_pickle import load_plain, load_saved_dict
from tests.support import codes

SHARED = np.arange(7.0)
PLAIN = {
    np.str_("Fußgänger"): [
        np.float32(1.5),
        np.int64(-3),
        np.bool_(True),
        np.str_(""),
        None,
        2**70,
        b"\xff",
        b"",
    ],
    "arrays": (
        SHARED,
        SHARED,
        np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3)),
        np.zeros((0, 4), "f4"),
    ),
    "text": np.array(["Car", "Van"]),
    "containers": [OrderedDict(a=1), defaultdict(list, b=[2]), {3}, frozenset([4]), ()],
}


def refusal(data):
    with pytest.raises(DataError) as caught:
        load_plain(data)
    return codes(caught.value.findings)


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_comes_back(protocol):
    np.testing.assert_equal(load_plain(pickle.dumps(PLAIN, protocol)), PLAIN)


def test_pickles_of_numpy_1_are_read():
    data = pickle.dumps(PLAIN, 2).replace(b"numpy._core", b"numpy.core")
    assert b"numpy.core" in data
    np.testing.assert_equal(load_plain(data), PLAIN)


class Calls:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_no_code_is_run(tmp_path, protocol):
    data = pickle.dumps({"Car": [Calls(open, str(tmp_path / "made"), "w")]}, protocol)
    assert refusal(data) == ["unsafe-pickle"]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "value", [np.array([1, "a"], object), np.zeros(1, "i4,O"), Calls(np.ndarray, (2**40,))]
)
def test_numpy_is_not_asked_for_objects_or_raw_memory(value):
    assert refusal(pickle.dumps(value)) == ["unsafe-pickle"]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"version https",
        b"\x80\x04]r\xff\xff\xff\x7f.",
        b"\x80\x05\x96" + (2**40).to_bytes(8, "little") + b".",
        b"\x80\x04\x95" + (2**40).to_bytes(8, "little") + b"N.",
        b"\x80\x04})" + b"\x85" * 1_000_000 + b"Ns.",
        b"\x80\x04})\x94" + b"".join(b"h%c\x86\x94" % n for n in range(100)) + b"Ns.",
    ],
    ids=["empty", "text", "memo index", "length", "frame", "deep tuple", "doubling tuple"],
)
def test_damage_that_would_exhaust_the_unpickler_is_refused(data):
    assert refusal(data) == ["damaged-pickle"]


LONG_TEXT, LONG_LIST = "x" * 100_000, list(range(20_000))
LONG_STATE = np.zeros(100_000, "u1").__reduce__()


@pytest.mark.parametrize(
    "reduced",
    [(codecs.encode, (LONG_TEXT, "latin1")), (set, (LONG_LIST,)), LONG_STATE],
    ids=["text", "list", "array"],
)
def test_a_value_that_is_copied_over_and_over_is_refused(reduced):
    def copies(count):
        calls = [Calls(None) for _ in range(count)]
        for call in calls:
            call.reduced = reduced
        return pickle.dumps(calls)

    assert len(load_plain(copies(3))) == 3
    with pytest.raises(DataError, match="repeats a value"):
        load_plain(copies(200))


def test_a_pickle_cannot_set_attributes_of_a_function():
    assert refusal(b"cbuiltins\nset\n}S'name'\nNsb.") == ["damaged-pickle"]


def frame(body, size=None):
    return b"\x95" + (len(body) if size is None else size).to_bytes(8, "little") + body


@pytest.mark.parametrize(
    "data",
    [frame(b"J\x01\x00\x00\x00.", 3), frame(b"C\x03abc.", 4), frame(frame(b"]\x94N."), 10)],
    ids=["in a number", "in bytes", "in a frame"],
)
def test_a_frame_that_ends_inside_an_instruction_is_refused(data):
    with pytest.raises(DataError, match="frames do not match"):
        load_plain(b"\x80\x04" + data)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_pickle_of_many_frames_is_read(protocol):
    value = [[b"x" * size, "y" * size, list(range(size))] for size in (1, 40_000, 65_535, 65_536, 200_000, 2)]
    assert load_plain(pickle.dumps(value, protocol)) == value


def test_every_truncation_is_refused():
    data = pickle.dumps(PLAIN)
    assert {code for size in range(len(data)) for code in refusal(data[:size])} == {"damaged-pickle"}


@settings(max_examples=300)
@given(
    st.integers(0, 5), st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), min_size=1, max_size=3)
)
def test_changed_bytes_raise_nothing_but_findings(protocol, changes):
    data = bytearray(pickle.dumps(PLAIN, protocol))
    for place, value in changes:
        data[place % len(data)] = value
    with contextlib.suppress(DataError):
        load_plain(bytes(data))


def saved(value):
    np.save(file := io.BytesIO(), {"value": value}, allow_pickle=True)
    return file.getvalue()


def nested(levels, width):
    value = 0
    for _ in range(levels):
        value = [value] * width
    return value


def holding_itself():
    value = {}
    value["again"] = value
    return value


@pytest.mark.parametrize(
    "value",
    [holding_itself(), nested(100, 1), nested(60, 2), {10**5000: 0}, [LONG_TEXT] * 99, [np.ones(9999)] * 99],
    ids=["loop", "deep", "doubling", "long key", "one text", "one array"],
)
def test_a_saved_dict_that_cannot_be_walked_is_refused(value):
    with pytest.raises(DataError) as caught:
        load_saved_dict(saved(value))
    assert codes(caught.value.findings) == ["damaged-pickle"]


@pytest.mark.parametrize("value", [nested(99, 1), nested(2, 900)], ids=["deep", "repeated"])
def test_a_saved_dict_within_the_limits_is_read(value):
    assert load_saved_dict(saved(value)) == {"value": value}


def test_the_arrays_of_a_saved_dict_are_freed():
    array = weakref.ref(load_saved_dict(saved(np.ones(3)))["value"])
    assert array() is None
