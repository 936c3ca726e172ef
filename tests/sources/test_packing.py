import json
import random

import numpy as np
import pytest
import tokenizers

import shardwright
from shardwright.sources.text import tokens
from tests.support import codes, digests, run

WORDS = ["?", "<s>", "</s>", "a", "b", "é", "椅"]
GPT2 = "openai-community/gpt2"


def word_tokenizer(file, *, adds_bos=False):
    """Each of `WORDS` is a token, numbered by its place."""
    template = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
        "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
    }
    definition = {
        "version": "1.0",
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": template if adds_bos else None,
        "model": {"type": "WordLevel", "vocab": {w: n for n, w in enumerate(WORDS)}, "unk_token": "?"},
    }
    file.write_text(json.dumps(definition))
    return str(file)


def by_the_recipe(files, encode, length, *, bos=(), eos=(), no_wrap=False, piece=1_000_000):
    """LLM Foundry's way, in one process."""
    waiting, sequences = [], []

    def cut():
        while len(waiting) >= length:
            sequences.append(waiting[:length])
            del waiting[: None if no_wrap else length]

    for file in sorted(files):
        text = file.read_text(encoding="utf-8")
        waiting += bos
        for start in range(0, len(text), piece):
            waiting += encode(text[start : start + piece])
            cut()
        waiting += eos
    cut()
    return sequences


def numbered(text):
    return [WORDS.index(word) for word in text.split()]


def sequences(out):
    arrays = [sample["tokens.npy"] for sample in shardwright.open_dataset(out)]
    assert {array.dtype for array in arrays} == {np.dtype("i4")}
    return [array.tolist() for array in arrays]


@pytest.fixture
def folder(tmp_path):
    folder, rng = tmp_path / "texts", random.Random(0)
    folder.mkdir()
    for number, count in enumerate([3, 0, 41, 7, 1, 90, 16]):
        text = "".join(rng.choice(WORDS[3:]) + rng.choice([" ", "\r\n"]) for _ in range(count))
        (folder / f"{number}.txt").write_bytes(text.encode())
    return folder


@pytest.fixture
def pack(folder, tmp_path, client):
    defaults = {"tokenizer": word_tokenizer(tmp_path / "words.json"), "concat_tokens": 8, "cluster": client}
    return lambda **options: shardwright.convert(folder, tmp_path / "out", **defaults | options)


@pytest.mark.parametrize("no_wrap", [False, True])
@pytest.mark.parametrize(("format", "piece"), [("webdataset", 1_000_000), ("mds", 25)])
def test_sequences_follow_the_recipe(pack, folder, tmp_path, monkeypatch, no_wrap, format, piece):
    monkeypatch.setattr(tokens, "PIECE_CHARACTERS", piece)
    pack(bos_text="<s>", eos_text="</s>", no_wrap=no_wrap, format=format, samples_per_shard=5)
    expected = by_the_recipe(folder.iterdir(), numbered, 8, bos=[1], eos=[2], no_wrap=no_wrap, piece=piece)
    assert sequences(tmp_path / "out") == expected


def test_a_tokenizers_own_first_token_opens_each_file_once(pack, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "PIECE_CHARACTERS", 25)
    (folder / "1.txt").unlink()
    pack(tokenizer=word_tokenizer(tmp_path / "bos.json", adds_bos=True))
    assert sequences(tmp_path / "out") == by_the_recipe(folder.iterdir(), numbered, 8, bos=[1])


def test_counting_on_the_cluster_gives_the_same_sequences(pack, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "_FILES_A_TASK", 2)
    pack()
    assert sequences(tmp_path / "out") == by_the_recipe(folder.iterdir(), numbered, 8)


def test_a_rerun_tokenizes_only_what_changed(pack, folder, tmp_path, monkeypatch):
    pack(samples_per_shard=2)
    tokenized, tokenize = set(), tokens.Corpus._tokenize

    def noting(corpus, file, *rest):
        tokenized.add(file.path)
        return tokenize(corpus, file, *rest)

    monkeypatch.setattr(tokens.Corpus, "_tokenize", noting)
    pack(samples_per_shard=2)
    assert not tokenized
    (folder / "6.txt").write_text("a " * 30)
    pack(samples_per_shard=2)
    assert tokenized - {"5.txt"} == {"6.txt"}  # The two share a sequence.
    assert sequences(tmp_path / "out") == by_the_recipe(folder.iterdir(), numbered, 8)


def test_a_file_that_does_not_decode_is_a_finding_and_may_be_skipped(pack, folder, tmp_path):
    expected = by_the_recipe(folder.iterdir(), numbered, 8)
    (folder / "2b.txt").write_bytes(b"a \xe9")
    with pytest.raises(shardwright.DataError, match=r"2b\.txt"):
        pack()
    assert codes(pack(on_error="skip").findings) == ["undecodable-text"]
    assert sequences(tmp_path / "out") == expected


def test_too_little_text_is_a_finding(pack):
    with pytest.raises(shardwright.DataError, match="hold 158 tokens"):
        pack(concat_tokens=1000)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"concat_tokens": None}, "go together"),
        ({"concat_tokens": 0}, "whole number"),
        ({"tokenizer": None, "concat_tokens": None, "eos_text": "x"}, "need tokenizer="),
        ({"tokenizer": "missing.json"}, "cannot be loaded"),
        ({"tokenizer": __file__}, "cannot be loaded"),
        ({"append": True}, "cannot be appended"),
    ],
)
def test_a_wrong_call_is_refused(pack, options, words):
    with pytest.raises(shardwright.UsageError, match=words):
        pack(**options)


@pytest.mark.slow
def test_gpt2_gives_the_same_shards_for_any_number_of_workers(tmp_path):
    folder, rng = tmp_path / "texts", random.Random(0)
    folder.mkdir()
    (folder / "0.txt").write_text("Hello world")
    words = ["The", "torus's", "genus", "is", "1.", "Grüße,", "椅子", "🙂", "\n\n", "internationalization"]
    for number, count in enumerate([400_000, 10, 250_000, 0, 90_000], 1):
        (folder / f"{number}.txt").write_text(" ".join(rng.choices(words, k=count)), encoding="utf-8")
    options = ["--tokenizer", GPT2, "--concat-tokens", 2048, "--eos-text", "<|endoftext|>"]
    for workers in (1, 3):
        result = run("convert", folder, tmp_path / str(workers), "--workers", workers, *options)
        assert result.exit_code == 0, result.output
    assert len(digests(tmp_path / "1")) > 1
    assert digests(tmp_path / "1") == digests(tmp_path / "3")

    found, gpt2 = sequences(tmp_path / "1"), tokenizers.Tokenizer.from_pretrained(GPT2)
    gpt2 = gpt2.compile() if hasattr(gpt2, "compile") else gpt2
    assert found[0][:3] == [15496, 995, 50256]
    assert found == by_the_recipe(folder.iterdir(), lambda text: gpt2.encode(text).ids, 2048, eos=[50256])
