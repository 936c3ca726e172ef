import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog

from shardwright.geometry.boxes import overlap_from_above, points_in_boxes
from tests.support.objects import inside


def random_boxes(rng, count, spread):
    centres = rng.uniform(-spread, spread, (count, 3)) * [1, 1, 0.05]
    return np.column_stack([centres, rng.uniform(0.3, 6, (count, 3)), rng.uniform(-7, 7, count)]).astype("f4")


@pytest.mark.parametrize(("count", "spread"), [(1, 3), (40, 20), (300, 10)])
def test_points_in_boxes_against_every_pair(count, spread):
    rng = np.random.default_rng(count)
    boxes, points = random_boxes(rng, count, spread), rng.uniform(-spread, spread, (3000, 4)).astype("f4")
    points[:, 2] *= 0.1
    found = np.zeros((count, len(points)), bool)
    found[points_in_boxes(points, boxes)] = True
    assert found.sum() > 20
    np.testing.assert_array_equal(found, [inside(points, box) for box in boxes])


def test_sides_have_a_margin_and_the_top_has_none():
    points = np.array(
        [[2.009, 0, 0], [2.011, 0, 0], [0, -1.009, 0], [0, 1.011, 0], [0, 0, 0.5], [0, 0, 0.501]]
    )
    assert points_in_boxes(points, np.array([[0, 0, 0, 4, 2, 1, 0]]))[1].tolist() == [0, 2, 4]


@given(arrays("f4", (6, 3), elements=st.floats(width=32)), arrays("f4", (3, 7), elements=st.floats(width=32)))
def test_any_numbers_give_pairs_in_range(points, boxes):
    holders, held = points_in_boxes(points, boxes)
    assert np.isfinite(boxes[holders]).all()
    assert np.isfinite(points[held]).all()


def test_a_distant_box_does_not_hide_a_near_one():
    boxes = np.array([[3e38, -3e38, 0, 1, 1, 1, 0], [np.nan] * 7, [1, 1, 0, 1, 1, 1, 0]])
    assert [side.tolist() for side in points_in_boxes(np.array([[1.2, 0.8, 0]]), boxes)] == [[2], [0]]


def depth(first, second):
    """How far inside both rectangles a point can be, by linear programming."""
    rows, limits = [], []
    for x, y, _, length, width, _, heading in (first, second):
        for side, half in enumerate([length / 2, width / 2] * 2):
            normal = np.cos(heading + side * np.pi / 2), np.sin(heading + side * np.pi / 2)
            rows.append([*normal, 1])
            limits.append(half + np.dot(normal, (x, y)))
    return -linprog([0, 0, -1], rows, limits, bounds=(None, None)).fun


def test_overlap_against_linear_programming():
    rng = np.random.default_rng(0)
    first, second = random_boxes(rng, 12, 4), random_boxes(rng, 12, 4)
    second[:, 2] += 100
    expected = np.array([[depth(a, b) > 0 for b in second.astype(float)] for a in first.astype(float)])
    assert 0.2 < expected.mean() < 0.8
    np.testing.assert_array_equal(overlap_from_above(first, second), expected)


def test_touching_and_flat_boxes_share_no_area():
    others = np.array([[2, 0, 0, 2, 2, 2, 0], [0, 0, 0, 0, 1, 1, 0], [0, 0, 0, 0.1, 9, 1, 0]])
    assert overlap_from_above(np.array([[0, 0, 0, 2, 2, 2, 0]]), others).tolist() == [[False, False, True]]
