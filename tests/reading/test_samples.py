"""How files become samples: grouping, selecting and decoding."""

import pickle
import tarfile

import numpy as np
import pytest

from shardwright import DataError, UsageError, open_dataset
from tests.support import codes
from tests.support.tars import keys_of, npy, plain, write_tar


@pytest.fixture
def read(tmp_path):
    """The samples of a shard of these files. Streaming and the index must agree on them."""

    def read(files, /, **options):
        dataset = open_dataset(write_tar(tmp_path / "shard.tar", files), **options)
        streamed = plain(list(dataset))
        assert plain(dataset[:]) == streamed
        return streamed

    return read


def test_neighbours_with_one_key_form_a_sample(read):
    files = {"d.x/c.a.txt": b"1", "d.x/c.b": b"2", "e.b": b"3", "é 形.b": b""}
    assert read(files) == [
        {"__key__": "d.x/c", "a.txt": "1", "b": b"2"},
        {"__key__": "e", "b": b"3"},
        {"__key__": "é 形", "b": b""},
    ]


def test_what_is_no_file_or_has_no_suffix_is_skipped(tmp_path):
    path = write_tar(tmp_path / "a.tar", {"a.cls": b"1", "README": b"", "d/._a.cls": b"", "a.txt": b"x"})
    with tarfile.open(path, "a") as archive:
        for kind in (tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE):
            header = tarfile.TarInfo("b.cls")
            header.type, header.linkname = kind, "a.cls"
            archive.addfile(header)
    assert plain(list(open_dataset(path))) == [{"__key__": "a", "cls": 1, "txt": "x"}]


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names(format, tmp_path):
    key = "folder/" * 18 + "name"
    assert keys_of(open_dataset(write_tar(tmp_path / "a.tar", {f"{key}.cls": b"1"}, format=format))) == [key]


def test_a_suffix_twice_names_shard_and_member(read):
    with pytest.raises(DataError, match=r"shard\.tar.*a\.cls is there more than once"):
        read([("a.cls", b"1"), ("a.txt", b""), ("a.cls", b"2")])


FILES = {"a.pcd.npy": npy(np.zeros(1)), "a.npy": npy(np.ones(1)), "a.txt": b"", "a.x[1]": b"", "b.txt": b""}


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("txt", ["txt"]),
        ([".txt", "npy"], ["npy", "txt"]),
        (["*.npy"], ["pcd.npy", "npy"]),
        (["pcd.*", "x[1]"], ["pcd.npy", "x[1]"]),
        (lambda suffix: "." in suffix, ["pcd.npy"]),
        ([], []),
    ],
)
def test_selecting_suffixes(members, expected, read):
    first, _ = read(FILES, members=members)
    assert list(first) == ["__key__", *expected]


def test_files_are_renamed_then_selected_then_grouped(read):
    files = {"1_label.txt": b"x", "junk.txt": b"", "1_class.cls": b"4", "2_label.txt": b"y"}
    renames = [lambda name: name.replace("_", "."), lambda name: "s" + name]
    assert read(files, rename=renames, files=["s[0-9].*"], members=["label.txt", "class.*"]) == [
        {"__key__": "s1", "label.txt": "x", "class.cls": 4},
        {"__key__": "s2", "label.txt": "y"},
    ]
    assert keys_of(read(files, files=lambda name: name.startswith("j"))) == ["junk"]
    assert len(read(files)) == 4


def test_selecting_files_keeps_the_check_against_the_manifest(converted):
    dataset = open_dataset(converted, "test")
    key, shard = dataset.keys()[0], converted / "test/test-00000.tar"
    data = bytearray(shard.read_bytes())
    data[512 + 200] ^= 1
    shard.write_bytes(data)
    for use in (list, lambda dataset: dataset[key]):
        with pytest.raises(DataError, match="recorded checksum"):
            use(open_dataset(converted, "test", files=[f"{key}.*"]))


def test_decoding_can_be_off_or_a_chain(read):
    files = {"a.cls": b"7", "a.txt": b"x"}
    assert (
        read(files, decode=False) == read(files, decode=None) == [{"__key__": "a", "cls": b"7", "txt": b"x"}]
    )
    assert read(files, decode=lambda sample: sample | {"cls": len(sample["cls"])})[0]["cls"] == 1
    chain = [lambda one: one | {"cls": one["cls"] * 2}, True, lambda one: one | {"cls": one["cls"] + 1}]
    assert read(files, decode=chain) == [{"__key__": "a", "cls": 78, "txt": "x"}]
    with pytest.raises(UsageError, match="must return a dict or None"):
        read(files, decode=len)


@pytest.mark.parametrize("drop", [lambda sample: None, lambda sample: sample | {"__bad__": True}])
def test_a_decoder_drops_a_sample(drop, tmp_path):
    path = write_tar(tmp_path / "a.tar", {"a.cls": b"1", "b.cls": b"2"})
    dataset = open_dataset(path, decode=[True, lambda sample: drop(sample) if sample["cls"] == 1 else sample])
    assert keys_of(dataset) == ["b"]
    assert dataset.read([0]) == [None]
    with pytest.raises(DataError, match="a decoder dropped it"):
        dataset[0]


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_pickles_need_an_opt_in(on_error, read):
    files = {"a.pkl": pickle.dumps({1, 2}), "a.cls": b"1"}
    with pytest.raises(DataError, match="allow_pickle=True"):
        read(files, on_error=on_error)
    assert read(files, allow_pickle=True)[0]["pkl"] == {1, 2}
    assert read(files, members="cls") == [{"__key__": "a", "cls": 1}]


def test_json_is_expanded(read):
    assert read({"a.json": b'{"genus": 2}', "b.cls": b"1"}, expand_json=True) == [
        {"__key__": "a", "json": {"genus": 2}, "genus": 2},
        {"__key__": "b", "cls": 1},
    ]


@pytest.mark.parametrize("text", [b'{"cls": 2}', b'{"__key__": "b"}', b"[1]"])
def test_json_is_never_expanded_over_a_member(text, read):
    with pytest.raises(DataError, match=r"a: .*shard\.tar") as caught:
        read({"a.json": text, "a.cls": b"1"}, expand_json=True)
    assert codes(caught.value.findings) == ["field-clash"]
