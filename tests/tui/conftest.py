import shutil

import pytest

from tests.support.browsing import write_rings


@pytest.fixture(autouse=True)
def plain_surroundings(monkeypatch, tmp_path):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def clean_rings(tmp_path_factory):
    return write_rings(tmp_path_factory.mktemp("rings"))


@pytest.fixture
def rings(clean_rings, tmp_path):
    """A path of fixed length, since the screen shows it."""
    return shutil.copytree(clean_rings, tmp_path / "rings").relative_to(tmp_path)
