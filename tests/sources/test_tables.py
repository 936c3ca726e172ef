"""Tables in other formats than CSV or without a header, and how they are joined with files."""

import datetime
import gzip
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shardwright
from shardwright import DataError, UsageError
from shardwright.sources.labels.metadata import read_metadata
from shardwright.storage import locate

LABELS = {
    "007": {"genus": 2, "caption": 'a "big", old théière', "weight": 0.1},
    "b": {"genus": None, "caption": "two\nlines\u2028", "weight": None},
}
CAPTIONS = {"007": {"caption": "a spike; long, thin"}, "b": {"caption": "file"}}


def frame():
    table = pd.DataFrame([{"ID": name} | labels for name, labels in LABELS.items()])
    return table[["weight", "ID", "genus", "caption"]].rename(columns={"caption": "Caption"})


@pytest.fixture
def read(tmp_path):
    def run(content, name="table", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_metadata(locate(tmp_path / name), **options)

    return run


WRITERS = {
    **{
        f"{orient}.json": lambda orient=orient: frame().to_json(orient=orient)
        for orient in ("records", "columns", "index", "split")
    },
    "table.json": lambda: frame().to_json(orient="table", index=False),
    "lists.json": lambda: json.dumps(frame().to_dict("list")),
    "by-id.json": lambda: json.dumps(LABELS, indent=1).encode("utf-16"),
    "lines.jsonl": lambda: frame().to_json(orient="records", lines=True, force_ascii=False),
    "crlf.json": lambda: frame().to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
    "float32.parquet": lambda: frame().astype({"weight": "f4"}).to_parquet(),
    "indexed.parquet": lambda: frame().set_index("ID").rename_axis(None).to_parquet(),
    "shuffled.parquet": lambda: (
        frame().set_axis([5, 3]).sample(2, random_state=1).sort_values("ID").to_parquet()
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_way_of_saving_gives_the_same_labels(read, name):
    content = WRITERS[name]()
    data = content if isinstance(content, bytes) else content.encode()
    for table in (read(data, name), read(gzip.compress(data), f"{name}.gz"), read(data, "no-extension")):
        assert json.dumps(dict(table.rows)) == json.dumps(LABELS)
        assert (table.problems, table.findings) == ({}, [])


@pytest.mark.parametrize(
    "content",
    [
        '007,"a spike; long, thin"\nb,file\n',
        '007;"a spike; long, thin"\r\nb;file',
        '007,"a spike; long, thin",\nb,file,\n',
        "007\ta spike; long, thin\nb\tfile\n",
        'uid,text\n007,"a spike; long, thin"\nb,file\n',
        '{"007": "a spike; long, thin", "b": "file"}',
        '[["007", "a spike; long, thin"], ["b", "file"]]',
    ],
)
def test_columns_name_those_of_a_table_without_a_header(read, content):
    assert read(content, columns=["id", "caption"]).rows == CAPTIONS


def test_one_line_of_json_lines_is_a_row(read):
    assert read('{"id": 7, "tags": ["a"]}\n', "one.jsonl").rows == {"7": {"tags": ["a"]}}


def test_parquet_s_own_types_become_json(read, tmp_path):
    columns = {"id": [1.0, 2.0, None], "day": [datetime.date(2020, 1, 2)] * 3, "blob": [None, b"\0", None]}
    pq.write_table(pa.table(columns), tmp_path / "t")
    table = read((tmp_path / "t").read_bytes())
    assert table.rows["1"] == {"blob": None, "day": "2020-01-02"}
    assert [one.cause for one in (*table.problems["2"], *table.findings)] == [
        r"row 2: blob is b'\x00': JSON cannot hold bytes",
        "row 3 has no id",
    ]


def test_bad_rows_rule_out_only_their_samples(read):
    rows = [{"id": "a", "genus": 1.5}, {"id": "b", "n": 1}, {"id": "b", "n": 2}, {"id": "c"}, {"id": "c"}]
    problems = read(json.dumps(rows)).problems
    assert {name: one.code for name, (one,) in problems.items()} == {"a": "bad-cell", "b": "conflicting-rows"}


@pytest.mark.parametrize(
    ("content", "columns", "words"),
    [
        ('{"id": "a"}\n{"id": \n', (), "line 2: not valid JSON"),
        ('{"a": "a spike"}', (), 'columns="id,caption"'),
        ('{"a": {"id": "b"}}', (), "under the key 'a' stands the id 'b'"),
        ('[{"name": "a"}]', (), "none of its columns is for ids: name"),
        ('{"id": ["a", "b"], "n": [1]}', (), "'n' does not have a value for each id"),
        ("a,1,2\nb,3,4\n", ("id", "n"), "do not have the 2 cells"),
        ("a,1\nb,3\n", (), "no row names an id column"),
        (gzip.compress(b"id\na\n", mtime=0)[:-4], (), "gzip stream"),
        (b"PAR1\x15 and no more", (), "damaged Parquet"),
    ],
)
def test_a_table_that_cannot_be_read_is_named(read, content, columns, words):
    with pytest.raises(DataError, match=f"table: .*{words}"):
        read(content, columns=columns)


@pytest.mark.parametrize(
    ("content", "columns"), [('[{"id": "a"}]', ["id"]), ("a,1", ["name", "n"]), ("a,1", ["id", "id"])]
)
def test_columns_that_cannot_apply_are_a_wrong_call(read, content, columns):
    with pytest.raises(UsageError, match="columns="):
        read(content, columns=columns)


@pytest.fixture
def captioned(tmp_path, out, client):
    """Converts the meshes 007, a, b and c with a table, and gives their captions and the result."""
    for size, name in enumerate(["007", "a", "b", "c"], 1):
        (file := tmp_path / f"meshes/{name}.obj").parent.mkdir(exist_ok=True)
        file.write_text(f"v 0 0 0\nv {size} 0 0\nv 0 1 0\nf 1 2 3\n")

    def run(table, **options):
        (tmp_path / "captions").write_bytes(table)
        options |= {"metadata": tmp_path / "captions", "columns": "id,caption", "samples_per_shard": 4}
        result = shardwright.convert(tmp_path / "meshes", out, points=4, cluster=client, **options)
        return stored_captions(out), result

    return run


def stored_captions(out):
    return {one["json"]["id"]: one["json"]["caption"] for one in shardwright.open_dataset(out)}


@pytest.mark.parametrize(("join", "rowless"), [("inner", {}), ("left", {"007": None, "c": None})])
def test_a_join_keeps_what_matches_and_counts_the_rest(captioned, join, rowless):
    spare = "".join(f"x{n},spare\n" for n in range(500))
    captions, result = captioned(f"a.obj,one\n{spare}7,mangled\nx1,again\nb,two\n".encode(), join=join)
    assert (captions, len(result.shards)) == ({"a": "one", "b": "two"} | rowless, 1)
    assert [(one.code, one.sample) for one in result.warnings] == [("nearly-matched", "007")]
    counts = [one.cause.split(",")[0] for one in result.notes if one.code == "unmatched"]
    assert counts == ["there is no sample for 501 rows", "there is no row for 2 samples"]


def test_without_a_join_or_a_match_the_table_is_refused(captioned):
    with pytest.raises(DataError, match='join="left"') as caught:
        captioned(b"007,zero\na,one\nb,two\nx,spare\n")
    assert {(one.code, one.sample) for one in caught.value.findings} == {
        ("missing-row", "c"),
        ("missing-file", "x"),
    }
    with pytest.raises(DataError, match="its first id is 'x', and the first file's id is '007'"):
        captioned(b"x,spare\n", join="left")


def test_a_join_holds_listed_ids_to_their_files(convert, source):
    table = (source / "metadata.csv").read_text().splitlines(keepends=True)
    (source / "metadata.csv").write_text("".join(table[:-2]))
    assert convert(join="inner").samples == 13
    (source / "splits/full/val.txt").write_text("ghost\n")
    with pytest.raises(DataError, match=r"ghost: .*no \.npz file"):
        convert(join="left")


@pytest.mark.parametrize(("text", "encoding"), [("Стул", "cp1251"), ("花瓶", "cp932"), ("Křeslo", "cp1250")])
def test_a_rerun_does_not_garble_labels_that_were_stored_right(captioned, out, text, encoding):
    table = f"007,x\na,{text}\nb,y\nc,z\n".encode(encoding)
    captioned(table, encoding=encoding)
    with pytest.raises(DataError, match=f'encoding="{encoding}"'):
        captioned(table)
    assert stored_captions(out)["a"] == text


def test_a_windows_table_may_be_edited(captioned):
    for text in ("café", "thé"):
        assert captioned(f"007,x\na,{text}\nb,y\nc,z\n".encode("cp1252"))[0]["a"] == text


def test_parquet_whose_ids_are_a_range_index(read):
    table = pd.DataFrame({"caption": ["a", "b"]}, pd.RangeIndex(3, 7, 2, name="id"))
    assert read(table.to_parquet()).rows == {"3": {"caption": "a"}, "5": {"caption": "b"}}
    with pytest.raises(DataError, match="id"):
        read(table.reset_index(drop=True).to_parquet())
