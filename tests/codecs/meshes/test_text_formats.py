import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from shardwright.codecs.meshes import lines, read_mesh
from tests.support import meshes
from tests.support.meshes import POSITIONS, TRIANGLES, refusal

CORNERS = np.float32(POSITIONS)[TRIANGLES]
TEXTS = {"obj": meshes.obj(), "off": meshes.off(), "ply": meshes.ply(), "stl": meshes.text_stl()}
SAVED_AS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "utf-16": lambda text: text.decode().encode("utf-16"),
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "blank lines": lambda text: text.replace(b"\n", b" \n\n  "),
    "no last line end": lambda text: text.rstrip(),
    "upper case": lambda text: text.upper(),
    "decimal comma": lambda text: text.replace(b"1.5", b"1,5"),
}


@pytest.mark.parametrize("extension", TEXTS)
@pytest.mark.parametrize("saved", SAVED_AS)
def test_the_way_text_is_saved_changes_nothing(extension, saved):
    vertices, faces, *_ = read_mesh(SAVED_AS[saved](TEXTS[extension]), f".{extension.upper()}")
    assert (vertices.dtype, faces.dtype, len(vertices)) == (np.float32, np.int32, 5)
    assert np.array_equal(vertices[faces], CORNERS)


def test_numbers_are_those_of_python():
    rng = random.Random(0)
    texts = ["-0", "+.5", "5.", "1E3", "1e-46", "1e-999", "0e999", "0." + "0" * 400 + "1e401", "3.4028235e38"]
    for _ in range(3000):
        value = np.float32(rng.uniform(-1, 1) * 10.0 ** rng.randint(-44, 37))
        # Halfway between two float32 values, the last digit of a long number decides.
        halfway = (Decimal(float(value)) + Decimal(float(np.nextafter(value, np.float32(np.inf))))) / 2
        texts += [f"{value:.{rng.randint(0, 12)}f}", repr(float(value)), f"{halfway:.{rng.randint(14, 25)}e}"]
    vertices = read_mesh(meshes.obj(np.reshape(texts, (-1, 3)), []), "obj").vertices
    assert vertices.tobytes() == np.float32([float(text) for text in texts]).tobytes()


@pytest.mark.parametrize("word", ["nan", "1.#INF", "-", ".", "1e", "1.2.3", "0x10", "1/2", "1,2,3", "1_0"])
def test_a_word_is_no_coordinate(word):
    finding = refusal(f"# a\r\n\r\nv 0 0 {word}\r\n".encode(), "obj")
    assert finding.cause == f"line 3 has a coordinate that is not a number: 'v 0 0 {word}'"


def test_a_number_beyond_float32_is_refused():
    assert refusal(b"v 0 0 1e39\n", "obj").code == "not-finite"


def test_obj_keeps_its_position_indices():
    text = rb"""# from C:\models\
v 0 0 0 1 0 0
mtllib C:\materials\
v 1 0 0 1.0
vt 0 0
vn 0 0 1
o first
v 0 1 \
 0 # a comment
f 1/1/1 2/2/1 -1//1
v 0 0 0
usemtl
l 1 2
f -1/7 3\
 2#no space
f 1 2 5
v 9 9 9
"""
    vertices, faces, *_ = read_mesh(text, "obj")
    assert vertices.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0], [9, 9, 9]]
    assert faces.tolist() == [[0, 1, 2], [3, 2, 1], [0, 1, 4]]
    assert refusal(text + b"f 1 2 6", "obj").cause.startswith("line 18 ")


@pytest.mark.parametrize(
    "line",
    ["f 0 1 2", "f 1 2 6", "f 1 2 -6", "f 1 2", "f 1 2 2.5", "f 1 2 x", "v 1 2", "v1 2 3", "3 4", "<p>"],
)
def test_a_bad_obj_line_is_named(line):
    finding = refusal(meshes.obj() + line.encode(), "obj")
    assert finding.cause.startswith("line 11 ")
    assert finding.cause.endswith(repr(line))


def test_an_obj_of_points_has_its_normals():
    mesh = read_mesh(b"vn 0 0 1\nv 1 2 3\nvn 0 1 0\nv 4 5 6\n", "obj")
    assert (mesh.faces.shape, mesh.normals.tolist()) == ((0, 3), [[0, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize("start", [b"OFF5 5 0", b"OFF 5 5", b"# a\n COFF\n#b\n\n5 5 8 # c", b"5 5 0"])
def test_off_headers(start):
    assert read_mesh(meshes.off().replace(b"OFF\n5 5 0", start), "off").faces.tolist() == TRIANGLES


@pytest.mark.parametrize("corners_a_line", [1, 2])
def test_off_faces_may_run_over_several_lines(corners_a_line):
    head, body = meshes.off(polygons=[]).replace(b"5 0 0", b"5 5 0"), ""
    for face in meshes.POLYGONS:
        for at, number in enumerate([len(face), *face]):
            body += ("\n" if at % corners_a_line == 0 else " ") + str(number)
    mesh = read_mesh(head + body.encode(), "off")
    assert (mesh.faces.tolist(), mesh.findings) == (TRIANGLES, ())
    assert "as many corners" in refusal(head + body[:-2].encode(), "off").cause


@pytest.mark.parametrize("extension", ["obj", "off", "ply"])
def test_faces_of_one_or_two_corners_are_left_out_with_a_note(extension):
    polygons = [[0, 4], *meshes.POLYGONS[:2], [3], *meshes.POLYGONS[2:], [1, 2]]
    data = {
        "obj": meshes.obj(polygons=polygons),
        "off": meshes.off(polygons=polygons),
        "ply": meshes.ply(
            vertex=(["float x", "float y", "float z"], POSITIONS),
            face=(["list uchar int vertex_indices"], [[face] for face in polygons]),
        ),
    }[extension]
    mesh = read_mesh(data, extension)
    assert mesh.faces.tolist() == TRIANGLES
    assert [(note.code, "3 faces" in note.cause) for note in mesh.findings] == [("short-faces", True)]


@pytest.mark.parametrize("words", ["end solid", "END\tSOLID", "end facet", "end loop", "outerloop"])
def test_stl_keywords_with_the_space_elsewhere(words):
    usual = "outer loop" if words == "outerloop" else "".join(words.lower().split())
    vertices, faces, *_ = read_mesh(meshes.text_stl().replace(usual.encode(), words.encode()), "stl")
    assert np.array_equal(vertices[faces], CORNERS)


@pytest.mark.parametrize("size", [1, 9, 30])
@pytest.mark.parametrize(
    ("extension", "text"),
    [
        *TEXTS.items(),
        ("obj", meshes.obj(polygons=[[index - 6 for index in face] for face in meshes.POLYGONS])),
        ("off", meshes.off().replace(b"\n3 ", b"\n3\n")),
        ("ply", meshes.ply().replace(b"\n3 ", b"\n3\n")),
    ],
    ids=[*TEXTS, "negative", "wrapped off", "wrapped ply"],
)
def test_the_size_of_blocks_changes_nothing(monkeypatch, extension, text, size):
    damaged = text.replace(b"1.5", b"one").replace(b"\n", b"\r\n")
    cause = refusal(damaged, extension).cause
    monkeypatch.setattr(lines, "BLOCK_SIZE", size)
    vertices, faces, *_ = read_mesh(text, extension)
    assert np.array_equal(vertices[faces], CORNERS)
    assert refusal(damaged, extension).cause == cause


@pytest.mark.parametrize("extension", ["obj", "off"])
def test_a_late_block_with_a_huge_number_is_still_named(monkeypatch, extension):
    monkeypatch.setattr(lines, "BLOCK_SIZE", 9)
    write = getattr(meshes, extension)
    assert "1e+39" in refusal(write([*POSITIONS, [0, 0, 1e39]]), extension).cause
    assert "429496729" in refusal(write(polygons=[*TRIANGLES, [0, 1, 2**32]]), extension).cause


@pytest.mark.parametrize("counts", [b"5 4 0", b"5 6 0", b"6 4 0", b"4 6 0", b"5 -5", b"1e30 1e30", b"five"])
def test_wrong_off_counts(counts):
    assert refusal(meshes.off().replace(b"5 5 0", counts), "off").code == "damaged-mesh"


@pytest.mark.parametrize(
    ("data", "extension", "code"),
    [
        (meshes.obj() + b"surf 0 1 0 1 1 2 3 4\n", "obj", "unsupported-mesh"),
        (meshes.obj() + bytes(40), "obj", "damaged-mesh"),
        (b"# nothing\n", "obj", "no-geometry"),
        (b"", "stl", "no-geometry"),
        (b"version https://git-lfs.github.com/spec/v1\n", "obj", "damaged-mesh"),
        (b"OFF BINARY\n\0\0\0\5", "off", "unsupported-mesh"),
        (meshes.off(polygons=[[0, 1, 5]]), "off", "index-out-of-range"),
        (meshes.off(polygons=[[0, 1, 2**32]]), "off", "index-out-of-range"),
        (meshes.text_stl().replace(b"  vertex 0 0 0\n", b"", 3), "stl", "damaged-mesh"),
    ],
)
def test_refusals(data, extension, code):
    assert refusal(data, extension).code == code


POINTS = [[1.5, -2, 3], [4, 5.25, 6]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 3\n4 5.25 6",
        "\ufeff1.5,-2,3\r\n4,5.25,6\r\n",
        "1.5, -2, 3,\r4, 5.25, 6,\r",
        "1,5;-2;3\n;;\n4;5,25;6\n",
        "1,5\t-2\t3\n4\t5,25\t6\n",
        "1.5 | -2 | 3\n4 | 5.25 | 6\n",
        '"1.5","-2","3"\n"4","5.25","6"\n',
        "2\n1.5 -2 3\n4 5.25 6\n",
        "Scan 7 of 12\n\nX Y Z\n1.5 -2 3\n4 5.25 6\n",
        "//X,Y,Z,R\n2\n1.5,-2,3,255\n// more\n4,5.25,6,0\n",
        "# 1 2 3\n1.5 -2 3 # one\n% two\n4 5.25 6\n",
        "1.5 -2 3 255 0 0 wall\n4 5.25 6 0 0 9 door\n",
        "1.5,-2,3,a wall\n4,5.25,6,door\n",
        "1.5,-2,3,7\n4,5.25,6,\n",
        "id,Z (m),X (m),Y (m)\na,3,1.5,-2\nb,6,4,5.25\n",
        ",x,y,z\n0,1.5,-2,3\n1,4,5.25,6\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,5.25,6\n",
        "1.5 \N{MINUS SIGN}2 3\n4\N{NO-BREAK SPACE}5.25 6\n",
    ],
)
def test_xyz_as_people_save_it(text):
    mesh = read_mesh(text.encode(), "xyz")
    assert (mesh.vertices.tolist(), mesh.faces.shape, mesh.normals) == (POINTS, (0, 3), None)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("3\n1 2 3\n4 5 6\n", "states 3 points"),
        ("1 2 3 9\n4 5 6\n", "line 2 "),
        ("1,2,3,9\n4,,6,9\n", "line 2 has a coordinate that is not a number: '4,,6,9'"),
        ("1 2 x\n4 5 6\n", "line 1 "),
        ("1 2\n4 5\n", "fewer than three"),
        ("1 2 3 4 5 6 7\n4 5 6\n", "line 2 "),
        ("1,234 2.5 3\n", "decimal mark"),
        ("1\nwater\nO 0.0 0.0 0.1\n", "line 3 "),
        ("just words\n", "no line"),
    ],
)
def test_a_doubtful_xyz_is_refused(text, said):
    assert said in refusal(text.encode(), "xyz").cause


@pytest.mark.parametrize("text", [b"1 2 3 0 0.6 0.8\n", b"x y z r nx ny nz\n1 2 3 9 0 0.6 0.8\n"])
def test_xyz_normals(text):
    assert read_mesh(text, "xyz").normals.tolist() == [[0, 0.6, 0.8]]


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#VALUE!", "#NAME?"])
@pytest.mark.parametrize("rows", ["x,y,z\n{},2,3\n4,5,6\n", "1 2 3\n{} 5 6\n"])
def test_a_spreadsheet_error_is_not_a_comment(cell, rows):
    assert cell in refusal(rows.format(cell).encode(), "xyz").cause


SCAN = np.random.default_rng(0).random((20, 3))


def counted_rows(header, separator):
    rows = (
        separator.join(map(str, [f'"{number}"', *point])) for number, point in enumerate(SCAN.tolist(), 1)
    )
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    "text",
    [
        *(
            pd.DataFrame(SCAN, columns=columns).to_csv(sep=separator, index=index)
            for columns in (None, list("xyz"))
            for separator in ",; \t"
            for index in (True, False)
        ),
        counted_rows('"x" "y" "z"', " "),
        counted_rows('"","V1","V2","V3"', ","),
        counted_rows("Point,Easting,Northing,Elevation", ","),
    ],
    ids=lambda text: text[:12],
)
def test_row_numbers_and_headers_are_never_points(text):
    assert np.array_equal(read_mesh(text.encode(), "xyz").vertices, SCAN.astype("f4"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (counted_rows("", " "), "counts the rows"),
        (pd.DataFrame(SCAN.T).to_csv(index=False, header=False), "transposed"),
    ],
    ids=["counted", "transposed"],
)
def test_a_cloud_that_could_be_read_in_two_ways_is_refused(text, words):
    assert words in refusal(text.encode(), "xyz").cause


def test_rare_names_for_faces():
    obj, ply = (
        meshes.obj().replace(b"\nf ", b"\nfo "),
        meshes.ply().replace(b"element face", b"element polygon"),
    )
    assert len(read_mesh(obj, "obj").faces) == len(read_mesh(ply, "ply").faces) == len(meshes.TRIANGLES)
