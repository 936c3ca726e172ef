"""Real SFTP and Azure servers on loopback. S3 is in s3.py."""

import asyncio
import base64
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager

import pytest

PASSWORD = "dummy-password-never-shown"


class SftpServer:
    """asyncssh's server, which shows `folder` as its root to the user `me`."""

    def __init__(self, folder):
        self.folder, self.connections = folder, []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(self._listen())
        self.port = self._server.get_port()
        self.url = f"sftp://me:{PASSWORD}@127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        self.hang_up()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def hang_up(self):
        async def close():
            for connection in self.connections:
                connection.abort()
                await connection.wait_closed()

        self._run(close())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    async def _listen(self):
        import asyncssh

        connections = self.connections

        class Login(asyncssh.SSHServer):
            def connection_made(self, connection):
                connections.append(connection)

            def password_auth_supported(self):
                return True

            def validate_password(self, username, password):
                return (username, password) == ("me", PASSWORD)

        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Login,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(self.folder)),
            config=None,
        )


@contextmanager
def azurite(folder):
    """Microsoft's emulator of Azure's blob store. Yields its connection string."""
    if not shutil.which("azurite-blob"):
        pytest.skip("needs Azurite: npm install --global azurite")
    key = base64.b64encode(PASSWORD.encode()).decode()
    command = ["env", f"AZURITE_ACCOUNTS=lab:{key}", "azurite-blob", "--blobHost", "127.0.0.1", "--blobPort"]
    command += ["0", "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            ready = next(line for line in server.stdout if "successfully listens" in line)
            endpoint = re.search(r"http://\S+", ready)[0]
            account = f"AccountName=lab;AccountKey={key}"
            yield f"DefaultEndpointsProtocol=http;{account};BlobEndpoint={endpoint}/lab"
        finally:
            server.kill()
