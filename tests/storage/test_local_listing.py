import os
import threading

import pytest

from shardwright.storage import local_listing, locate


@pytest.mark.parametrize("slow_from", [1.0, -1.0], ids=["in turn", "in threads"])
def test_a_tree_is_listed_whole_and_in_one_order(tmp_path, monkeypatch, slow_from):
    paths = [f"{a}/{b}/{c:02d}.obj" for a in "ab" for b in "xyz" for c in range(1 + 40 * (b == "y"))]
    for path in paths:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(path * 2)
    (tmp_path / "a/link").symlink_to(tmp_path / "b")
    threads, look = set(), local_listing._looked_at
    monkeypatch.setattr(local_listing, "_SLOW_LOOK_SECONDS", slow_from)
    monkeypatch.setattr(local_listing, "_LOOKS_A_BATCH", 25)
    monkeypatch.setattr(
        local_listing, "_looked_at", lambda some: threads.add(threading.get_ident()) or look(some)
    )
    found = [(path, info.size) for path, info in locate(tmp_path).walk()]
    # The last folder is entered first.
    expected = sorted(paths, key=os.path.dirname, reverse=True)
    assert found == [(path, 2 * len(path)) for path in expected]
    assert (len(threads) > 1) == (slow_from < 0)


def test_folders_below_folders_are_listed_at_the_same_time(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name / "models").mkdir(parents=True)
        (tmp_path / name / "models/mesh.obj").touch()
    all_three, scandir = threading.Barrier(3, timeout=20), os.scandir

    def meeting(folder):
        if folder.endswith("/models/"):
            all_three.wait()
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(local_listing, "_SLOW_LOOK_SECONDS", -1.0)
        patch.setattr(os, "scandir", meeting)
        found = [path for path, _ in locate(tmp_path).walk()]
    assert found == [f"{name}/models/mesh.obj" for name in "cba"]
