import pytest

from shardwright import DataError
from shardwright.codecs.json_values import MAX_JSON_DEPTH, parse_json


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (b'\xef\xbb\xbf{"a": "\xc3\xa9"}', {"a": "é"}),
        (memoryview(b"[1, Infinity]"), [1, float("inf")]),
        ('"\\"' + "[" * 500 + '"', '"' + "[" * 500),
        ("[" + "[], " * 500 + "1]", [[]] * 500 + [1]),
    ],
    ids=range(4),
)
def test_sound_json_is_read(source, value):
    assert parse_json(source) == value


def test_nesting_is_read_up_to_the_limit():
    assert str(parse_json(nested(MAX_JSON_DEPTH))) == nested(MAX_JSON_DEPTH)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (nested(MAX_JSON_DEPTH + 1), "levels deep"),
        ('{"a":' * 100_000, "levels deep"),
        ("{'a': 1}", "character 2"),
        (b'"\xff"', "not UTF-8 at byte 1"),
        ("[NaN]", "not a finite number"),
        ("1e999", "not a finite number"),
        ("9" * 5000, "digits"),
    ],
    ids=range(7),
)
def test_bad_json_is_a_finding(source, words):
    with pytest.raises(DataError, match=words):
        parse_json(source, finite=True)
