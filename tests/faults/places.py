"""Where the feeds' files are sent and kept: in data/, or in buckets."""

import errno
import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.stack import wait_until

# The ledger's index holds a hash of the name.
ENTRIES_OF_NAME = """
SELECT 1 FROM dropflow.files, (VALUES (%s, %s)) AS wanted (its_feed, its_name)
WHERE feed = its_feed AND hashtext(name) = hashtext(its_name) AND name = its_name
"""
_SENDERS_PAUSE_SECONDS = 0.1


class OnDisk:
    server = None
    stages = ("feeds", "processing", "archive", "quarantine")

    def __init__(self, stack):
        self._stack = stack
        self._held_back = {}

    def create_feed(self, feed, settings):
        if settings:
            (self._stack.root / "config" / "feeds" / f"{feed}.yaml").write_text(settings)
        (self._stack.data / "feeds" / feed).mkdir()

    def send(self, feed, name, content, *, in_place, over):
        """False if the volume had no room."""
        path = self._stack.data / "feeds" / feed / name
        written = path if in_place and feed not in self._held_back else path.with_suffix(".part")
        try:
            with written.open("wb") as file:
                # The first half ends in a whole row, so only its open writer shows that more will come.
                half = content.index(b"\n", len(content) // 2) + 1
                file.write(content[:half])
                if written == path:
                    file.flush()
                    time.sleep(_SENDERS_PAUSE_SECONDS)
                file.write(content[half:])
            if feed in self._held_back:
                self._held_back[feed].append((written, path))
            elif written != path:
                written.rename(path)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            written.unlink(missing_ok=True)
            return False
        return True

    @contextmanager
    def holding_back(self, feed):
        """The feed's files keep their temporary names until the block ends. A rename needs no room."""
        self._held_back[feed] = []
        try:
            yield
        finally:
            for written, path in self._held_back.pop(feed):
                written.rename(path)

    def is_taken(self, feed, name, versions):
        return not (self._stack.data / "feeds" / feed / name).exists()

    def names_in(self, stage, feed):
        return self._stack.files_in(stage, feed)

    def contents_of(self, stage, feed):
        return ((path.name, path.read_bytes()) for path in (self._stack.data / stage / feed).rglob("*.csv"))


class InBuckets:
    """The source's bucket is only read, so a file stays there too. An object is never seen half written."""

    stages = ("processing", "archive", "quarantine")

    def __init__(self, stack, server, source, store):
        self._stack, self.server, self._source, self._store = stack, server, source, store

    def create_feed(self, feed, settings):
        source = {"url": f"s3://{self._source}/{feed}/", "connection": "partner", "every_seconds": 2}
        path = self._stack.root / "config" / "feeds" / f"{feed}.yaml"
        path.write_text(f"source: {json.dumps(source)}\n{settings}")

    def send(self, feed, name, content, *, in_place, over):
        """Waits out the server's absence. On condition, so that a lost answer makes no second version.

        :param over: the bytes that the name has now, if any.
        """
        condition = {"IfMatch": f'"{hashlib.md5(over).hexdigest()}"'} if over else {"IfNoneMatch": "*"}

        def put():
            try:
                self.server.client.put_object(
                    Bucket=self._source, Key=f"{feed}/{name}", Body=content, **condition
                )
            except ClientError as error:
                return error.response["Error"]["Code"] == "PreconditionFailed"
            except BotoCoreError:
                return False
            return True

        return wait_until(put, "the S3 server to take a file")

    def is_taken(self, feed, name, versions):
        try:
            return len(self._stack.sql(ENTRIES_OF_NAME, feed, name)) >= versions
        except psycopg.OperationalError:
            return False

    def names_in(self, stage, feed):
        return [key.rpartition("/")[2] for key in self._keys(stage, feed)]

    def contents_of(self, stage, feed):
        keys = self._keys(stage, feed)
        with ThreadPoolExecutor(4) as threads:
            contents = threads.map(lambda key: self.server.read(self._store, key), keys)
            return [(key.rpartition("/")[2], content) for key, content in zip(keys, contents, strict=True)]

    def _keys(self, stage, feed):
        return [key for key in self.server.keys(self._store, f"{stage}/{feed}/") if key.endswith(".csv")]
