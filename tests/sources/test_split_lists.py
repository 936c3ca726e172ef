import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright import UsageError
from shardwright.sources.splits.lists import encode_ids, find_split_lists, read_ids
from shardwright.storage import locate
from tests.support import codes

IDS = ["0007", "NA", "chair_1", "théière"]
CLEAN = "\n".join(IDS) + "\n"


def read(folder, data, known=IDS):
    file = folder / "train.txt"
    file.write_bytes(data.encode() if isinstance(data, str) else data)
    ids, findings = read_ids(locate(file), lambda text: text if text in known else None, names=known)
    return [listed.id for listed in ids], codes(findings)


SAVED_FORMS = {
    "clean": CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "blank rows and spaces": "\n" + CLEAN.replace("\n", " \n\t\n "),
    "comments": "# the second try\n" + CLEAN.replace("NA", "NA # odd"),
    "quoted": "".join(f'"{name}"\n' for name in IDS),
    "trailing separators": CLEAN.replace("\n", ";;\n") + ";;\n",
    "one line": ", ".join(IDS),
    "header": "ID\n" + CLEAN,
    "the split's name": "Train\n" + CLEAN,
    "pandas frame": pd.DataFrame({"id": IDS, "genus": 1}).to_csv(),
    "pandas series": pd.Series(IDS).to_csv(),
    "pandas series without a header": pd.Series(IDS).to_csv(header=False),
    "a class after each id": CLEAN.replace("\n", " 3\n"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, form):
    assert read(tmp_path, SAVED_FORMS[form]) == (IDS, ["guessed-encoding"] * (form == "cp1252"))


def test_the_name_that_pandas_gives_a_bare_column_is_no_id_among_words(tmp_path):
    assert read(tmp_path, pd.Series(IDS[1:]).to_csv(index=False)) == (IDS[1:], [])


def test_a_title_is_left_out_with_a_warning(tmp_path):
    assert read(tmp_path, "Training shapes, May\n\n" + CLEAN) == (IDS, ["title-line"])


@pytest.mark.parametrize("unknown", ["chair_2", "7", "0", "0008"])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_an_unknown_id_is_never_dropped(tmp_path, unknown, place):
    ids = [*IDS[:place], unknown, *IDS[place:]]
    assert read(tmp_path, "\n".join(ids)) == (ids, [])


def test_an_id_that_looks_like_a_header_or_a_comment_is_an_id(tmp_path):
    ids = ["id", "#1", "a, b", "a", "b"]
    assert read(tmp_path, "\n".join(ids), ids) == (ids, [])


@given(st.lists(st.text(min_size=1, max_size=6), max_size=5))
def test_a_written_list_gives_back_its_ids(tmp_path_factory, ids):
    assert read(tmp_path_factory.getbasetemp(), encode_ids(ids), ids) == (ids, [])


def lists(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("a\n")
    found = find_split_lists(locate(root))
    return list(found.files), codes(found.findings)


@pytest.mark.parametrize(
    ("names", "splits", "findings"),
    [
        (["full/test.txt", "full/train.TXT", "full/holdout.csv"], ["train", "holdout", "test"], []),
        (["full/val.txt", "full/._val.txt", "full/README.md", "full/val.txt~"], ["val"], []),
        (["train.txt"], ["train"], []),
        (["full/train.txt", "full/train.json"], ["train"], ["unused-list"]),
        (["small/train.txt"], [], ["unused-list"]),
        (["full/train.csv", "full/train.txt"], ["train"], ["bad-split-name"]),
    ],
)
def test_each_list_in_the_folder_is_a_split(tmp_path, names, splits, findings):
    assert lists(tmp_path, *(f"splits/{name}" for name in names)) == (splits, findings)


def test_a_folder_that_is_named_must_exist(tmp_path):
    with pytest.raises(UsageError, match="not a folder"):
        find_split_lists(locate(tmp_path), locate(tmp_path / "typo"))
