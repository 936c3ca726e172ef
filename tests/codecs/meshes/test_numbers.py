"""Numbers in text: every spelling has its value, and a damaged one is never another number."""

import re

import numpy as np
import pytest

from shardwright.codecs.meshes import ReadOptions, read_mesh
from shardwright.codecs.meshes.lines import number_table, plain_table
from shardwright.model.findings import DataError
from tests.support import clouds, meshes
from tests.support.meshes import POSITIONS, TRIANGLES, refusal

FILES = {
    "obj": meshes.obj(),
    "off": meshes.off(),
    "ply": meshes.ply(),
    "stl": meshes.text_stl(),
    "xyz": meshes.xyz(),
    "pts": b"5\n" + meshes.xyz().replace(b" ", b","),
    "pcd": clouds.pcd("ascii", **dict(zip("xyz", np.transpose(POSITIONS), strict=True))),
}


@pytest.mark.parametrize("extension", FILES)
@pytest.mark.parametrize("damaged", [b"1.\x165", b"1\x1a5", b"1.\x0c5", b"\x10.5", b"1.\x01", b"1.\x7f5"])
def test_a_control_byte_in_a_number_names_its_line(extension, damaged):
    data = FILES[extension]
    line = data[: data.index(b"1.5")].count(b"\n") + 1
    finding = refusal(data.replace(b"1.5", damaged, 1), extension)
    assert (finding.code, re.findall(r"line (\d+)", finding.cause)) == ("damaged-mesh", [str(line)])


@pytest.mark.parametrize(("old", "new"), [(b"v 2 0 0", b"v\x162 0 0"), (b"f 1 2 5", b"f 1 2\x165")])
def test_a_control_byte_hides_no_statement(old, new):
    assert refusal(meshes.obj().replace(old, new), "obj").code == "damaged-mesh"


@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\x0c\n"), (b"\n", b" \x01\n"), (b"v ", b"v\x0b")])
def test_control_bytes_between_numbers_are_blanks(old, new):
    assert read_mesh(meshes.obj().replace(old, new), "obj").vertices.tolist() == POSITIONS


def test_a_damaged_attribute_is_refused_only_if_it_is_wanted():
    data = b"1 2 3 185\n4 5 6 1\x105\n"
    assert len(read_mesh(data, "xyz").vertices) == 2
    with pytest.raises(DataError, match="line 2"):
        read_mesh(data, "xyz", ReadOptions("all"))


@pytest.mark.parametrize("separator", [" ", "\t", ",", ", ", ";", "   "])
@pytest.mark.parametrize("spelling", ["%.6f", "%.18e", "%g", "%d", "%.3E", "%.17g", "%9.2f"])
def test_plain_tables_have_pythons_values(separator, spelling):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(60, 4)) * 10.0 ** rng.integers(-8, 8, (60, 4))
    cells = [[spelling % number for number in row] for row in numbers]
    table = plain_table(clouds.table(cells, separator), 0, 4, separator.strip().encode() or None)
    expected = np.array([[float(cell) for cell in row] for row in cells])
    assert np.float32(table).tobytes() == np.float32(expected).tobytes()
    assert np.allclose(table, expected, rtol=1e-15, atol=0)


def test_a_file_of_labels():
    assert number_table(b"3\r\n\r\n-1\r\n2").tolist() == [[3], [-1], [2]]
    assert number_table(b"# part\n3\n+1\n").tolist() == [[3], [1]]
    for damaged in (b"3\n1 2\n", b"3\nleg\n"):
        with pytest.raises(DataError, match="line 2"):
            number_table(damaged)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b"\n3 0 1 4\n", b"\n3 0 1 4 255 0\n", "line 17 has more values (6) than the header states (4)"),
        (b"\n2 0 0\n", b"\n2 0 0 9\n", "line 12 has more values (4) than the header states (3)"),
    ],
)
def test_ply_rows_longer_than_their_header(old, new, said):
    mesh = read_mesh(meshes.ply().replace(old, new), "ply")
    assert (mesh.vertices.tolist(), mesh.faces.tolist()) == (POSITIONS, TRIANGLES)
    assert [said in finding.cause for finding in mesh.findings] == [True]


@pytest.mark.parametrize("vertices", [4, 6])
def test_ply_counts_that_are_wrong_by_as_much_turn_no_face_into_a_vertex(vertices):
    data = meshes.ply().replace(b"vertex 5", b"vertex %d" % vertices)
    assert refusal(data.replace(b"face 5", b"face %d" % (10 - vertices)), "ply").code == "damaged-mesh"
