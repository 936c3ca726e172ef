import csv

from shardwright.codecs.csv_writer import write_csv
from shardwright.storage import locate


def written(folder, rows):
    write_csv(locate(folder / "a.csv"), ["=name"], rows)
    with open(folder / "a.csv", newline="", encoding="utf-8") as file:
        return [cell for [cell] in csv.reader(file)]


def test_no_text_becomes_a_formula(tmp_path):
    cells = ["=1+1", " @SUM(A1)", "-a", "+1+1", "\tx", "＝1"]
    assert written(tmp_path, zip(cells)) == ["'" + cell for cell in ["=name", *cells]]


def test_other_cells_stay_as_they_are(tmp_path):
    cells = ["-1.5e3", -2, None, 'a,"b"\nc', "椅子", "\udcff"]
    assert written(tmp_path, zip(cells))[1:] == ["-1.5e3", "-2", "", 'a,"b"\nc', "椅子", "\\udcff"]


def test_every_row_of_a_long_table_is_written(tmp_path):
    assert written(tmp_path, zip(range(10_000)))[1:] == list(map(str, range(10_000)))
