import codecs
import json

import pytest

import shardwright
from shardwright.sources.text import files as text
from tests.support import run
from tests.support.mds import stored

TEXTS = {"a.txt": "Grüße\r\n", "b/c.d.txt": "", "b/e.TXT": "椅子\n", "b/e.txt": " x "}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "texts"
    (folder / "b").mkdir(parents=True)
    for name, content in (TEXTS | {"._a.txt": "litter", "cover.jpg": "other"}).items():
        (folder / name).write_bytes(content.encode())
    return folder


@pytest.mark.parametrize("format", ["webdataset", "mds"])
def test_each_file_becomes_a_sample(folder, tmp_path, client, format):
    shardwright.convert(folder, tmp_path / "out", format=format, samples_per_shard=3, cluster=client)
    keys = ["a", "b%2Fc%2Ed", "b%2Fe%2ETXT", "b%2Fe"]
    samples = [{"text": content.encode()} for content in TEXTS.values()]
    assert stored(tmp_path / "out") == list(zip(keys, samples, strict=True))
    assert shardwright.validate(tmp_path / "out", strict=True, cluster=client).ok


def test_iter_text_takes_folders_and_files_in_the_order_given(folder, monkeypatch):
    monkeypatch.setattr(text, "_FILES_A_BATCH", 2)
    assert list(shardwright.iter_text(folder)) == [{"text": content} for content in TEXTS.values()]
    several = shardwright.iter_text([folder / "cover.jpg", str(folder / "b")])
    assert [sample["text"] for sample in several] == ["other", "", "椅子\n", " x "]


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        ("Grüße".encode("utf-8-sig"), None),
        ("Grüße".encode("utf-16"), None),
        (codecs.BOM_UTF32_BE + "Grüße".encode("utf-32-be"), None),
        ("Grüße".encode("cp1252"), "Windows-1252"),
        ("Grüße".encode("utf-16-le"), "utf-16"),
        ("Grüße".encode("utf-8-sig"), "cp1252"),
    ],
)
def test_a_byte_order_mark_wins_over_the_encoding(tmp_path, data, encoding):
    (tmp_path / "a.txt").write_bytes(data)
    assert list(shardwright.iter_text(tmp_path / "a.txt", encoding=encoding)) == [{"text": "Grüße"}]


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"a\n\xfc", "line 2 is not utf-8"), ("plain".encode("utf-16-le"), "utf-16-le"), (None, "No such file")],
)
def test_a_bad_file_raises_when_its_turn_comes(folder, data, words):
    if data:
        (folder / "bad").write_bytes(data)
    samples = shardwright.iter_text([folder / "a.txt", folder / "bad"])
    assert next(samples) == {"text": TEXTS["a.txt"]}
    with pytest.raises(shardwright.DataError, match=f"bad: .*{words}"):
        next(samples)


def test_a_file_that_does_not_decode_is_a_finding(folder, tmp_path):
    (folder / "old.txt").write_bytes("Grüße".encode("cp1252"))
    failed = run("convert", folder, tmp_path / "out")
    assert failed.exit_code == 1
    assert all(word in failed.output for word in ("old.txt", "--encoding", "cover.jpg"))
    skipped = run("convert", folder, tmp_path / "out", "--on-error", "skip", "--json")
    assert json.loads(skipped.stdout)["samples"] == len(TEXTS)


def test_a_file_over_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 5)
    with pytest.raises(shardwright.DataError, match="Split the file"):
        list(shardwright.iter_text(folder))


@pytest.mark.slow
def test_a_prefix_in_an_object_store_is_a_source(folder, s3, tmp_path, client):
    url = s3.upload(folder, "texts")
    assert list(shardwright.iter_text(url)) == list(shardwright.iter_text(folder))
    for name, source in {"remote": url, "local": folder}.items():
        shardwright.convert(source, tmp_path / name, format="mds", cluster=client)
    assert stored(tmp_path / "remote") == stored(tmp_path / "local")


@pytest.mark.slow
def test_remote_files_are_fetched_only_so_far_ahead(s3, monkeypatch):
    monkeypatch.setattr(text, "_BYTES_AHEAD", 3000)
    for number in range(10):
        s3.put(f"{number}.txt", b"o" * 1000)
    samples = shardwright.iter_text(s3.url)
    next(samples)
    for number in range(3, 10):
        s3.put(f"{number}.txt", b"n" * 1000)
    assert "".join(sample["text"][0] for sample in samples) == "oonnnnnnn"


def test_a_folder_without_text_is_a_wrong_call(tmp_path):
    with pytest.raises(shardwright.UsageError, match=r"no \.txt files"):
        list(shardwright.iter_text(tmp_path))
