"""Runs MinIO on loopback, as the S3 of tests and benchmarks."""

import os
import signal
import subprocess
import time
import uuid
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

import boto3
import botocore.config

from tools.peers import free_port

ACCESS_KEY = "weir-tests"
SECRET_KEY = "only-on-loopback"
REGION = "us-east-1"
# Clients in this process, PyArrow's among them, must not look for credentials beyond the machine.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


class Minio:
    """One MinIO with its files in `folder`, for a `with` block. It keeps its port when restarted.

    `client` is boto3's.
    """

    def __init__(self, folder: Path):
        self.data_dir = folder / "minio"
        self.data_dir.mkdir(parents=True)
        self._folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.endpoint = f"http://{self.address}"
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=botocore.config.Config(proxies={}, s3={"addressing_style": "path"}),
        )

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def environment(self) -> dict[str, str]:
        """What leads a program that uses an AWS SDK here, and nowhere else."""
        return {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": "",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": "",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def start(self) -> None:
        """Starts it on the data that it has, and returns once it serves requests."""
        settings = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            # Otherwise it refuses a folder on the root file system's disk.
            "MINIO_CI_CD": "on",
        }
        log = self._folder / "minio.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                ["minio", "server", "--quiet", "--address", self.address, self.data_dir],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=settings,
            )
        deadline = time.monotonic() + 120
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"MinIO did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Ends it as `kill -9` does, so that connections are refused."""
        self.process.kill()
        self.process.wait()

    def pause(self) -> None:
        """Leaves connections open and unanswered until `resume`."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        """Ends a pause, or a stop."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
        else:
            self.start()

    def _is_ready(self) -> bool:
        connection = HTTPConnection(self.address, timeout=30)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


class Prefix:
    """A prefix in a new bucket. `url` is for `--tier2`, and objects are named from there."""

    def __init__(self, server: Minio):
        self.server = server
        self.client = server.client
        self.environment = server.environment
        self.bucket = f"bucket-{uuid.uuid4().hex[:12]}"
        self.prefix = "some/weir/"
        self.url = f"s3://{self.bucket}/{self.prefix.rstrip('/')}"
        self.client.create_bucket(Bucket=self.bucket)

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The size of each object whose name starts with `folder`."""
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=self.prefix + folder
        )
        return {
            entry["Key"].removeprefix(self.prefix): entry["Size"]
            for page in pages
            for entry in page.get("Contents", [])
        }

    def get(self, name: str) -> bytes:
        answer = self.client.get_object(Bucket=self.bucket, Key=self.prefix + name)
        return bytes(answer["Body"].read())

    def put(self, name: str, contents: bytes) -> None:
        self.client.put_object(Bucket=self.bucket, Key=self.prefix + name, Body=contents)

    def remove(self, name: str) -> None:
        self.client.delete_object(Bucket=self.bucket, Key=self.prefix + name)

    def keep_versions(self) -> None:
        self.client.put_bucket_versioning(
            Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"}
        )
