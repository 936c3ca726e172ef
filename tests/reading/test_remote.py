"""The reader, its cache and the loader against real servers on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

import shardwright
from shardwright import DataError, Loader, open_dataset
from shardwright.reading.shard_cache import ShardCache
from shardwright.reading.shards import scan_shard
from tests.support import PER_SHARD
from tests.support.loopback import web_server
from tests.support.tars import numbered_shards, plain, write_tar

pytestmark = pytest.mark.slow

SHARDS, EACH, SIZE = 12, 6, 20_480


def downloads(server):
    """How often each shard was asked for."""
    gets = (one.path for one in server.requests if one.method == "GET")
    return Counter(path.rpartition("/")[2] for path in gets if ".tar" in path or ".mds" in path)


def held(cache):
    return sum(file.stat().st_size for file in cache.iterdir())


def in_a_process(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@pytest.fixture
def local(tmp_path):
    return numbered_shards(tmp_path / "data", [EACH] * SHARDS)


@pytest.fixture
def url(s3, local):
    """Indexed already, so that the requests from here on are for samples."""
    url = s3.upload(local, "data")
    assert len(open_dataset(url)) == SHARDS * EACH
    assert {shard.size for shard in open_dataset(url).shards} == {SIZE}
    s3.server.reset()
    return url


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize("cache_size", [None, "1GB"])
@pytest.mark.parametrize("records", [True, False])
@pytest.mark.parametrize(
    "options", [{}, {"format": "mds"}, {"format": "mds", "compression": "zstd"}], ids=str
)
def test_s3_gives_what_the_disk_gives(options, records, cache_size, s3, clean_source, client, tmp_path):
    shardwright.convert(clean_source, tmp_path, samples_per_shard=PER_SHARD, cluster=client, **options)
    if not records:
        shutil.rmtree(tmp_path / ".shardwright")
    url = s3.upload(tmp_path, "out")
    here, there = open_dataset(tmp_path), open_dataset(url, cache_size=cache_size)
    assert plain(list(Loader(there, 4))) == plain(list(Loader(here, 4)))
    assert plain(list(there)) == plain(there[:]) == plain(list(here))
    assert all(sample["__url__"].startswith(url) for sample in there)


def test_one_member_of_one_sample_is_one_small_request(s3, clean_converted):
    dataset = open_dataset(s3.upload(clean_converted, "out"), members="pcd.npy")
    dataset[4]  # Opening the shard takes a look at its first block.
    s3.server.reset()
    assert dataset[5]["pcd.npy"].shape == (64, 3)
    (request,) = [one for one in s3.server.requests if one.method == "GET"]
    first, last = map(int, request.range.removeprefix("bytes=").split("-"))
    assert last + 1 - first == 128 + 64 * 3 * 4


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("compression", ["", "gz"])
def test_http_with_a_brace_pattern(ranges, compression, tmp_path):
    folder = numbered_shards(tmp_path, [3, 4], compression)
    expected = plain(list(open_dataset(folder)))
    with web_server(folder, ranges=ranges) as server:
        dataset = open_dataset(f"{server.endpoint}/part-{{0..1}}.tar" + (compression and ".gz"))
        assert list(map(plain, dataset)) == expected
        assert [plain(dataset[position]) for position in (6, 0, 5)] == [expected[n] for n in (6, 0, 5)]


def test_http_with_a_manifest(clean_converted, cache):
    with web_server(clean_converted) as server:
        dataset = open_dataset(server.endpoint, "train", cache_size="1GB", cache_dir=cache)
        assert plain(list(dataset)) == plain(list(open_dataset(clean_converted, "train")))
    assert len(list(cache.glob("*.shard"))) == 3


@pytest.mark.parametrize("cache_size", [None, "1GB"])
@pytest.mark.parametrize("how", [503, "cut"])
def test_transient_errors_lose_and_repeat_nothing(how, cache_size, s3, url):
    s3.server.fail(how, times=2, method="GET", containing="part-4")
    assert [one["cls"] for one in open_dataset(url, cache_size=cache_size)] == list(range(SHARDS * EACH))
    assert downloads(s3.server)["part-4.tar"] >= 3


def test_a_shard_is_downloaded_once_for_all_epochs(s3, url, cache):
    loader = Loader(open_dataset(url, cache_size="1MB", cache_dir=cache), 4)
    for _ in range(2):
        assert len(list(loader)) == len(loader)
    assert loader.dataset[40]["cls"] == 40
    assert downloads(s3.server) == {f"part-{number}.tar": 1 for number in range(SHARDS)}


def test_shards_are_fetched_before_they_are_reached(s3, url, cache, monkeypatch):
    fetched, real = {}, ShardCache.fetch
    arrived = threading.Condition()

    def fetch(self, shard, stop):
        copy = real(self, shard, stop)
        with arrived:
            fetched[shard.name] = bool(copy)
            arrived.notify_all()
        return copy

    monkeypatch.setattr(ShardCache, "fetch", fetch)
    samples = iter(open_dataset(url, cache_size="1MB", cache_dir=cache))
    next(samples)
    with arrived:
        arrived.wait_for(lambda: len(fetched) == 3, timeout=60)
    assert fetched == {f"part-{number}.tar": True for number in range(3)}


@pytest.mark.parametrize("room", [0.5, 1, 4])
def test_the_cache_keeps_to_its_bound_and_leaves_other_files(room, s3, url, cache, monkeypatch):
    cache.mkdir()
    (cache / "notes.shard").touch()
    sizes, real = [0], ShardCache._reserve

    def reserve(*arguments):
        partial = real(*arguments)
        sizes.append(sum(status.st_size for status in arguments[0]._files().values()))
        return partial

    monkeypatch.setattr(ShardCache, "_reserve", reserve)
    dataset = open_dataset(url, cache_size=int(room * SIZE), cache_dir=cache)
    assert [sample["cls"] for sample in dataset] == list(range(SHARDS * EACH))
    if room == 4:
        assert set(downloads(s3.server).values()) == {1}
    assert sorted(n for batch in Loader(dataset, 4) for n in batch["cls"]) == list(range(SHARDS * EACH))
    assert max(sizes) == held(cache) == int(room) * SIZE
    assert (cache / "notes.shard").exists()


def test_a_copy_in_use_is_not_evicted(url, cache):
    first, second, *_ = open_dataset(url).shards
    store, never = ShardCache(str(cache), SIZE), threading.Event()
    copy = store.fetch(first, never)
    assert store.fetch(second, never) is None
    copy.release()
    assert store.fetch(second, never)
    assert store.find(first) is None


def test_a_copy_that_another_node_evicts_is_still_read(url, cache):
    shard = open_dataset(url).shards[0]
    copy = ShardCache(str(cache), SIZE).fetch(shard, threading.Event())
    next(cache.glob("*.shard")).unlink()
    assert len(list(scan_shard(shard, read=True, copy=copy))) == EACH


def test_a_download_is_spared_by_a_node_that_cannot_see_its_lock(url, cache, monkeypatch):
    first, second, *_ = open_dataset(url).shards
    store, never, fsync = ShardCache(str(cache), 2 * SIZE), threading.Event(), os.fsync

    def meanwhile_on_another_node(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        monkeypatch.setattr("socket.gethostname", lambda: "another-node")
        assert store.fetch(second, never)

    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    monkeypatch.setattr(os, "fsync", meanwhile_on_another_node)
    assert store.fetch(first, never)
    assert held(cache) == 2 * SIZE


READ_ALL = """
import sys, shardwright
dataset = shardwright.open_dataset(sys.argv[1], cache_size="1MB", cache_dir=sys.argv[2])
print(flush=True), input()
print(sum(sample["cls"] for sample in dataset))
"""


def test_processes_share_each_download(s3, url, cache):
    readers = [in_a_process(READ_ALL, url, cache) for _ in range(3)]
    for reader in readers:
        reader.stdout.readline()
    s3.server.latency = 0.05
    for reader in readers:
        print(file=reader.stdin, flush=True)
    assert [int(reader.communicate()[0]) for reader in readers] == [sum(range(SHARDS * EACH))] * 3
    assert downloads(s3.server) == {f"part-{number}.tar": 1 for number in range(SHARDS)}


def test_a_killed_download_is_taken_over(s3, url, cache):
    killed = "import os, signal; os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)" + READ_ALL
    process = in_a_process(killed, url, cache)
    process.communicate("\n")
    assert process.returncode == -signal.SIGKILL
    assert list(cache.glob("*.partial"))
    assert len(list(open_dataset(url, cache_size="1MB", cache_dir=cache))) == SHARDS * EACH
    assert not list(cache.glob("*.partial"))
    assert held(cache) == SHARDS * SIZE


def test_a_program_can_end_in_the_middle_of_a_pass(url, cache):
    script = READ_ALL.replace("print(sum(", "batches = iter(shardwright.Loader(dataset, 1)); next(batches) #")
    process = in_a_process(script, url, cache)
    process.communicate("\n", timeout=120)
    assert process.returncode == 0


def test_a_rewritten_shard_or_a_cut_copy_is_fetched_again(s3, tmp_path, cache):
    for value in (1, 2, 2):
        s3.put("a.tar", write_tar(tmp_path / "a.tar", {"a.cls": b"%d" % value}).read_bytes())
        assert [one["cls"] for one in open_dataset(s3.url, cache_size="1MB", cache_dir=cache)] == [value]
    for copy in cache.glob("*.shard"):
        os.truncate(copy, 512)
    assert [one["cls"] for one in open_dataset(s3.url, cache_size="1MB", cache_dir=cache)] == [2]


def test_a_damaged_shard_is_named_by_its_url_and_not_kept(s3, clean_converted, cache):
    url = s3.upload(clean_converted, "out")
    data = bytearray(s3.get("out/test/test-00000.tar"))
    data[700] ^= 1
    s3.put("out/test/test-00000.tar", bytes(data))
    with pytest.raises(DataError, match=f"{url}/test/test-00000.tar"):
        list(open_dataset(url, "test", cache_size="1GB", cache_dir=cache))
    assert held(cache) == 0


def test_a_cache_that_cannot_be_written_gets_a_warning(url, cache, caplog):
    cache.write_text("a file")
    assert len(list(open_dataset(url, cache_size="1MB", cache_dir=cache))) == SHARDS * EACH
    assert f"is not cached in {cache}" in caplog.text
