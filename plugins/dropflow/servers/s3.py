"""A prefix in an S3 bucket."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO, Self

from dropflow.errors import ServerError
from dropflow.servers.connections import check_connection

# How many requests are under way at once, where there are many to make.
AT_ONCE = 8
# Above this, an object goes up or is copied in parts.
ONE_REQUEST_BYTES = 256 * 2**20
# A client is slow to make. After this long a new one is made, so that changed keys apply.
_CLIENT_SECONDS = 60
_GONE = ("NoSuchKey", "NoSuchVersion", "PreconditionFailed", "404", "412")
_KEYS = "Check the keys of connection '{}'."
_ADVICE = {
    "NoSuchBucket": "There is no such bucket.",
    "InvalidAccessKeyId": _KEYS,
    "SignatureDoesNotMatch": _KEYS,
    "InvalidToken": _KEYS,
    "ExpiredToken": _KEYS,
    "AccessDenied": "Check the keys of connection '{}', and what they may do.",
    "InvalidObjectState": "Restore the object from its archive class.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
}

_clients: dict[tuple[int, str], tuple[Any, float]] = {}
_making_a_client = threading.Lock()


class Refused(ServerError):
    """The server answered, and does not allow this request."""


@dataclass(frozen=True)
class Bucket:
    """:param prefix: empty, or ending in a slash."""

    connection: str
    name: str
    prefix: str

    @classmethod
    def at(cls, url: str, connection: str) -> Self:
        name, _, prefix = url.removeprefix("s3://").partition("/")
        return cls(connection, name, f"{prefix.rstrip('/')}/" if prefix.strip("/") else "")

    @property
    def url(self) -> str:
        return f"s3://{self.name}/{self.prefix}"

    @contextmanager
    def client(self) -> Iterator[Any]:
        """boto3's. An object that is gone, or no longer the version asked for, raises FileNotFoundError."""
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        try:
            yield self._client()
        except (BotoCoreError, ClientError) as error:
            # Only the code: a server's own message can quote the keys and the signed request.
            is_answer = isinstance(error, ClientError)
            code = error.response.get("Error", {}).get("Code") if is_answer else type(error).__name__
            if code in _GONE:
                raise FileNotFoundError(f"An object has gone from {self.url}.") from None
            _clients.pop((os.getpid(), self.connection), None)
            if is_answer:
                is_lasting = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") == 403
                advice = _ADVICE.get(code, "").format(self.connection)
                kind = Refused if is_lasting else ServerError
                raise kind(f"The server of {self.url} answered {code}. {advice}".strip()) from None
            if isinstance(error, NoCredentialsError):
                raise ServerError(f"Connection '{self.connection}' has no keys for {self.url}.") from None
            raise ServerError(
                f"Cannot reach {self.url}: {code}. "
                f"Check the server, and the address in connection '{self.connection}'."
            ) from None

    def pages(self, under: str = "", *, after: str = "", but: str | None = None) -> Iterator[dict[str, Any]]:
        """The listing of a path inside the prefix. The folder `but` costs one page at most."""
        place = {"StartAfter": self.prefix + after} if after else {}
        while True:
            with self.client() as client:
                page = client.list_objects_v2(Bucket=self.name, Prefix=self.prefix + under, **place)
            objects = page.setdefault("Contents", [])
            yield page
            if not page.get("IsTruncated"):
                return
            if but and objects and objects[-1]["Key"].startswith(f"{self.prefix}{but}/"):
                place = {"StartAfter": f"{self.prefix}{but}/\U0010ffff"}
            else:
                place = {"ContinuationToken": page["NextContinuationToken"]}

    def objects(self, under: str, *, after: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
        """Each with its path inside the prefix."""
        for page in self.pages(under, after=after):
            yield from ((each["Key"].removeprefix(self.prefix), each) for each in page["Contents"])

    def copy(self, path: str, target: str, size: int, **conditions: str) -> None:
        try:
            self._copy(path, target, size, conditions)
        except ServerError as error:
            if "InvalidArgument" not in str(error) or self.exists(path):
                raise
            raise FileNotFoundError(path) from None  # SeaweedFS calls that an invalid argument

    def _copy(self, path: str, target: str, size: int, conditions: dict[str, str]) -> None:
        source = {"Bucket": self.name, "Key": self.prefix + path}
        with self.client() as client:
            if size > ONE_REQUEST_BYTES:
                client.copy(source, self.name, self.prefix + target, ExtraArgs=conditions)
            else:
                client.copy_object(
                    CopySource=source, Bucket=self.name, Key=self.prefix + target, **conditions
                )

    def put(self, path: str, body: Any, **conditions: str) -> None:
        with self.client() as client:
            client.put_object(Bucket=self.name, Key=self.prefix + path, Body=body, **conditions)

    def upload(self, file: BinaryIO, path: str) -> None:
        is_small = file.seek(0, os.SEEK_END) <= ONE_REQUEST_BYTES
        file.seek(0)
        if is_small:
            self.put(path, file)
        else:
            with self.client() as client:
                client.upload_fileobj(file, self.name, self.prefix + path)

    def download(self, path: str, into: Any, **conditions: str) -> None:
        with self.client() as client:
            body = client.get_object(Bucket=self.name, Key=self.prefix + path, **conditions)["Body"]
            for chunk in body.iter_chunks(2**20):
                into.write(chunk)
        into.flush()

    def delete(self, path: str, **conditions: str) -> None:
        with self.client() as client:
            client.delete_object(Bucket=self.name, Key=self.prefix + path, **conditions)

    def exists(self, path: str) -> bool:
        try:
            with self.client() as client:
                client.head_object(Bucket=self.name, Key=self.prefix + path)
        except FileNotFoundError:
            return False
        return True

    def _client(self) -> Any:
        with _making_a_client:
            client, made_at = _clients.get((os.getpid(), self.connection), (None, 0.0))
            if client is None or time.monotonic() - made_at > _CLIENT_SECONDS:
                client = _new_client(self.connection)
                _clients[os.getpid(), self.connection] = client, time.monotonic()
            return client


def _new_client(connection: str) -> Any:
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from botocore.config import Config

    check_connection(connection, "aws")
    hook = S3Hook(aws_conn_id=connection)
    # The defaults wait five minutes for a server that is away. A connection's `config_kwargs` win.
    config = Config(
        connect_timeout=5,
        read_timeout=30,
        retries={"mode": "standard", "total_max_attempts": 3},
        max_pool_connections=2 * AT_ONCE,
    )
    session = hook.get_session(region_name=hook.region_name)
    session._session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_moment)
    try:
        return session.client(
            "s3",
            endpoint_url=hook.conn_config.get_service_endpoint_url("s3"),
            config=config.merge(hook.config),
            verify=hook.verify,
        )
    except ValueError:
        raise ServerError(f"Connection '{connection}' has an endpoint_url that is no address.") from None


def _moment(text: str) -> datetime:
    """botocore's own way with a listing's dates takes more time than all the rest of a look."""
    if text[:1].isdigit() and text.endswith("Z"):
        return datetime.fromisoformat(text)
    from botocore.utils import parse_timestamp

    moment: datetime = parse_timestamp(text)
    return moment
