import pyarrow as pa
import pytest

from shardwright.checks.shared.cloud_sizes import CloudSizes
from shardwright.checks.shared.labels import label_findings
from shardwright.checks.shared.precision import Precision
from shardwright.shards.table import Row, shard_table


def table(*samples):
    rows = [Row(f"s{n}", f"s{n}", [], geometry, labels) for n, (geometry, labels) in enumerate(samples)]
    return shard_table(rows, "train", "train/train-00000.tar")


@pytest.mark.parametrize("name", ["genus", "components"])
@pytest.mark.parametrize("label", [42, 42.0, "42"])
def test_a_wrong_label_is_a_warning_with_both_values(name, label):
    [finding] = label_findings(table(({name: 3}, {name: 3}), ({name: 7}, {name: label})))
    assert (finding.sample, finding.file, finding.is_error) == ("s1", "train/train-00000.tar", False)
    assert all(word in finding.cause for word in (name, "42", "7"))


@pytest.mark.parametrize(
    ("measured", "label"), [(2, 2.0), (2, "2"), (2, None), (None, 2), (2, "Quercus"), (2, float("nan"))]
)
def test_what_agrees_or_cannot_be_compared_passes(measured, label):
    assert label_findings(table(({"genus": measured}, {"genus": label}))) == []


@pytest.mark.parametrize(
    ("sizes", "odd"),
    [([64, 64, 32, None], ["s2"]), ([64, 64], []), ([10, 20, 30, 30], []), ([None, None], []), ([], [])],
)
def test_a_cloud_is_odd_only_against_a_majority(sizes, odd):
    findings = CloudSizes().table(table(*[({"points": size}, {}) for size in sizes]))
    assert [finding.sample for finding in findings] == odd
    assert all("points" in finding.cause and "--points" in finding.remedy for finding in findings)


def test_a_far_shape_is_named_deep_in_a_long_table():
    near, far = (
        {f"{end}_{axis}": at + (end == "max") for end in ("min", "max") for axis in "xyz"}
        for at in (0.0, 5e6)
    )
    rows = pa.concat_tables([table(*[(near, {})] * 1_000)] * 70 + [table((near, {}), (far, {}))])
    [finding] = Precision().table(rows)
    assert (finding.sample, "steps of 0.5" in finding.cause) == ("s1", True)
