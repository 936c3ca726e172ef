import os

import pytest

from tests.support.stores import SftpServer, azurite


@pytest.fixture
def sftp(tmp_path, monkeypatch):
    """An SFTP server of its own. The client sees none of the developer's keys."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    (folder := tmp_path / "served").mkdir()
    with SftpServer(folder) as server:
        yield server


@pytest.fixture(scope="session")
def azure_server(tmp_path_factory):
    with azurite(tmp_path_factory.mktemp("azurite")) as connection_string:
        yield connection_string


@pytest.fixture
def azure(azure_server, monkeypatch):
    """The name of a new container."""
    from azure.storage.blob import BlobServiceClient

    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azure_server)
    name = f"box{os.urandom(4).hex()}"
    BlobServiceClient.from_connection_string(azure_server).create_container(name)
    return name
