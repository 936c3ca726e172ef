import json

import pytest

import shardwright
from tests.support import codes, digests, tar_members
from tests.support.mds import stored, write_folder
from tests.support.sources import expected, identities, listed, relabel
from tests.support.tars import labelled_tar, write_tar


@pytest.fixture
def labels(tmp_path):
    def save(text):
        (tmp_path / "labels.csv").write_text(text)
        return tmp_path / "labels.csv"

    return save


@pytest.fixture
def shard(tmp_path):
    fields = {"Size": 1.5, "code": "007", "n": 1}
    return labelled_tar(tmp_path / "in.tar", {"a": fields, "b": fields})


def jsons(root):
    return {
        name.split(".")[0]: data.decode() for (_, name), data in tar_members(root).items() if "json" in name
    }


def test_the_result_is_what_the_mended_source_would_give(
    reshard, source, clean_converted, labels, out, tmp_path
):
    name = listed(source, "train")[0]
    reshard(clean_converted, out)
    before = identities(out)
    result = reshard(clean_converted, out, labels=labels(f"ID;Genus\n{name};77\n"))
    relabel(source, name, genus="77")
    assert digests(out) == expected(source, tmp_path)
    assert len(identities(out).items() - before.items()) == 1
    assert [(one.code, one.sample) for one in result.warnings] == [("label-disagrees", name)]
    assert shardwright.stats(out).set_index("id").loc[name, "label.genus"] == 77


def test_labels_keep_their_spelling_place_and_type(reshard, shard, labels, out):
    assert not reshard(shard, out, labels=labels("id,size,new\na,2,x\n")).findings
    assert jsons(out) == {
        "a": '{"Size": 2.0, "code": "007", "n": 1, "new": "x"}',
        "b": '{"Size": 1.5, "code": "007", "n": 1}',
    }


def test_a_column_of_stats_names_its_label(reshard, shard, labels, out):
    reshard(shard, out, labels=labels("id,n,label.n\na,5,6\n"))
    assert json.loads(jsons(out)["a"]) == {"Size": 1.5, "code": "007", "n": 6}


def test_a_cls_member_is_a_label_and_a_missing_json_is_made(reshard, refused, labels, out, tmp_path):
    shard = write_tar(tmp_path / "in.tar", {"a.cls": b"1", "b.cls": b"2"})
    assert "cannot-relabel" in codes(refused(reshard, shard, out, labels=labels("id,cls\na,cat\n")))
    reshard(shard, out, labels=labels("id,cls,kind\na,7,cat\n"))
    assert {name: data for (_, name), data in tar_members(out).items()} == {
        "a.cls": b"7",
        "a.json": b'{"id": "a", "kind": "cat"}',
        "b.cls": b"2",
    }


def test_a_json_that_does_not_change_keeps_its_bytes(reshard, labels, out, tmp_path):
    reshard(write_tar(tmp_path / "in.tar", {"a.json": b'{"n":1}\n'}), out, labels=labels("id,n\na,1\n"))
    assert jsons(out) == {"a": '{"n":1}\n'}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("id,n\na,2\nz,3\n", "unused-row"),
        ("id,n,new\na,,1\n", "label-cleared"),
        ("id,n\na,many\n", "label-type-changed"),
    ],
)
def test_what_may_not_be_meant_is_a_warning(reshard, refused, shard, labels, out, text, code):
    assert codes(refused(reshard, shard, out, labels=labels(text), strict=True)) == [code]
    assert codes(reshard(shard, out, labels=labels(text)).warnings) == [code]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("id,n\nA,2\n", "unknown-id"),
        ("id,n\n", "unknown-id"),
        ("id\na\n", "bad-table"),
        ("id,genus\na,many\n", "bad-cell"),
        ("id,n\na,2\na,3\n", "conflicting-rows"),
    ],
)
def test_a_bad_table_writes_no_shard(reshard, refused, shard, labels, out, text, code):
    assert codes(refused(reshard, shard, out, labels=labels(text))) == [code]
    assert not digests(out)


def test_sizes_are_planned_with_the_new_labels(reshard, shard, labels, out):
    file = labels(f"id,note\na,{'x' * 20_000}\n")
    assert (
        reshard(shard, out, labels=file, dry_run=True).size == reshard(shard, out, labels=file).size > 20_000
    )


def test_text_that_looks_like_numbers_stays_text(reshard, labels, out, tmp_path):
    shard = labelled_tar(tmp_path / "in.tar", {"a": {"version": "1.10", "genus": "Acer", "p_10": 1}})
    reshard(shard, out, labels=labels("id,Version,genus,p1.0\na,1.20,Quercus,2\n"), strict=True)
    assert json.loads(jsons(out)["a"]) == {"version": "1.20", "genus": "Quercus", "p_10": 1, "p1.0": 2}


def test_an_id_that_two_splits_share_is_refused(reshard, refused, labels, out, tmp_path):
    for split in ("train", "test"):
        labelled_tar(tmp_path / f"in/{split}/0.tar", {"a": {"n": 1}})
    assert codes(refused(reshard, tmp_path / "in", out, labels=labels("id,n\na,2\n"))) == ["ambiguous-id"]


def test_a_new_json_takes_over_the_labels_of_the_table(reshard, labels, out, tmp_path):
    shard = write_tar(
        tmp_path / "in.tar", {"a.txt": b"", "a.cls": b"1", "a.json": b'{"kind": "cat", "at": [1, 2]}'}
    )
    reshard(shard, tmp_path / "bare", members=["txt", "cls"])
    reshard(tmp_path / "bare", out, labels=labels("id,new\na,5\n"))
    assert json.loads(jsons(out)["a"]) == {"id": "a", "kind": "cat", "at": [1, 2], "new": 5}


def test_an_mds_column_is_relabelled_by_its_own_name(reshard, labels, out, tmp_path):
    columns = {"__key__": ("str", None), "label": ("int", 8), "score": ("str_float", None)}
    write_folder(tmp_path / "in", columns, [[[b"a", bytes(8), b"0.5"]]])
    result = reshard(tmp_path / "in", out, labels=labels("id,label\na,7\n"))
    assert stored(out) == [("a", {"label.cls": b"7", "score.txt": b"0.5"})]
    assert [(one.code, "score" in one.cause) for one in result.warnings] == [("column-retyped", True)]
