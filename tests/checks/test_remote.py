"""`validate`, `stats` and `diff` against an S3 server and a web server on loopback."""

import gzip
import tarfile

import pytest

import shardwright
from tests.support import SAMPLES, codes, run
from tests.support.loopback import web_server
from tests.support.shards import flipped, places, tetrahedra, write_tar

pytestmark = pytest.mark.slow

SHARD = "train/train-00001.tar"


@pytest.fixture(params=["s3", "http"])
def publish(request, tmp_path):
    """Gives the server, and the URL of a folder in `tmp_path` as it is now."""
    if request.param == "s3":
        bucket = request.getfixturevalue("s3")
        yield lambda folder: (bucket.server, bucket.upload(folder, folder.name))
    else:
        with web_server(tmp_path) as server:
            yield lambda folder: (server, f"{server.endpoint}/{folder.name}")


def shard_reads(server):
    return [request for request in server.requests if request.method == "GET" and ".tar" in request.path]


def test_a_conversion_is_sound_and_a_flipped_bit_is_traced(publish, converted, client):
    _, url = publish(converted)
    result = shardwright.validate(url, cluster=client)
    assert (result.findings, result.samples, result.has_manifest) == ([], SAMPLES, True)
    with tarfile.open(converted / SHARD) as archive:
        file = archive.getmembers()[6]
    (converted / SHARD).write_bytes(flipped((converted / SHARD).read_bytes(), file.offset_data + 128))
    findings = shardwright.validate(publish(converted)[1], cluster=client).findings
    assert places(findings) == [("checksum-mismatch", *file.name.split(".", 1))]
    assert findings[0].file == f"{url}/{SHARD}"


def test_a_brace_pattern_over_cut_compressed_and_missing_shards(publish, shards, client):
    for number, path in enumerate(sorted(shards.glob("train/*.tar"))):
        path.with_suffix(".tgz").write_bytes(gzip.compress(path.read_bytes())[: -4 if number == 1 else None])
    _, url = publish(shards)
    findings = shardwright.validate(url + "/train/train-{00000..00003}.tgz", cluster=client).findings
    assert [(finding.code, finding.file[-9:]) for finding in findings] == [
        ("missing-shard", "00003.tgz"),
        ("cut-shard", "00001.tgz"),
    ]


def test_mds_without_a_manifest(publish, clean_source, tmp_path, client):
    out = tmp_path / "mds"
    shardwright.convert(clean_source, out, format="mds", compression="zstd", hashes=["md5"], cluster=client)
    _, url = publish((out / "train").rename(tmp_path / "train"))
    result = shardwright.validate(url, cluster=client)
    assert (result.findings, result.samples) == ([], 12)


def test_a_small_shard_takes_one_request_and_quick_skips_large_members(publish, tmp_path, client):
    write_tar(tmp_path / "data/small.tar", tetrahedra(range(50)))
    write_tar(tmp_path / "data/large.tar", {f"k{number}": {"bin": bytes(2_000_000)} for number in range(4)})
    server, url = publish(tmp_path / "data")
    server.reset()
    assert shardwright.validate(f"{url}/small.tar", cluster=client).ok
    assert len([request for request in shard_reads(server) if request.range != "bytes=0-0"]) == 1
    server.reset()
    assert shardwright.validate(f"{url}/large.tar", quick=True, cluster=client).samples == 4
    spans = [request.range.removeprefix("bytes=").split("-") for request in shard_reads(server)]
    assert sum(int(last) - int(first) for first, last in spans) < 400_000


@pytest.mark.parametrize("how", [503, "cut"])
def test_a_passing_failure_is_not_taken_for_damage(publish, converted, client, how):
    server, url = publish(converted)
    server.fail(how, times=2, method="GET", containing=SHARD)
    assert shardwright.validate(url, cluster=client).findings == []


def test_a_refused_shard_is_named_and_the_rest_are_checked(publish, converted, client):
    server, url = publish(converted)
    server.fail(403, times=100, method="GET", containing=SHARD)
    result = shardwright.validate(url, cluster=client)
    assert [(finding.file, finding.sample) for finding in result.errors] == [(f"{url}/{SHARD}", None)]
    assert result.samples == SAMPLES - 4


def test_stats_and_diff_read_no_shard_that_a_manifest_describes(publish, converted, clean_converted):
    server, url = publish(converted)
    server.reset()
    assert shardwright.stats(url).equals(shardwright.stats(clean_converted))
    assert run("diff", url, clean_converted).exit_code == 0
    assert [request for request in shard_reads(server) if request.range != "bytes=0-0"] == []


def test_stats_and_diff_without_a_manifest(publish, shards, clean_converted, client):
    pattern = publish(shards)[1] + "/train/train-{00000..00002}.tar"
    columns = ["id", "split", "genus", "area", "label.genus"]
    expected = shardwright.stats(clean_converted, split="train")[columns]
    assert shardwright.stats(pattern, cluster=client)[columns].equals(expected)
    assert shardwright.diff(pattern, clean_converted / "train", cluster=client).same


def test_a_web_server_that_ignores_ranges(converted, client):
    with web_server(converted, ranges=False) as server:
        for quick in (False, True):
            result = shardwright.validate(server.endpoint, quick=quick, cluster=client)
            assert (result.findings, result.samples) == ([], SAMPLES)


def test_a_gap_in_a_bucket(s3, shards, client):
    url = s3.upload(shards, "data")
    s3.delete(f"data/{SHARD}")
    assert codes(shardwright.validate(url, quick=True, cluster=client).findings) == ["numbering-gap"]
