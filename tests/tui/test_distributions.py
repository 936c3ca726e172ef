import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from shardwright import parse_filter
from shardwright_tui.distributions import distributions

KINDS = [
    st.integers(-(2**63), 2**63 - 1),
    st.integers(-30, 30),
    st.floats(),
    st.booleans(),
    st.text(max_size=3),
]


def spread(values, name="label.x"):
    table = pa.table({"split": [["train", "test"][n % 2] for n in range(len(values))], name: values})
    splits, (distribution,) = distributions(table)
    return table, splits, distribution


@given(
    st.sampled_from(KINDS).flatmap(lambda kind: st.tuples(kind, st.lists(st.none() | kind, max_size=30))),
    st.sampled_from(["label.x", "label.a b", "label.`", "label.and"]),
)
@example((float("nan"), []), "label.x")
@example((float("inf"), [float("-inf"), 5e-324]), "label.x")
@example((2**63 - 1, [-(2**63)]), "label.x")
def test_each_bar_counts_the_rows_that_its_filter_selects(values, name):
    table, splits, distribution = spread([values[0], *values[1]], name)
    assert distribution.counts.sum() == len(table)
    for each, counts in zip(distribution.bins, distribution.counts.T.tolist(), strict=True):
        if each.condition:
            chosen = table.filter(parse_filter(each.condition).mask(table))["split"].to_pylist()
            assert list(map(chosen.count, splits)) == counts


def test_outliers_come_furthest_first():
    assert spread([*range(100), 900, -5000, 120])[2].outliers.tolist() == [101, 100]
    assert spread([8192] * 99 + [8191])[2].outliers.tolist() == [99]
    assert spread([True] * 99 + [False])[2].outliers.tolist() == [99]
    assert spread([str(n) for n in range(100)])[2].outlier_count == 0
