"""An edit to any code that a step can reach makes its shards stale, and no other edit does."""

import importlib
import os
import runpy
import shutil
import sys
import time

import numpy as np
import pytest

import shardwright
from shardwright.steps.pipeline import watched
from shardwright.steps.pipeline.parsing import step_from
from tests.support import codes

STEP = "def step(sample, rng):\n    return sample | {'cls': k()}\n"
CALL = "    def __call__(self, sample, rng):\n        return sample | {'cls': %s}\n"
HELPER = "def k():\n    return 111\n"
CACHED = "import functools\n@functools.cache\n" + HELPER
LAZY = "def k():\n    from far import k\n    return k()\n"
MODULES = {
    "base class": {"mine.py": f"class Base:\n{CALL % 111}class Mine(Base): pass\nstep = Mine()"},
    "private attribute": {"mine.py": f"class Mine:\n    _K = 111\n{CALL % 'self._K'}step = Mine()"},
    "cached helper": {"mine.py": CACHED + STEP},
    "two imports away": {
        "mine.py": "from near import k\n" + STEP,
        "near.py": "import far\ndef k():\n    return far.k()\n",
        "far.py": HELPER,
    },
    "import in a function": {"mine.py": LAZY + STEP, "far.py": HELPER},
    "package": {
        "mine.py": "import kit.near\nk = kit.near.k\n" + STEP,
        "kit/__init__.py": "",
        "kit/near.py": "def k():\n    from .inner import far\n    return far.k()\n",
        "kit/inner/far.py": HELPER,
    },
    "star": {
        "mine.py": "from kit import *\nk = far.k\n" + STEP,
        "kit/__init__.py": "__all__ = ['far']",
        "kit/far.py": HELPER,
    },
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "code").mkdir()
    yield tmp_path / "code"
    restart()


@pytest.fixture
def outcome(out, client):
    """Whether a step's shard was written or kept, and the class that it then holds."""

    def run(step):
        [shard] = shardwright.write_dataset([{"cls": 0}], out, steps=[step], cluster=client).shards
        return shard.action, shardwright.open_dataset(out)[0]["cls"]

    return run


def write(folder, files, value=111):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("111", str(value)))
    importlib.invalidate_caches()


def restart():
    watched._as_imported.clear()
    for name in [name for name in sys.modules if name.partition(".")[0] in ("mine", "near", "far", "kit")]:
        del sys.modules[name]


def given_as(form, folder):
    if form == "file":
        return f"{folder}/mine.py:step"
    sys.path.insert(0, str(folder))
    if form == "script":
        return runpy.run_path(str(folder / "mine.py"), run_name="__main__")["step"]
    return "mine:step" if form == "name" else importlib.import_module("mine").step


@pytest.mark.parametrize("form", ["file", "module", "script"])
@pytest.mark.parametrize("files", MODULES.values(), ids=MODULES)
def test_an_edit_is_followed(folder, outcome, files, form):
    for value, action in ((111, "write"), (111, "keep"), (222, "write")):
        restart()
        write(folder, files, value)
        assert outcome(given_as(form, folder)) == (action, value)


@pytest.mark.parametrize("step", ["mine:step", "{}/steps/mine.py:step"])
def test_a_module_of_the_users_elsewhere_counts(folder, step):
    files = {"mine.py": LAZY + STEP, "lib/far.py": HELPER}
    files["steps/mine.py"] = f"import sys\nsys.path.append({str(folder / 'lib')!r})\n{LAZY}{STEP}"
    sys.path += [] if ".py" in step else [str(folder), str(folder / "lib")]
    records = []
    for value in (111, 111, 222):
        write(folder, {"lib/far.py": HELPER} if records else files, value)
        records.append(step_from(step.format(folder)).record())
    assert records[0] == records[1] != records[2]


def test_the_rest_of_a_script_and_files_that_are_not_imported_do_not_count(folder, outcome):
    mine = "import dataclasses\n@dataclasses.dataclass\nclass Mine:\n    f: object = k\n" + CALL % "self.f()"
    for above, action in (("", "write"), ("workers = 2\n\n", "keep")):
        write(folder, {"mine.py": f"{above}{HELPER}{mine}step = Mine()", "far.py": above})
        assert outcome(given_as("script", folder)) == (action, 111)


def test_a_run_does_not_freeze_the_globals_of_the_callers_class(outcome):
    exec(f"class Mine:\n{CALL % 'K'}", notebook := {"__name__": "__main__"})
    for notebook["K"] in (1, 2):
        assert outcome(notebook["Mine"]()) == ("write", notebook["K"])


def test_a_package_beside_the_file_travels_and_a_bare_folder_hides_no_library(folder, outcome, monkeypatch):
    files = MODULES["package"]
    write(folder, files | {"mine.py": "from json import loads\n" + files["mine.py"], "json/notes.py": ""})
    step = step_from(f"{folder}/mine.py:step")
    shutil.rmtree(folder)
    monkeypatch.setattr("shardwright.steps.pipeline.code._loaded", {})
    for name in [name for name in sys.modules if step.code.identity in name]:
        del sys.modules[name]
    assert outcome(step) == ("write", 111)


@pytest.mark.parametrize("has_run", [True, False])
def test_a_worker_that_holds_the_old_module_refuses(folder, outcome, monkeypatch, has_run):
    monkeypatch.setattr(sys, "dont_write_bytecode", has_run)
    write(folder, MODULES["import in a function"])
    step = given_as("module", folder)
    assert outcome(step)[1] == 111 if has_run else step({}, None) == {"cls": 111}
    write(folder, {"far.py": HELPER}, 2222)
    os.utime(folder / "far.py", (time.time() + 60,) * 2)
    with pytest.raises(shardwright.DataError, match=r"far\.py was edited after") as caught:
        outcome(step)
    assert codes(caught.value.findings) == ["step-broken"]


@pytest.mark.parametrize("file", ["mine.py", "<stdin>"])
@pytest.mark.parametrize("fault", ["np.linalg.inv(np.zeros((2, 2)))", "rng.choice(0)", "1 / 0"])
def test_a_failure_names_the_users_line(outcome, file, fault):
    exec(compile(f"\ndef step(sample, rng):\n    {fault}", file, "exec"), script := {"np": np})
    with pytest.raises(shardwright.DataError) as caught:
        outcome(script["step"])
    assert caught.value.findings[0].cause.endswith(f"({file}, line 3)")
