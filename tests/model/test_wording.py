import pytest

from shardwright.model.findings import UsageError
from shardwright.model.wording import format_duration, format_size, parse_size, printable


@pytest.mark.parametrize(
    ("text", "size"),
    [("500MB", 500_000_000), ("1.5 gb", 1_500_000_000), ("2MiB", 2 << 20), ("1g", 10**9), (77, 77)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "MB", "-1", "0", "1,5GB", "5 parsecs", "9" * 400])
def test_what_is_no_size(text):
    with pytest.raises(UsageError):
        parse_size(text)


def test_figures_round_into_the_next_unit():
    assert list(map(format_size, [999, 999_960, 1_700_000])) == ["999 B", "1.0 MB", "1.7 MB"]
    assert list(map(format_duration, [1.26, 59.99, 3700])) == ["1.3 s", "1 min 00 s", "1 h 01 min"]


def test_control_characters_are_spelled_out():
    assert printable("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
