import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from shardwright.engine import lease
from shardwright.engine.lease import Lease
from shardwright.model.findings import DataError
from shardwright.storage import locate


def leave_lease(out, age):
    holder = {"host": "node17", "pid_space": "", "pid": 1, "started": 0, "heartbeat": time.time() - age}
    locate(out / ".shardwright/lease/other.json").write_bytes(json.dumps(holder).encode())


def test_a_run_on_another_host_holds_while_its_heart_beats(out):
    leave_lease(out, age=5)
    with pytest.raises(DataError, match="process 1 on node17"), Lease(locate(out)):
        pass
    assert [file.name for file in out.glob(".shardwright/lease/*")] == ["other.json"]


@pytest.mark.parametrize("age", [3600, -3600])
def test_a_run_on_a_host_with_another_clock_holds_while_its_heart_beats(out, age, monkeypatch):
    leave_lease(out, age)
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and leave_lease(out, age))
    with pytest.raises(DataError, match="node17, whose clock differs"), Lease(locate(out)):
        pass
    assert [file.name for file in out.glob(".shardwright/lease/*")] == ["other.json"]


@pytest.mark.parametrize("link", ["", "/staged", "/tmp", "/lease", "/receipts", "/spool/train"])
def test_nothing_is_deleted_through_a_link_in_the_records(out, tmp_path, refusal, link):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "thesis.tex").write_text("precious")
    (path := out / f".shardwright{link}").parent.mkdir(parents=True)
    path.symlink_to(theirs)
    assert [(one.code, one.file) for one in refusal()] == [("linked-records", str(path))]
    assert [file.name for file in theirs.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("age", [lease.EXPIRY_SECONDS + 1, -3600])
def test_a_silent_run_on_another_host_gives_way(out, age, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.01)
    leave_lease(out, age)
    with Lease(locate(out)) as held:
        held.confirm()
    assert list(out.iterdir()) == []


def test_the_heart_beats(out, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.01)
    with Lease(locate(out)):
        (file,) = out.glob(".shardwright/lease/*.json")
        first = json.loads(file.read_text())["heartbeat"]
        while json.loads(file.read_text())["heartbeat"] == first:
            time.sleep(0.01)
        assert json.loads(file.read_text())["heartbeat"] > first


def test_a_run_that_was_taken_over_learns_of_it(out):
    with Lease(locate(out)) as held:
        next(out.glob(".shardwright/lease/*")).unlink()
        with pytest.raises(DataError, match="taken"):
            held.confirm()


def test_contenders_never_hold_it_together(out):
    out.mkdir()
    holding, together = threading.Lock(), threading.Barrier(4)

    def contend(_):
        together.wait()
        try:
            with Lease(locate(out)):
                assert holding.acquire(blocking=False)
                time.sleep(0.02)
                holding.release()
        except DataError:
            return False
        return True

    with ThreadPoolExecutor(4) as pool:
        assert any(list(pool.map(contend, range(12))))
