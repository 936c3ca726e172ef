"""SFTP and Azure against real servers, and what GCS needs against a stand-in."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
from fsspec.asyn import AsyncFileSystem

import shardwright
from shardwright.storage import io_finding, locate
from shardwright.storage.remote import other, store
from tests.support import PER_SHARD, digests, run
from tests.support.stores import PASSWORD

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(store, "sleep", lambda seconds: None)


@slow
def test_from_sftp_to_sftp(sftp, clean_source, clean_shards, client):
    shutil.copytree(clean_source, sftp.folder / "src")
    src, out = f"{sftp.url}/src", f"{sftp.url}/out"
    shardwright.convert(src, out, samples_per_shard=2, seed=5, cluster=client)
    shardwright.convert(src, out, samples_per_shard=PER_SHARD, cluster=client)
    assert digests(sftp.folder / "out") == digests(clean_shards)
    assert shardwright.validate(out, cluster=client).ok
    files = [file for file in (sftp.folder / "out").rglob("*") if file.is_file()]
    assert not [file for file in files if PASSWORD.encode() in file.read_bytes()]


@slow
def test_threads_share_an_sftp_connection_which_is_made_again_when_it_breaks(sftp):
    (sftp.folder / "a").write_bytes(data := bytes(range(256)) * 1000)
    with locate(f"{sftp.url}/a").open() as reader, ThreadPoolExecutor(8) as pool:
        for _ in range(2):
            parts = pool.map(lambda start: reader.read_at(start, 8000), range(0, len(data), 8000))
            assert b"".join(parts) == data
            sftp.hang_up()
    assert len(sftp.connections) == 2


@slow
def test_links_on_an_sftp_server_are_followed(sftp):
    (sftp.folder / "real").mkdir()
    (sftp.folder / "real/a").write_bytes(b"12345")
    (sftp.folder / "file").symlink_to("real/a")
    (sftp.folder / "folder").symlink_to("real")
    sizes = {path: info.size for path, info in locate(sftp.url).walk()}
    assert sizes == {"file": 5, "folder/a": 5, "real/a": 5}


@slow
def test_a_wrong_password_is_named_and_not_shown(sftp):
    result = run("validate", sftp.url.replace(PASSWORD, "hunter2"))
    assert (result.exit_code, "no-access" in result.output, "hunter2" in result.output) == (1, True, False)


@slow
def test_a_server_whose_key_has_changed_is_refused(sftp, tmp_path):
    import asyncssh

    key = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{sftp.port} {key}")
    with pytest.raises(PermissionError, match="known_hosts"):
        locate(sftp.url).children()


@slow
def test_to_azure_and_back(azure, clean_source, clean_shards, client, tmp_path):
    out = f"abfs://{azure}@lab.dfs.core.windows.net/out"
    shardwright.convert(clean_source, out, samples_per_shard=2, seed=5, cluster=client)
    result = shardwright.convert(clean_source, out, samples_per_shard=PER_SHARD, cluster=client)
    assert result.out == out
    fsspec.filesystem("az", skip_instance_cache=True).get(f"{azure}/out/", f"{tmp_path}/", recursive=True)
    assert digests(tmp_path) == digests(clean_shards)
    assert shardwright.validate(out, cluster=client).ok


@slow
@pytest.mark.parametrize("end", ["success", "failed"])
def test_a_move_in_azure_waits_for_the_copy(azure, monkeypatch, end):
    from azure.storage.blob.aio import BlobClient

    (source := locate(f"az://{azure}/a")).write_bytes(b"1")
    states, real = ["pending", "pending", end], BlobClient.get_blob_properties

    async def slow_copy(blob, **options):
        properties = await real(blob, **options)
        if blob.blob_name == "b":
            properties.copy.status = states.pop(0)
        return properties

    monkeypatch.setattr(BlobClient, "get_blob_properties", slow_copy)
    monkeypatch.setattr(other, "_SECONDS_BETWEEN_LOOKS", 0)
    if end == "failed":
        with pytest.raises(OSError, match="has failed"):
            source.move_to(source.parent / "b")
    else:
        source.move_to(source.parent / "b")
    assert (states, source.exists()) == ([], end == "failed")


class Bucket(AsyncFileSystem):
    """Has the habits of gcsfs and of older adlfs: a `mv` for patterns, no `rm_file`, and two spellings."""

    protocol = "habits"
    files = None

    async def _info(self, path, **_):
        return {"name": path, "type": "file", "size": self.files[path], "etag": '"v1"'}

    async def _ls(self, path, **_):
        return [await self._info(name) | {"etag": "v1"} for name in self.files]

    async def _cp_file(self, path, target):
        self.files[target] = self.files[path]

    async def _rm_file(self, path):
        del self.files[path]

    def mv(self, path, target):
        """Matches nothing."""

    def __init__(self, **options):
        super().__init__(**options)
        self.rm_file = None


def test_a_store_with_the_habits_of_gcs_and_azure(monkeypatch):
    fsspec.register_implementation("habits", Bucket, clobber=True)
    monkeypatch.setattr(Bucket, "files", {"box/[a]": 1, "box/c": 2})
    root = locate("habits://box")
    (root / "[a]").move_to(root / "b")
    (root / "c").remove()
    assert root.children() == {"b": (root / "b").info()}


def test_a_librarys_own_error_in_a_write_names_the_file(monkeypatch):
    class Refused(Exception):
        status_code = 403

    def write(*_):
        raise Refused

    monkeypatch.setattr("fsspec.implementations.memory.MemoryFile.write", write)
    with pytest.raises(PermissionError) as caught:
        locate("memory://refusing/a").write_bytes(b"1")
    assert io_finding(caught.value).file == "memory://refusing/a"
