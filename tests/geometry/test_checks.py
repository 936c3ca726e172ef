import numpy as np
import pytest

from shardwright.geometry.checks import as_coordinates, as_faces
from shardwright.model.findings import DataError

ROWS = np.arange(12).reshape(4, 3)


def refusal(check, *arguments):
    with pytest.raises(DataError) as caught:
        check(*arguments)
    return caught.value.findings[0]


def layouts(array):
    unaligned = np.ndarray(array.shape, array.dtype, b"x" + array.tobytes(), 1)
    return [array, np.asfortranarray(array), array.repeat(2, axis=0)[::2], unaligned]


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", "<f2", "<i8", ">i4", "<u8", "u1", "i1"])
def test_any_numeric_layout_gives_the_same_bytes(dtype):
    for array in layouts(ROWS.astype(dtype)):
        for cast, wanted in ((as_coordinates(array, "points"), "f4"), (as_faces(array, 12), "i4")):
            assert cast.flags.c_contiguous
            assert cast.flags.aligned
            assert cast.tobytes() == ROWS.astype(wanted).tobytes()


@pytest.mark.parametrize(("value", "said"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e39, "1e+39")])
def test_coordinates_must_be_finite_in_float32(value, said):
    finding = refusal(as_coordinates, np.where(ROWS == 7, value, ROWS), "vertices")
    assert finding.code == "not-finite"
    assert f"{said} in row 2" in finding.cause


@pytest.mark.parametrize(
    ("index", "dtype"),
    [(12, "i8"), (-1, "i8"), (-1, ">i4"), (-1, "i1"), (2**32, "i8"), (2**63, "u8"), (12, "f4")],
)
def test_an_index_is_checked_before_it_can_wrap(index, dtype):
    faces = ROWS.astype(dtype)
    faces[3, 0] = index
    finding = refusal(as_faces, faces, 12)
    assert finding.code == "index-out-of-range"
    assert f"index {faces[3, 0]} in row 3" in finding.cause


@pytest.mark.parametrize(
    ("faces", "code", "hint"),
    [
        (ROWS + 1, "index-out-of-range", "one-based"),
        (ROWS.T, "wrong-shape", "transposed"),
        (np.zeros((2, 4), int), "wrong-shape", "triangles"),
        (ROWS / 2, "wrong-dtype", "integers"),
        (ROWS > 1, "wrong-dtype", "integers"),
        (ROWS * np.nan, "not-finite", "Mend"),
    ],
)
def test_common_mistakes_get_their_remedy(faces, code, hint):
    finding = refusal(as_faces, faces, 12)
    assert finding.code == code
    assert hint in finding.remedy
