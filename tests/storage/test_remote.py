"""URLs, web servers and S3 under failure. What all stores share is in test_every_store.py."""

import gzip
import logging
import multiprocessing
import random
import re
import sys
import time
from contextlib import nullcontext
from email.utils import formatdate
from pathlib import Path

import pytest

from shardwright.model.findings import UsageError
from shardwright.storage import io_finding, locate, without_secrets
from shardwright.storage.remote import location, s3_upload, store
from tests.support.loopback import LoopbackServer, refusal, web_server

slow = pytest.mark.slow
DATA = random.Random(0).randbytes(100_000)
PART = 5 << 20


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between retries, recorded and not slept."""
    monkeypatch.setattr(store, "sleep", (seconds := []).append)
    return seconds


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:hunter2@host:8000/a/b/?sig=hunter2", "https://host:8000/a/b"),
        ("https://me:hun/t?er@2@host/a", "https://host/a"),
        ("https://hunter2@host/a@b", "https://host/a@b"),
        ("http://host:80/a@b", "http://host:80/a@b"),
        ("sftp://me:hunter2@host/a", "sftp://host/a"),
        ("abfs://box@lab.dfs.core.windows.net/a", "abfs://box@lab.dfs.core.windows.net/a"),
        ("S3://bucket/what?/", "s3://bucket/what?"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    place = locate(url)
    assert (str(place), without_secrets(url), place.resolved()) == (shown, shown, shown)
    assert "hun" not in f"{place!r} {vars(place)} {(place / 'x').parent}"


def test_a_web_address_keeps_its_query_and_encodes_its_names():
    file = locate("https://host/my%20data?sig=1") / "a b/#1%.tar"
    assert file.address == "https://host/my%20data/a%20b/%231%25.tar?sig=1"
    assert (file.name, file.parent.parent.name) == ("#1%.tar", "my data")


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("s3://KEY:hun/ter2@bucket/a", "AWS_SECRET_ACCESS_KEY"),
        ("s3://", "names no bucket"),
        (Path("s3://bucket/a"), "begins with s3://"),
        ("simplecache::s3://bucket/a", "Leave out simplecache::"),
        ("s4://bucket/a", "not a kind of URL"),
    ],
)
def test_a_url_that_cannot_work_is_a_wrong_call(path, advice):
    with pytest.raises(UsageError, match=advice) as caught:
        locate(path).info()
    assert "ter2" not in str(caught.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "shardwright.storage.remote.s3", None)
    location._connect.cache_clear()
    with pytest.raises(UsageError, match=r"pip install '\.\[s3\]'"):
        locate("s3://bucket/a").info()


@pytest.fixture
def web(tmp_path):
    (tmp_path / "a b.tar").write_bytes(DATA)
    with web_server(tmp_path) as server:
        yield server


@pytest.fixture(params=["web", "s3"])
def served(request, tmp_path):
    """A server, a file on it, and a way to replace that file."""
    if request.param == "web":
        server = request.getfixturevalue("web")
        return server, locate(server.endpoint) / "a b.tar", (tmp_path / "a b.tar").write_bytes
    bucket = request.getfixturevalue("s3")
    bucket.put("a b.tar", DATA)
    return bucket.server, locate(bucket.url) / "a b.tar", lambda data: bucket.put("a b.tar", data)


@slow
def test_a_part_of_a_file_costs_one_range_request(served):
    server, file, _ = served
    with file.open() as reader:
        server.reset()
        assert reader.read_at(500, 100) == DATA[500:600]
    assert [(request.method, request.range) for request in server.requests] == [("GET", "bytes=500-599")]


@slow
def test_passing_failures_are_retried_with_growing_pauses(served, pauses):
    server, file, _ = served
    for how in (503, 500, "cut", 429):
        server.fail(how, method="GET")
    assert file.read_bytes() == DATA
    assert len(pauses) == 4
    assert pauses == sorted(pauses)
    server.fail("cut", method="GET")
    with file.open() as reader:
        assert reader.read_at(10, 90_000) == DATA[10:90_010]


@slow
def test_a_lasting_failure_ends_with_the_file_and_the_cause(served):
    server, file, _ = served
    server.reset()
    server.fail(503, times=100)
    with pytest.raises(OSError, match="tried 8 times") as caught:
        file.read_bytes()
    assert (io_finding(caught.value).file, len(server.requests)) == (str(file), 8)


@slow
def test_two_versions_of_a_file_are_never_mixed(served):
    _, file, replace = served
    with file.open() as reader:
        replace(DATA[::-1])
        with pytest.raises(OSError, match="replaced while"):
            reader.read_at(0, 10)


@slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_reads_through_its_parents_reader(served):
    _, file, _ = served
    with file.open() as reader:
        assert reader.read_at(0, 5) == DATA[:5]
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=lambda: sys.exit(reader.read_at(5, 5) != DATA[5:10]), daemon=True)
        child.start()
        child.join(60)
    assert child.exitcode == 0


@slow
def test_a_server_without_ranges_sends_the_file_once(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    with web_server(tmp_path, ranges=False) as server, locate(f"{server.endpoint}/a").open() as reader:
        assert reader.read_at(900, 10) == DATA[900:910]
        server.reset()
        assert (reader.read_at(3, 4), server.requests) == (DATA[3:7], [])


@slow
def test_a_signed_address_needs_no_head_and_its_token_is_never_logged(web, caplog):
    caplog.set_level(logging.DEBUG, "shardwright")
    file = locate(web.endpoint.replace("//", "//me:hunter2@") + "/a%20b.tar?sig=hunter2")
    web.fail(403, method="HEAD")
    assert file.info().size == len(DATA)
    assert {request.query for request in web.requests} == {"sig=hunter2"}
    web.fail("cut", times=100)
    with pytest.raises(OSError, match="connection broke") as caught:
        file.read_bytes()
    assert "retrying" in caplog.text
    assert "hunter2" not in f"{caplog.text} {caught.value} {caught.value.__context__}"


@slow
def test_a_compressed_shard_arrives_as_it_is_stored():
    stored = gzip.compress(DATA)

    def application(environ, start_response):
        start_response("200 OK", [("Content-Encoding", "gzip"), ("Content-Length", str(len(stored)))])
        return [stored]

    with LoopbackServer(application) as server:
        assert locate(f"{server.endpoint}/a.tar.gz").read_bytes() == stored


@slow
def test_a_web_server_is_neither_written_nor_listed(web):
    root = locate(web.endpoint)
    assert (root / "missing").info() is None
    with pytest.raises(OSError, match="only be read"):
        (root / "a").write_bytes(b"")
    with pytest.raises(OSError, match="cannot be listed"):
        root.children()


@pytest.fixture
def big(monkeypatch):
    """Three parts of the least size that S3 takes."""
    monkeypatch.setattr(s3_upload, "PART_SIZE", PART)
    return random.Random(1).randbytes(2 * PART + 17)


@slow
def test_an_upload_in_parts_survives_failures_at_each_step(s3, big):
    for step in ("uploads", "partNumber=2"):
        s3.server.fail(503, containing=step)
    s3.server.fail(500, method="POST", containing="uploadId")
    with locate(f"{s3.url}/a.tar").create(locate(f"{s3.url}/scratch")) as sink:
        sink.write([big[:3], big[3 : PART + 5]])
        sink.write([big[PART + 5 :]])
        assert s3.keys("a.tar") == []
        sink.commit()
    assert s3.get("a.tar") == big
    assert (s3.keys(), s3.unfinished_uploads()) == (["a.tar"], [])


@slow
@pytest.mark.parametrize("part", [1, 3])
def test_an_upload_that_loses_a_part_never_becomes_a_file(s3, big, part):
    s3.put("a.tar", b"the old shard")
    s3.server.fail(500, times=100, containing=f"partNumber={part}")
    with pytest.raises(OSError, match="InternalError"):
        locate(f"{s3.url}/a.tar").write_bytes(big, locate(f"{s3.url}/scratch"))
    assert (s3.get("a.tar"), s3.keys(), s3.unfinished_uploads()) == (b"the old shard", ["a.tar"], [])


@slow
def test_removing_the_scratch_folder_aborts_our_abandoned_uploads_and_no_others(s3, big):
    s3.server.client.create_multipart_upload(Bucket=s3.name, Key="theirs.tar")
    scratch = locate(f"{s3.url}/scratch")
    with locate(f"{s3.url}/ours.tar").create(scratch) as abandoned:
        abandoned.write([big])
        assert sorted(s3.unfinished_uploads()) == ["ours.tar", "theirs.tar"]
        scratch.remove_tree()
        assert (s3.keys(), s3.unfinished_uploads()) == ([], ["theirs.tar"])


@slow
def test_listings_span_pages_and_pass_over_folder_markers(s3):
    names = [f"{number:04d}" for number in range(1003)]
    for key in ["data/", "data/empty/", *(f"data/{name}" for name in names)]:
        s3.put(key, b"")
    folder = locate(f"{s3.url}/data")
    assert list(folder.children()) == [*names, "empty"]
    assert sorted(dict(folder.walk())) == names
    folder.remove_tree()
    assert s3.keys() == []


@slow
def test_an_empty_first_page_does_not_hide_a_folder(s3):
    def empty_page(environ, start_response, application):
        page = b"".join(application(environ, lambda *_: None))
        start_response("200 OK", [("Content-Type", "application/xml")])
        return [re.sub(b"<Contents>.*</Contents>", b"", page, flags=re.DOTALL)]

    for key in ("pcd/a.npy", "pcd/b.npy"):
        s3.put(key, b"")
    s3.server.fail(empty_page, containing="list-type")
    assert locate(f"{s3.url}/pcd").is_dir()


@slow
@pytest.mark.parametrize(
    "headers",
    [
        {"Retry_After": "240"},
        {"Retry_After": "{in_four_minutes}"},
        {"RateLimit": '"resolvers";r=0;t=240'},
    ],
    ids=str,
)
def test_a_pause_that_the_server_asks_for_is_kept(served, pauses, headers, caplog):
    server, file, _ = served
    server.clock_ahead = 600
    date = formatdate(time.time() + 600 + 240, usegmt=True)
    headers = {name: value.format(in_four_minutes=date) for name, value in headers.items()}
    server.fail(refusal(429, "SlowDown", **headers), method="GET")
    assert file.read_bytes() == DATA
    assert pauses == [pytest.approx(240, abs=30)]
    assert "Waiting" in caplog.text


@slow
def test_a_pause_of_hours_is_reported_and_not_slept(served, pauses):
    server, file, _ = served
    server.fail(refusal(503, "SlowDown", Retry_After="7200"), method="GET")
    with pytest.raises(OSError, match="asks us to wait 2 h"):
        file.read_bytes()
    assert pauses == []


@slow
@pytest.mark.parametrize("ask", ["read_bytes", "info"])
def test_a_wrong_clock_is_not_blamed_on_the_credentials(s3, ask):
    s3.server.clock_ahead = 3630
    s3.server.fail(refusal(403, "RequestTimeTooSkewed"))
    with pytest.raises(OSError, match="clock differs from the store's by 1 h") as caught:
        getattr(locate(f"{s3.url}/a"), ask)()
    assert io_finding(caught.value).code == "wrong-clock"


@slow
def test_an_object_in_glacier_is_named_as_such(s3):
    s3.server.client.put_object(Bucket=s3.name, Key="a", Body=b"1", StorageClass="GLACIER")
    with pytest.raises(OSError, match="archive tier") as caught:
        locate(f"{s3.url}/a").read_bytes()
    assert io_finding(caught.value).code == "archived-object"


@slow
@pytest.mark.parametrize("arrived", [True, False])
def test_no_such_upload_is_a_failure_only_if_the_object_did_not_arrive(s3, big, arrived):
    def lose_the_answer(environ, start_response, application):
        application(environ, lambda *_: None)
        start_response("503 Busy", [])
        return []

    s3.put("a.tar", big[::-1])
    if arrived:
        s3.server.fail(lose_the_answer, method="POST", containing="uploadId")
    s3.server.fail(refusal(404, "NoSuchUpload"), method="POST", containing="uploadId")
    with nullcontext() if arrived else pytest.raises(OSError, match="NoSuchUpload"):
        locate(f"{s3.url}/a.tar").write_bytes(big)
    assert s3.get("a.tar") == (big if arrived else big[::-1])


@slow
def test_uploads_carry_the_one_checksum_that_every_store_knows(s3, big):
    seen = []

    def look(environ, start_response, application):
        seen.append({name for name in environ if "CHECKSUM" in name or "MD5" in name})
        return application(environ, start_response)

    s3.server.fail(look, times=100, method="PUT")
    for data in (b"small", big):
        locate(f"{s3.url}/a.tar").write_bytes(data)
    assert seen == [{"HTTP_CONTENT_MD5"}] * 4


@slow
@pytest.mark.parametrize("fails", [False, True])
def test_moving_a_large_object_leaves_no_upload_behind(s3, big, monkeypatch, fails):
    monkeypatch.setattr("s3fs.core.MANAGED_COPY_THRESHOLD", PART)
    monkeypatch.setattr("shardwright.storage.remote.s3.LARGEST_COPY", PART, raising=False)
    monkeypatch.setattr(s3_upload, "COPIED_PART_SIZE", PART, raising=False)
    s3.put("staged/a", big)
    s3.server.fail(503, times=100 if fails else 1, containing="partNumber=1")
    with pytest.raises(OSError, match="tried 8 times") if fails else nullcontext():
        locate(f"{s3.url}/staged/a").move_to(locate(f"{s3.url}/a.tar"))
    assert (s3.keys(), s3.unfinished_uploads()) == (["staged/a" if fails else "a.tar"], [])
    assert s3.get(s3.keys()[0]) == big
