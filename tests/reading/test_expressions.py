import pickle

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright import UsageError
from shardwright.reading.expressions import parse_filter

TABLE = pa.table(
    {
        "id": ["a", "b", "c", "d", "e"],
        "key": ["chair_01", "chair_02", "lamp (old)", "it's", "日本"],
        "split": pa.array(["train", "train", "test", "test", "train"]).dictionary_encode(),
        "genus": [0, 3, 5, None, 3],
        "watertight": [True, False, None, False, True],
        "area": [1.0, 2.5, float("nan"), None, 10.0],
        "members": [[1]] * 5,
        "label.genus": [0, 3, 4, 2, 3],
        "label.noisy": [0, 1, 0, None, 1],
        "label.shape class": ["x", "y", None, "x", "y"],
        "label.big": [2**53, 2**53 + 1, 0, -7, 2**63 - 1],
        "label.nothing": pa.nulls(5),
    }
)


def chosen(text, table=TABLE):
    return "".join(table["id"].filter(parse_filter(text).mask(table)).to_pylist())


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("genus >= 3 and not watertight", "b"),
        ("genus >= 3 && !watertight", "b"),
        ("(genus >= 3) & ~watertight", "b"),
        ("genus = 0 OR genus = 5 AND watertight", "a"),
        ("0 < genus <= 3", "be"),
        ("not genus > 0", "a"),
        ("genus > 4 or not watertight", "bcd"),
        ("not (genus > 4 and watertight)", "abde"),
        ("genus is null", "d"),
        ("genus == None", "d"),
        ("null != genus", "abce"),
        ("watertight is not true", "bcd"),
        ("watertight == 1", "ae"),
        ("area is null", "cd"),
        ("area != 1", "be"),
        ("genus != label.genus", "c"),
        ("noisy", "be"),
        ("not noisy", "ac"),
        ("`shape class` == 'x'", "ad"),
        ('label.`shape class` != "x"', "be"),
        ("`label.shape class` is null", "c"),
        ("genus in [0, 5]", "ac"),
        ("genus not in (0, 5,)", "be"),
        ("genus in [3.0, null]", "bde"),
        ("genus in []", ""),
        ("big in [-7]", "d"),
        ("split in ['test']", "cd"),
        ("'air' in key", "ab"),
        ("key not contains 'air'", "cde"),
        ("key startswith 'lamp' or key endswith '02'", "bc"),
        ("key like 'chair_?1' or key like '* (old)'", "ac"),
        ("key like 'chair'", ""),
        (r"key matches '_\d+$'", "ab"),
        (r"key == 'it\'s'", "d"),
        ("len(key) == 2 or upper(key) == 'CHAIR_01'", "ae"),
        ("2 - 2 * genus == -4", "be"),
        ("-2 ** 2 == -4 and 2 ** -1 == .5", "abcde"),
        ("area / genus > 3", "e"),
        ("area / genus is null", "acd"),
        ("big == 9007199254740993", "b"),
        ("big % 2 == 1", "bde"),
        ("big * 4 > 1e19", "e"),
        ("abs(genus - label.genus) == 1", "c"),
        ("coalesce(genus, label.genus) == 2", "d"),
        ("max(genus, area) >= 5", "ce"),
        ("area < 1_000", "abe"),
        ("nothing > 1 or nothing contains 'a' or nothing in ['a'] or nothing", ""),
    ],
)
def test_chooses_the_rows_that_meet_it(text, ids):
    assert chosen(text) == ids
    assert chosen(text, TABLE.slice(0, 0)) == ""


@pytest.mark.parametrize(
    ("text", "reason", "marked"),
    [
        ("gneus > 1", "Did you mean genus?", "gneus"),
        ("genus > 1 and nosy", "Did you mean label.noisy?", "nosy"),
        ("label.genis > 1", "Did you mean label.genus", "label.genis"),
        ("shape_class == 'x'", "Did you mean `label.shape class`?", "shape_class"),
        ("split == train", "Text goes in quotes", "train"),
        ("genus > > 3", "Expected a column", ">"),
        ("genus 3", "Expected an operator", "3"),
        ("genus > 3)", "never opened", ")"),
        ("key == 'abc", "never closed", "'"),
        ("genus == '3'", "mixes text with numbers", "genus == '3'"),
        ("genus in [1, 'a']", "mixes text with numbers", "[1, 'a']"),
        ("key + 1 > 2", "a number is needed", "key"),
        ("watertight and key", "not a condition", "key"),
        ("genus contains '1'", "text is needed", "genus"),
        ("key matches '('", "regular expression", "'('"),
        ("members is null", "holds lists", "members"),
        ("__import__('os')", "There is no function __import__", "__import__('os')"),
        ("genus; 1", "no use for this character", ";"),
    ],
)
def test_a_mistake_is_named_and_marked(text, reason, marked):
    with pytest.raises(UsageError) as caught:
        chosen(text)
    first, line, marks = str(caught.value).split("\n")
    assert reason in first
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" ", "empty"),
        ("(" * 5000 + "1" + ")" * 5000, "nested"),
        ("not " * 5000 + "true", "nested"),
        ("2" + " ** 2" * 5000, "nested"),
        ("1" + " + 1" * 5000, "terms"),
        ("0 < (" * 25 + "1" + ") < 2" * 25, "terms"),
        ("1" * 200_001, "limit"),
    ],
    ids=range(7),
)
def test_refuses_what_is_past_a_limit(text, reason):
    with pytest.raises(UsageError, match=reason) as caught:
        parse_filter(text)
    assert len(str(caught.value)) < 400


def test_the_longest_sum_and_a_long_list_are_worked_out():
    assert chosen("genus" + " + 1" * 125 + " == 125") == "a"
    assert chosen(f"id in {[*map(str, range(10_000)), 'c']}") == "c"


def test_a_bare_name_means_the_label_where_nothing_was_measured():
    columns = {"id": ["a", "b"], "genus": pa.nulls(2, pa.int64()), "label.genus": [1, 4]}
    assert chosen("genus >= 3", pa.table(columns | {"area": pa.nulls(2, pa.float64())})) == "b"
    assert chosen("genus >= 3", pa.table(columns | {"area": [1.0, 2.0]})) == ""


def test_a_filter_can_be_sent_to_a_worker():
    parsed = pickle.loads(pickle.dumps(parse_filter("genus > 3 or label.noisy")))
    assert parsed.names == {"genus", "label.noisy"}
    assert parsed.mask(TABLE).tolist() == [False, True, True, False, True]


@given(st.integers(-(2**62), 2**62), st.integers(-50, 50).filter(bool))
def test_whole_numbers_divide_as_in_python(a, b):
    table = pa.table({"id": ["x"], "a": [a], "b": [b]})
    assert chosen(f"a // b == {a // b} and a % b == {a % b}", table) == "x"


VALUES = [
    "genus",
    "key",
    "area",
    "watertight",
    "nothing",
    "big",
    "split",
    "0",
    "1e999",
    "'a'",
    "null",
    "true",
]
OPERATORS = ["+", "*", "/", "//", "%", "**", "<", "==", "and", "or", "in", "is", "like", "not matches"]
FORMS = ["not {}", "-{}", "abs({})", "len({})", "{} in [1, null]", "{} in ['a']", "{} in []", "{} is true"]
EXPRESSIONS = st.recursive(
    st.sampled_from(VALUES),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(["min", "coalesce"]), inner, inner)
        | st.builds(str.format, st.sampled_from(FORMS), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=400)
@given(EXPRESSIONS | st.text(max_size=12))
def test_any_text_gives_a_mask_or_a_usage_error(text):
    try:
        mask = parse_filter(text).mask(TABLE)
    except UsageError:
        return
    assert (mask.dtype, mask.shape) == (bool, (5,))
