"""A real S3 server on loopback: moto's, filled and inspected through boto3. Tests get it as `s3`."""

import itertools
import os
import threading
from pathlib import Path

from tests.support.loopback import LoopbackServer, refuse

KEY, SECRET = "dummy-key", "dummy-secret-never-shown"


def environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class S3Server(LoopbackServer):
    def __init__(self):
        import boto3
        from moto.server import create_backend_app

        moto, one_at_a_time = create_backend_app("s3"), threading.Lock()

        def application(environ, start_response):
            if f"Credential={KEY}/" not in environ.get("HTTP_AUTHORIZATION", ""):
                return refuse(environ, start_response, 403, "InvalidAccessKeyId")
            # moto closes an object's buffer when it is replaced, even under a reader.
            with one_at_a_time:
                return list(moto(environ, start_response))

        super().__init__(application)
        session = boto3.Session(KEY, SECRET, region_name="us-east-1")
        self.client = session.client("s3", endpoint_url=self.endpoint)
        self._numbers = itertools.count()

    def new_bucket(self):
        self.reset()
        name = f"bucket-{next(self._numbers)}"
        self.client.create_bucket(Bucket=name)
        return Bucket(self, name)


class Bucket:
    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"s3://{name}"
        self._client = server.client

    def put(self, key, data):
        self._client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self._client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self._client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix=""):
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [one["Key"] for page in pages for one in page.get("Contents", ())]

    def unfinished_uploads(self):
        return [
            one["Key"] for one in self._client.list_multipart_uploads(Bucket=self.name).get("Uploads", ())
        ]

    def upload(self, folder, prefix):
        """Copy a folder in, and return its URL."""
        for file in Path(folder).rglob("*"):
            if file.is_file():
                self.put(f"{prefix}/{file.relative_to(folder).as_posix()}", file.read_bytes())
        return f"{self.url}/{prefix}"

    def download(self, prefix, folder):
        """Copy all below a prefix out, and return the folder."""
        for key in self.keys(f"{prefix}/"):
            file = Path(folder, key.removeprefix(f"{prefix}/"))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self.get(key))
        return Path(folder)
