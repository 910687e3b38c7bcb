"""Where the feeds' files are sent and kept: in data/, or in buckets."""

import errno
import json
from concurrent.futures import ThreadPoolExecutor

from botocore.exceptions import BotoCoreError, ClientError

from tests.support.stack import wait_until

STAGES = ("feeds", "processing", "archive", "quarantine")


class OnDisk:
    server = None

    def __init__(self, stack):
        self._stack = stack

    def create_feed(self, feed, settings):
        if settings:
            (self._stack.root / "config" / "feeds" / f"{feed}.yaml").write_text(settings)
        (self._stack.data / "feeds" / feed).mkdir()

    def send(self, feed, name, content):
        """False if the volume had no room."""
        path = self._stack.data / "feeds" / feed / name
        partial = path.with_suffix(".part")
        try:
            partial.write_bytes(content)
            partial.rename(path)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            partial.unlink(missing_ok=True)
            return False
        return True

    def names_in(self, stage, feed):
        return self._stack.files_in(stage, feed)

    def contents_of(self, stage, feed):
        return [(path.name, path.read_bytes()) for path in (self._stack.data / stage / feed).rglob("*.csv")]


class InBuckets:
    """The source's bucket is only read. A file counts as waiting there until it has an entry."""

    def __init__(self, stack, server, source, store):
        self._stack, self.server, self._source, self._store = stack, server, source, store

    def create_feed(self, feed, settings):
        source = {"url": f"s3://{self._source}/{feed}/", "connection": "partner", "every_seconds": 2}
        path = self._stack.root / "config" / "feeds" / f"{feed}.yaml"
        path.write_text(f"source: {json.dumps(source)}\n{settings}")

    def send(self, feed, name, content):
        """Waits out the server's absence. On condition, so that a lost answer makes no second version."""

        def put():
            try:
                self.server.client.put_object(
                    Bucket=self._source, Key=f"{feed}/{name}", Body=content, IfNoneMatch="*"
                )
            except ClientError as error:
                return error.response["Error"]["Code"] == "PreconditionFailed"
            except BotoCoreError:
                return False
            return True

        return wait_until(put, "the S3 server to take a file")

    def names_in(self, stage, feed):
        return [key.rpartition("/")[2] for key in self._keys(stage, feed)]

    def contents_of(self, stage, feed):
        bucket, keys = self._source if stage == "feeds" else self._store, self._keys(stage, feed)
        with ThreadPoolExecutor(4) as threads:
            contents = threads.map(lambda key: self.server.read(bucket, key), keys)
            return [(key.rpartition("/")[2], content) for key, content in zip(keys, contents, strict=True)]

    def _keys(self, stage, feed):
        if stage != "feeds":
            return [key for key in self.server.keys(self._store, f"{stage}/{feed}/") if key.endswith(".csv")]
        query = "SELECT feed || '/' || name FROM dropflow.files WHERE feed = %s"
        return sorted(
            {*self.server.keys(self._source, f"{feed}/")} - {key for (key,) in self._stack.sql(query, feed)}
        )
