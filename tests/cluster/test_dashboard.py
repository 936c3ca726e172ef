import json
import re
import shutil
import socket
import threading
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from shardwright.cluster import ClusterOptions, connect
from shardwright.cluster.lost import WORKER_KILLED
from shardwright.cluster.task import TaskMeter
from shardwright.model.findings import DataError
from shardwright.model.progress import Amount
from shardwright.storage import locate
from tests.support import run
from tests.support.tasks import Recorder, square, until

GO_ON = threading.Event()
MARKUP = "<img src=x onerror=alert(1)>"


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()


def address_in(notes):
    return re.search(r"http://127\.0\.0\.1:\d+", "\n".join(notes))[0]


def test_the_page_has_the_runs_figures_and_a_taken_port_is_no_obstacle():
    heard = Recorder()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ClusterOptions(workers=2, dashboard=taken.getsockname()[1])
        with connect(options, reporter=heard) as session:
            address = address_in(heard.notes)
            port = address.rpartition(":")[2]
            session.found([WORKER_KILLED.finding("a cause", sample="chair")])
            list(session.run(square, range(3), stage="write", total=Amount(samples=6)))

            def finished():
                status = json.loads(get(f"{address}/shardwright.json"))
                return status.get("stages") and status["stages"][0]["is_over"] and status

            status = until(finished)
            assert "<h1>shardwright</h1>" in get(f"{address}/shardwright")
    assert heard.notes[0].startswith(f"Dashboard: {address}/shardwright\n")
    assert f"ssh -L {port}:127.0.0.1:{port} " in heard.notes[0]
    (stage,) = status["stages"]
    assert (stage["shards"], stage["samples"], stage["bytes"][0]) == ([3, 3], [6, 6], 30)
    assert [name for name, seconds in stage["activities"].items() if seconds] == ["measuring"]
    (group,) = status["findings"]
    assert (group["code"], group["examples"]) == ("worker-killed", ["chair: a cause"])
    assert (status["threads"], group["remedies"]) == (2, [WORKER_KILLED.remedy])


def stick_on_a_sample(_):
    meter = TaskMeter()
    meter.found([WORKER_KILLED.finding("early", sample="caf\udce9")])
    meter.working_on("sofa")
    until(lambda: meter.advance())


def test_a_task_that_is_stuck_is_shown_with_its_sample_and_its_findings(tmp_path):
    class Watcher(Recorder):
        def progress(self, *_):
            self.status = json.loads(get(f"{address_in(self.notes)}/shardwright.json"))
            if self.status.get("findings"):
                raise KeyboardInterrupt

    heard, source, out = Watcher(), locate(tmp_path), locate("out")
    places = {"reads": [source / "obj", source / "splits/full"], "writes": [out / ".shardwright/tmp"]}
    with (
        suppress(KeyboardInterrupt),
        connect(ClusterOptions(dashboard=0), reporter=heard, **places) as session,
    ):
        list(session.run(stick_on_a_sample, [0], stage="write", files=["train-00000.tar"]))
    assert [finding.sample for finding in heard.findings] == ["caf\udce9"]
    assert (heard.status["reads"], heard.status["writes"]) == ([str(tmp_path)], ["out"])
    (task,) = heard.status["stages"][0]["running"]
    assert (task["name"], task["sample"]) == ("train-00000.tar", "sofa")


@pytest.fixture
def tab():
    """A page of Debian's Chromium, which can reach nothing but loopback."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
        )
        page = browser.new_page()
        page.set_default_timeout(90_000)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(error))
        yield page
        browser.close()


def hold_the_last(number):
    meter = TaskMeter()
    with meter.timing("writing"):
        if number == 3:
            GO_ON.wait(120)
        meter.advance(samples=250, bytes=5_000_000)


@pytest.mark.slow
def test_both_pages_work_in_a_browser(tab):
    heard = Recorder()

    def work():
        with connect(ClusterOptions(workers=2, dashboard=0), reporter=heard) as session:
            session.found([WORKER_KILLED.finding("a cause", sample=MARKUP)])
            total, groups = Amount(samples=1000), ["train"] * 4
            list(session.run(hold_the_last, range(4), stage="write", groups=groups, total=total))

    (thread := threading.Thread(target=work)).start()
    try:
        address = address_in(until(lambda: heard.notes))
        tab.goto(f"{address}/status")
        tab.wait_for_function("JSON.stringify(Bokeh.documents[0]?.to_json() ?? '').includes('write-train')")
        tab.get_by_role("link", name="Shardwright").click()
        for words in ("3 of 4", "task 4"):
            tab.get_by_text(words).wait_for()
        text = tab.inner_text("body")
        for words in ("750 of 1,000", "15.0 MB", "B/s", "Time left", "writing", "1 error", MARKUP):
            assert words in text
        assert tab.locator("img").count() == 0
        with pytest.raises(HTTPError, match="404"):
            get(f"{address}/proxy/{address.rpartition(':')[2]}/127.0.0.1/status")
    finally:
        GO_ON.set()
        thread.join()
    tab.get_by_role("heading", name="Done").wait_for()
    assert ("1,000 of 1,000" in (text := tab.inner_text("body")), "Time left" in text) == (True, False)
    assert tab.errors == []


@pytest.mark.slow
def test_the_page_tells_a_failed_run_from_a_stopped_one(tab):
    failure = DataError(WORKER_KILLED.finding("a cause", sample=str(number)) for number in range(7))
    for error, heading, count in [
        (failure, "Failed", "7 errors"),
        (KeyboardInterrupt(), "Stopped", "0 errors"),
    ]:
        heard = Recorder()
        with suppress(type(error)), connect(ClusterOptions(dashboard=0), reporter=heard) as session:
            tab.goto(f"{address_in(heard.notes)}/shardwright")
            tab.get_by_role("heading", name="Running").wait_for()
            next(session.run(square, range(1), stage="write", total=Amount(2, 8)))
            raise error
        tab.get_by_role("heading", name=heading).wait_for()
        text = tab.inner_text("body")
        assert (count in text, "2 of 8" in text, "Time left" in text) == (True, True, False)
    assert tab.errors == []


@pytest.mark.slow
def test_the_report_opens_without_the_internet(tab, clean_source, tmp_path):
    report = tmp_path / "reports/run.html"
    result = run("convert", clean_source, tmp_path / "out", "--report", report, "--dashboard", "off")
    assert f"Performance report: {report}" in result.stderr
    assert "write-train" in report.read_text()
    tab.goto(report.as_uri())
    tab.get_by_text("Dask Performance Report").first.wait_for()
    assert tab.errors == []
