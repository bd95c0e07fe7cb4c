"""A real S3 server, SeaweedFS, on 127.0.0.1."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import s3fs

WEED = shutil.which("weed", path=str(Path(__file__).parents[1] / ".venv-seaweedfs/bin"))
KEY, SECRET = "dummy-key", "dummy-secret"
BUCKET = "bucket"
_SERVICES = ("master", "volume", "filer", "s3")


class Seaweed:
    def __init__(self, folder):
        self._folder = folder
        self._process = None
        with contextlib.ExitStack() as held:
            sockets = {
                f"{service}.port{kind}": held.enter_context(socket.create_server(("127.0.0.1", 0)))
                for service in _SERVICES
                for kind in ("", ".grpc")
            }
            self._ports = {flag: each.getsockname()[1] for flag, each in sockets.items()}
        self.environment = {
            "FSSPEC_S3_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_MAX_ATTEMPTS": "1",  # for botocore; s3fs makes five attempts of its own
        }
        self.client = s3fs.S3FileSystem(
            key=KEY,
            secret=SECRET,
            endpoint_url=self.environment["FSSPEC_S3_ENDPOINT_URL"],
            use_listings_cache=False,
            config_kwargs={"retries": {"max_attempts": 0}},
        )
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        identity["actions"] = ["Admin", "Read", "Write", "List"]
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        flags = {
            **self._ports,
            "dir": self._folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 4000,
            "volume.max": 30,
            "volume.minFreeSpace": 0,
            "volume.preStopSeconds": 0,
            "s3": "true",
            "s3.config": self._folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        command = [WEED, "server", *(f"-{flag}={value}" for flag, value in flags.items())]
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(
                command,
                cwd=self._folder,
                env={**os.environ, "HOME": str(self._folder)},
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 90
        while not self._answers():
            running = self._process.poll() is None and time.monotonic() < deadline
            assert running, (self._folder / "log").read_text()[-3000:]
            time.sleep(0.3)

    def stop(self):
        """Kills the server immediately, as a crash would."""
        if self._process:
            self._process.kill()
            self._process.wait()

    @property
    def pid(self):
        return self._process.pid

    def uploads(self):
        """Returns the keys of the unfinished multipart uploads."""
        return [upload["Key"] for upload in self.client.list_multipart_uploads(BUCKET)]

    def stored(self, url):
        """Returns the bytes of each object below `url`, by relative name."""
        start = len(url.removeprefix("s3://")) + 1
        keys = self.client.find(f"{url}/")  # for an empty folder, this lists the folder itself
        return {key[start:]: self.client.cat_file(key) for key in keys if key[start:]}

    def options(self, endpoint=None, **others):
        """Returns `storage_options` that work without any environment variable."""
        endpoint = endpoint or self.client.endpoint_url
        return {"key": KEY, "secret": SECRET, "endpoint_url": endpoint, **others}

    def _answers(self):
        try:
            if not self.client.exists(BUCKET):
                self.client.mkdir(BUCKET)
            self.client.pipe_file(f"{BUCKET}/ready", bytes(10_000))
            return self.client.cat_file(f"{BUCKET}/ready") == bytes(10_000)
        except Exception:
            return False
