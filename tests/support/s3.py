"""Real S3 servers, SeaweedFS and MinIO, run from conda-forge's programs."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.stack import CHECKOUT, free_ports, wait_until

KINDS = ("seaweedfs", "minio")
_PROGRAMS = CHECKOUT / ".local" / "s3-servers"
_REGION = "us-east-1"
_READ_ONLY = {
    "Version": "2012-10-17",
    "Statement": [
        {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::*"]}
    ],
}

# No client may go looking for keys of the machine's own.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def program(name):
    if found := shutil.which(name) or shutil.which(name, path=_PROGRAMS / "bin"):
        return found
    if not shutil.which("micromamba") and not os.environ.get("DROPFLOW_TEST_NEEDS_CONTAINERS"):
        pytest.skip(f"needs `{name}`, or micromamba to install it")
    install = "micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", f"--prefix={_PROGRAMS}"
    subprocess.run([*install, "seaweedfs", "minio-server"], check=True)
    return str(_PROGRAMS / "bin" / name)


class S3Server:
    """:param address: where it listens. For containers, the host's address on one of Docker's networks."""

    def __init__(self, kind, folder, address):
        self.kind, self.address, self._folder = kind, address, Path(folder)
        self.access_key, self.secret_key, self._reader_secret = "owner", *map(secrets.token_hex, (20, 20))
        self._ports = free_ports(8)
        self.endpoint = f"http://{address}:{self._ports[0]}"
        self.filer = address, self._ports[6]  # SeaweedFS's own interface
        self._process = None

    def start(self):
        command, environment = self._minio() if self.kind == "minio" else self._seaweedfs()
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                command, env={**os.environ, **environment}, cwd=self._folder, stdout=log, stderr=log
            )
        wait_until(self._takes_writes, f"{self.kind} to start")

    def kill(self):
        self._process.kill()
        self._process.wait()

    @cached_property
    def client(self):
        return self._boto("s3")

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := f"test-{secrets.token_hex(4)}"))
        return name

    def keys(self, bucket, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [each["Key"] for page in pages for each in page.get("Contents", [])]

    def read(self, bucket, key):
        return self.client.get_object(Bucket=bucket, Key=key)["Body"].read()

    def connection(self, *, read_only=False):
        """As config/declarations.yaml has one. As JSON, it is the value of an AIRFLOW_CONN_ variable."""
        login, password = self.access_key, self.secret_key
        extra = {"endpoint_url": self.endpoint, "region_name": _REGION}
        if read_only and self.kind == "minio":
            role = {"RoleArn": "arn:xxx:xxx:xxx:xxxx", "RoleSessionName": "reader"}
            keys = self._boto("sts").assume_role(**role, Policy=json.dumps(_READ_ONLY))["Credentials"]
            login, password = keys["AccessKeyId"], keys["SecretAccessKey"]
            extra["aws_session_token"] = keys["SessionToken"]
        elif read_only:
            login, password = "reader", self._reader_secret
        return {"conn_type": "aws", "login": login, "password": password, "extra": extra}

    def _boto(self, service):
        return boto3.client(
            service,
            endpoint_url=self.endpoint,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            region_name=_REGION,
            config=Config(retries={"total_max_attempts": 1}, max_pool_connections=32),
        )

    def _takes_writes(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()[-2000:]
        with suppress(BotoCoreError, ClientError):
            with suppress(ClientError):
                self.client.create_bucket(Bucket="ready")
            return self.client.put_object(Bucket="ready", Key="ready", Body=b"yes")

    def _minio(self):
        command = [
            program("minio"),
            "server",
            "--quiet",
            f"--address={self.address}:{self._ports[0]}",
            "data",
        ]
        return [*command, "--certs-dir=certificates"], {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }

    def _seaweedfs(self):
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": secret}], "actions": actions}
            for name, secret, actions in (
                (self.access_key, self.secret_key, ["Admin", "Read", "Write", "List"]),
                ("reader", self._reader_secret, ["Read", "List"]),
            )
        ]
        (self._folder / "identities.json").write_text(json.dumps({"identities": identities}))
        parts = [f"{part}.port{end}" for part in ("s3", "master", "volume", "filer") for end in ("", ".grpc")]
        return [
            *(program("weed"), "server", "-dir=.", f"-ip={self.address}", f"-ip.bind={self.address}"),
            *("-s3", "-s3.config=identities.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
            # Each bucket takes several volumes.
            *("-volume.max=2000", "-master.volumeSizeLimitMB=512", "-master.peers=none"),
            *(f"-{part}={port}" for part, port in zip(parts, self._ports, strict=True)),
        ], {}


@contextmanager
def running_s3(kind="minio", address="127.0.0.1"):
    with tempfile.TemporaryDirectory(prefix="dropflow-s3-") as folder:
        server = S3Server(kind, folder, address)
        try:
            server.start()
            yield server
        finally:
            if server._process:
                server.kill()
