"""The commands from end to end, against a real S3 server and a real web server."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

import shardwright
from shardwright.storage.remote import store
from tests.support import PER_SHARD, SAMPLES, codes, digests, run
from tests.support.loopback import web_server
from tests.support.s3 import KEY, SECRET
from tests.support.tasks import until

pytestmark = pytest.mark.slow

SIZE = ("--samples-per-shard", PER_SHARD)
RECORDS = [
    "out/.shardwright/manifest.json",
    "out/.shardwright/samples.parquet",
    "out/.shardwright/settings.toml",
]


def actions(result):
    assert result.exit_code == 0, result.output
    return sorted(shard["action"] for shard in json.loads(result.stdout)["shards"])


def test_from_s3_to_s3_then_validate_rerun_and_repair(s3, clean_source, clean_shards, tmp_path):
    src, out = s3.upload(clean_source, "src"), f"{s3.url}/out"
    s3.server.fail(503, times=2, method="GET", containing=".npz")
    s3.server.fail(500, method="PUT", containing=".tar")
    first = run("convert", src, out, *SIZE, "--json")
    assert actions(first) == ["write"] * 4
    assert digests(s3.download("out", tmp_path / "first")) == digests(clean_shards)
    assert s3.keys("out/.") == ["out/.huggingface.yaml", *RECORDS]
    for text in (first.output, s3.get(RECORDS[0]).decode()):
        assert not any(private in text for private in (KEY, SECRET, s3.server.endpoint))
    assert run("validate", out).exit_code == 0

    s3.server.reset()
    assert actions(run("convert", src, out, *SIZE, "--json")) == ["keep"] * 4
    assert not [request for request in s3.server.requests if request.path.endswith((".npz", ".npy", ".tar"))]

    damaged = bytearray(s3.get("out/train/train-00001.tar"))
    damaged[1000] ^= 1
    s3.put("out/train/train-00001.tar", bytes(damaged))
    verdict = run("validate", out)
    assert verdict.exit_code == 1
    assert f"{out}/train/train-00001.tar" in verdict.output
    assert actions(run("convert", src, out, *SIZE, "--json")) == ["keep"] * 3 + ["write"]
    assert digests(s3.download("out", tmp_path / "mended")) == digests(clean_shards)


def test_a_reshuffle_in_a_bucket_is_swapped_in(s3, clean_source, clean_shards, client, tmp_path):
    shardwright.convert(clean_source, f"{s3.url}/out", samples_per_shard=2, seed=5, cluster=client)
    shardwright.convert(clean_source, f"{s3.url}/out", samples_per_shard=PER_SHARD, cluster=client)
    assert digests(s3.download("out", tmp_path)) == digests(clean_shards)
    assert s3.keys("out/.") == ["out/.huggingface.yaml", *RECORDS]


def test_one_task_fetches_its_source_files_side_by_side(s3, clean_source, clean_shards, tmp_path):
    src = s3.upload(clean_source, "src")
    s3.server.latency = 0.1
    shardwright.convert(src, tmp_path, samples_per_shard=PER_SHARD, workers=1)
    assert digests(tmp_path) == digests(clean_shards)
    assert s3.server.most_at_once >= 3


def test_a_run_killed_between_uploads_is_unfinished_and_is_finished(s3, clean_source, clean_shards, tmp_path):
    call = ["convert", str(clean_source), f"{s3.url}/out", *map(str, SIZE)]
    s3.server.fail(503, times=1000, method="PUT", containing="train-00002.tar")
    with subprocess.Popen([sys.executable, "-m", "shardwright", *call], stderr=subprocess.DEVNULL) as process:
        until(lambda: s3.keys("out/train/"))
        process.send_signal(signal.SIGKILL)
    assert digests(s3.download("out", tmp_path / "killed")).items() < digests(clean_shards).items()
    assert "unfinished" in codes(shardwright.validate(f"{s3.url}/out", quick=True).findings)
    s3.server.reset()
    assert run(*call).exit_code == 0
    assert digests(s3.download("out", tmp_path / "finished")) == digests(clean_shards)
    assert s3.keys("out/.") == ["out/.huggingface.yaml", *RECORDS]


@pytest.mark.parametrize("call", [("convert", "SRC", "URL"), ("convert", "URL", "OUT"), ("validate", "URL")])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("bucket", "there is no such bucket"),
        ("key", "credentials"),
        ("no key", "there are no credentials"),
        ("server", "Could not connect"),
    ],
)
def test_a_wrong_setup_gets_one_clear_line(s3, clean_source, tmp_path, monkeypatch, call, fault, words):
    monkeypatch.setattr(store, "sleep", lambda seconds: None)
    url = "s3://no-such-bucket/data" if fault == "bucket" else f"{s3.url}/data"
    if fault == "key":
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "wrong")
    elif fault == "no key":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    elif fault == "server":
        with web_server(tmp_path) as gone:
            monkeypatch.setenv("AWS_ENDPOINT_URL", gone.endpoint)
    result = run(*({"SRC": clean_source, "URL": url, "OUT": tmp_path / "out"}.get(x, x) for x in call))
    (line,) = [line for line in result.output.splitlines() if words in line and "->" not in line]
    assert (result.exit_code, url in line, SECRET in result.output) == (1, True, False)


@pytest.fixture(params=["s3", "web", "public bucket"])
def published(request, clean_converted):
    """A server and the URL of a converted dataset on it."""
    if request.param == "s3":
        bucket = request.getfixturevalue("s3")
        yield bucket.server, bucket.upload(clean_converted, "out")
    else:
        with web_server(clean_converted.parent, missing=404 if request.param == "web" else 403) as server:
            yield server, f"{server.endpoint.replace('//', f'//me:{SECRET}@')}/out?token={SECRET}"


def test_one_sample_is_read_with_range_requests(published, clean_converted):
    server, url = published
    dataset = shardwright.open_dataset(url)
    server.reset()
    sample, expected = dataset[5], shardwright.open_dataset(clean_converted)[5]
    assert sample["__key__"] == expected["__key__"]
    assert (sample["vertices.npy"] == expected["vertices.npy"]).all()
    spans = [r.range.removeprefix("bytes=").split("-") for r in server.requests if r.method == "GET"]
    shard_size = (clean_converted / "train/train-00001.tar").stat().st_size
    assert 0 < sum(int(last) - int(first) for first, last in spans) < shard_size / 2
    assert len(spans) <= 2


def test_the_other_commands_take_a_url_and_keep_its_secrets(published, clean_converted, tmp_path):
    _, url = published
    results = [
        run("validate", url),
        run("validate", url, "--quick", "--json"),
        run("stats", url),
        run("stats", url, "--json"),
        run("diff", url, clean_converted),
        run("reshard", url, tmp_path / "resharded", "--samples-per-shard", 100),
        run("extract", url, tmp_path / "extracted"),
    ]
    assert [result.exit_code for result in results] == [0] * len(results), [r.output for r in results]
    assert len(shardwright.open_dataset(tmp_path / "resharded")) == SAMPLES
    assert not [result.output for result in results if SECRET in result.output]
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]


def test_a_public_bucket_without_records_is_read_and_a_private_one_is_named(clean_shards):
    with web_server(clean_shards, missing=403) as server:
        assert len(shardwright.open_dataset(f"{server.endpoint}/train/train-{{00000..00002}}.tar")) == 12
        result = run("validate", f"{server.endpoint}/private")
    assert (result.exit_code, "no-access" in result.output) == (1, True)


@pytest.mark.parametrize("records", [True, False])
def test_compressed_mds_in_a_public_bucket(clean_source, client, out, records):
    shardwright.convert(clean_source, out, format="mds", compression="zstd", cluster=client)
    if not records:
        shutil.rmtree(out / ".shardwright")
    with web_server(out, missing=403) as server:
        report = shardwright.validate(f"{server.endpoint}/train", cluster=client)
    assert (report.ok, report.samples) == (True, 12)
