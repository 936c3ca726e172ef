import codecs
import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright import DataError
from shardwright.codecs import text as decoding
from shardwright.sources.labels import delimited
from shardwright.sources.labels.metadata import parse_metadata, read_metadata
from shardwright.sources.labels.metadata_writer import encode_metadata
from shardwright.storage import locate
from tests.support import codes

ROWS = [
    ["id", "genus", "components", "sample_code", "name", "weight"],
    ["0007", "2", "1", "[0, 0, 1]", "théière; old", "1.5"],
    ["NA", "0", "3", '{"a": "b,c"}', 'the "big" one', ""],
    ["1e5", "", "1", "[]", "two\nlines", "-20.25"],
]
LABELS = {
    "0007": {"genus": 2, "components": 1, "sample_code": [0, 0, 1], "name": "théière; old", "weight": 1.5},
    "NA": {"genus": 0, "components": 3, "sample_code": {"a": "b,c"}, "name": 'the "big" one', "weight": None},
    "1e5": {"genus": None, "components": 1, "sample_code": [], "name": "two\nlines", "weight": -20.25},
}


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def frame():
    return pd.DataFrame([{"id": name} | labels for name, labels in LABELS.items()]).assign(
        sample_code=[row[3] for row in ROWS[1:]]
    )


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        file = tmp_path / "metadata.csv"
        file.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_metadata(locate(file), **options)

    return read


SAVED_FORMS = {
    "clean": saved(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "declared separator": "sep=;\r\n" + saved(delimiter=";"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "no last line end": saved().rstrip(),
    "Ctrl-Z": saved() + "\x1a",
    "BOM": saved().encode("utf-8-sig"),
    "UTF-16": saved(delimiter="\t").encode("utf-16"),
    "UTF-16, big-endian": codecs.BOM_UTF16_BE + saved().encode("utf-16-be"),
    "UTF-32": codecs.BOM_UTF32_LE + saved().encode("utf-32-le"),
    "title": "Shapes; second export, by id\n\n" + saved(),
    "title as wide as the table": "Shapes,,,,,\n" + saved(),
    "blank rows": saved([[], ROWS[0], [""] * 6, *ROWS[1:], [" "], []]),
    "comment": saved(ROWS[:2]) + "# checked up to here\n" + saved(ROWS[2:]),
    "header case": saved([[" ID", "Genus ", "COMPONENTS", "Sample Code", "Name", "Weight"], *ROWS[1:]]),
    "column order": saved([row[::-1] for row in ROWS]),
    "trailing separators": saved([[*row, "", ""] for row in ROWS]),
    "two files joined": saved(ROWS[:2]) + "\ufeff" + saved([ROWS[0], *ROWS[2:]]),
    "a row twice": saved([*ROWS, ROWS[1]]),
    "pandas": frame().to_csv(),
    "pandas twice": frame().rename_axis("Unnamed: 0").reset_index().to_csv(),
    "pandas in German": frame().to_csv(sep=";", decimal=",", index=False),
    "pandas with NaN spelt out": frame().to_csv(na_rep="NaN", index=False),
    "R row names": saved([ROWS[0], *([str(n), *row] for n, row in enumerate(ROWS[1:], 1))]),
    "true minus sign": saved().replace("-20", "−20"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    table = read(SAVED_FORMS[form])
    assert json.dumps(dict(table.rows)) == json.dumps(LABELS)
    assert (table.problems, table.findings) == ({}, [])


def test_an_old_encoding_is_guessed_with_a_warning(read):
    table = read(saved().encode("cp1252"))
    assert table.rows == LABELS
    assert codes(table.findings) == ["guessed-encoding"]
    assert read(saved().encode("cp1252"), encoding="cp1252").findings == []


@pytest.mark.parametrize(("name", "encoding"), [("стул", "cp1251"), ("椅子", "cp932"), ("thé", "mac_roman")])
def test_an_old_encoding_that_garbles_the_ids_must_be_named(read, name, encoding):
    data = f"id,kind\n{name},x\nplain,{name}\n".encode(encoding)
    samples = {"names": [name], "resolve": {name: name, "plain": "plain"}.get}
    with pytest.raises(DataError, match=r"--encoding|encoding="):
        read(data, **samples)
    table = read(data, encoding=encoding, **samples)
    assert (table.rows, table.findings) == ({name: {"kind": "x"}, "plain": {"kind": name}}, [])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_must_be_named(read, encoding):
    with pytest.raises(DataError, match=encoding):
        read(saved().encode(encoding))
    assert read(saved().encode(encoding), encoding=encoding).rows == LABELS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_an_empty_file_is_empty_text(encoding):
    assert decoding.saved_text("".encode(encoding), None, "f") == ("", [])


def column(cells, separator=","):
    table = parse_metadata(saved([["id", "x"], *enumerate(cells)], delimiter=separator), "f")
    return [labels["x"] for labels in table.rows.values()], table.findings


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "2.0", "", "NA"], [1, 2, None, None]),
        (["1", "2.5", "1e3"], [1.0, 2.5, 1000.0]),
        (["1.200", "3.000"], [1.2, 3.0]),
        (["1.125", "3"], [1.125, 3.0]),
        (["１２", "−3"], [12, -3]),
        (["TRUE", "false", ""], [True, False, None]),
        (["[1]", '{"a": 2}'], [[1], {"a": 2}]),
        (["02691156", "3"], ["02691156", "3"]),
        (["+4930123", "1"], ["+4930123", "1"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["1e-400", "1"], ["1e-400", "1"]),
        (["NA", "EU", ""], ["NA", "EU", None]),
    ],
)
def test_a_column_gets_the_one_type_that_keeps_every_value(cells, values):
    found, findings = column(cells)
    assert (json.dumps(found), findings) == (json.dumps(values), [])


@pytest.mark.parametrize(
    ("cells", "blamed"),
    [
        (["1,200", "3"], "1,200"),
        (["1.200", "3"], "1.200"),
        (["45 000", "3"], "45 000"),
        (["(2.5)", "(1)", "3"], "(2.5)"),
        (["inf", "3"], "inf"),
        (["#DIV/0!", "3"], "#DIV/0!"),
        (["50%", "3%"], "50%"),
        (["1", "2", "3", "about 4"], "about 4"),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_a_doubtful_number_is_kept_as_text_and_named(cells, blamed, separator):
    found, [warning] = column(cells, separator)
    assert found == cells
    assert (warning.code, repr(blamed) in warning.cause) == ("odd-column", True)


def test_beside_decimal_commas_a_dot_is_not_taken_for_a_decimal_point(read):
    table = read("id;weight;count\na;1,5;1.234\n")
    assert table.rows == {"a": {"count": "1.234", "weight": 1.5}}
    assert codes(table.findings) == ["odd-column"]


def test_a_column_may_declare_its_type(read):
    table = read('id,Zip:text,any:json\na,12,"""x"""\nb,13,2\n')
    assert table.rows == {"a": {"Zip": "12", "any": "x"}, "b": {"Zip": "13", "any": 2}}


@pytest.mark.parametrize(
    ("row", "code", "words"),
    [
        ("b,2.5,[]\n", "bad-cell", "line 3: genus is '2.5'"),
        ('b,"1,000",[]\n', "bad-cell", "1,000"),
        ("b,1e99,[]\n", "bad-cell", "1e99"),
        ("b,1,[1\n", "bad-cell", "sample_code"),
        ("b,1,[NaN]\n", "bad-cell", "NaN"),
        (f"b,1,{'[' * 101}{']' * 101}\n", "bad-cell", "100 levels"),
        ("b,1,[1, 2]\n", "bad-row", "line 3 has 4 cells"),
        ("b,1", "bad-row", "line 3 has 2 cells"),
        ("b,1,[]\nb,2,[]\n", "conflicting-rows", "lines 3 and 4"),
    ],
)
def test_a_bad_row_rules_out_its_own_sample_alone(read, row, code, words):
    table = read("id,genus,sample_code\na,1,[]\n" + row)
    assert table.rows["a"] == {"genus": 1, "sample_code": []}
    [(name, [problem])] = table.problems.items()
    assert (name, problem.code, problem.sample) == ("b", code, "b")
    assert words in problem.cause


@pytest.mark.parametrize(
    ("text", "code"),
    [("id,x\n,1\n", "odd-row"), ("id,x,y\na,1\n", "odd-row"), ("id,,x\na,note,1\n", "odd-column")],
)
def test_what_is_left_out_is_reported(read, text, code):
    assert codes(read(text).findings) == [code]


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        ("", "bad-table", "empty"),
        ("shape,genus\na,1\n", "bad-table", "no row names an id column"),
        ('id,x\na,"open\nb,2\n', "bad-table", "line 2 opens a quote"),
        ("id,genus,Genus\na,1,2\n", "bad-table", "two columns 'genus'"),
        (b"PK\3\4....", "undecodable-text", "spreadsheet"),
        ("id,x\né,é\n".encode() + b"b,\x81\n", "undecodable-text", "line 3"),
        ("id,x\na," + "," * 20_001, "text-too-large", "line 2"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_table_that_cannot_be_trusted_is_refused(read, data, code, words):
    with pytest.raises(DataError) as caught:
        read(data)
    [finding] = caught.value.findings
    assert (finding.code, finding.file.endswith("metadata.csv")) == (code, True)
    assert words in finding.cause


@pytest.mark.parametrize(
    ("module", "limit"), [(delimited, "MAX_ROW_CHARACTERS"), (decoding, "MAX_TABLE_BYTES")]
)
def test_limits_of_size_are_enforced(read, monkeypatch, module, limit):
    text = f"id,x\na,{'y' * 200_000}\n"
    assert len(read(text).rows["a"]["x"]) == 200_000
    monkeypatch.setattr(module, limit, 100_000)
    with pytest.raises(DataError, match="limit"):
        read(text)


@given(
    st.lists(st.lists(st.text(',;"\n\r\t ab', max_size=5), min_size=1, max_size=4), max_size=4),
    st.sampled_from(",;\t"),
)
def test_records_reads_what_the_csv_module_writes(rows, separator):
    text = saved(rows, delimiter=separator, lineterminator="\r\n")
    expected = [row for row in rows if any(map(str.strip, row))]
    assert [record.cells for record in delimited.records(text, separator)] == expected


TRICKY = st.sampled_from(["id", "ID", "genus", "NA", "007", "1.200", "=1+1", " a", "", "true", "[1]", "#a"])
TEXTS = TRICKY | st.text(max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)


@given(st.data(), st.lists(TEXTS.filter(lambda name: name != "id"), max_size=3, unique=True))
def test_a_written_table_gives_back_its_labels(data, names):
    labels = st.fixed_dictionaries(dict.fromkeys(sorted(names), VALUES))
    rows = data.draw(st.dictionaries(TEXTS.filter(bool), labels, min_size=1, max_size=4))
    table = parse_metadata(encode_metadata(rows).decode(), "f")
    assert json.dumps(dict(table.rows)) == json.dumps(rows)
    assert (table.problems, table.findings) == ({}, [])


def test_ordinary_labels_are_written_as_an_ordinary_table():
    rows = {"a": {"genus": 1, "name": "chair"}, "b": {"genus": None, "name": "lamp, tall"}}
    assert encode_metadata(rows) == b'id,genus,name\na,1,chair\nb,,"lamp, tall"\n'


def test_an_id_with_two_values_in_a_json_table_is_refused(tmp_path):
    (file := tmp_path / "captions.json").write_text(
        '{"a": "a chair", "b": "a cup", "b": "a cup", "a": "a sofa"}'
    )
    with pytest.raises(DataError, match="the key 'a' has two different values"):
        read_metadata(locate(file), columns=["id", "caption"])
