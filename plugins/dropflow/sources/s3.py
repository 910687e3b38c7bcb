"""A prefix in an S3 bucket as a source."""

import secrets
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, BinaryIO

from dropflow.files.names import is_temporary
from dropflow.servers.s3 import AT_ONCE, Bucket, Refused
from dropflow.sources.remote import MOVED, Changed, Listing, RemoteFile, RemoteSource, Unreadable


class S3Source(RemoteSource):
    shows_uploads = False
    at_once = AT_ONCE

    @cached_property
    def bucket(self) -> Bucket:
        return Bucket.at(self.url, self.connection)

    def listing(self) -> Listing:
        files, began = {}, []
        for page in self.bucket.pages(but=MOVED):
            began.append(page["ResponseMetadata"]["HTTPHeaders"].get("date"))
            for file in map(self._file, page["Contents"]):
                folder, _, name = file.relative.rpartition("/")
                if name and not (folder and any(map(is_temporary, folder.split("/")))):
                    files[file.relative] = file
        # While the later pages are read, an object can come that belongs on an earlier one.
        if began[1:] and began[0]:
            return Listing(files, parsedate_to_datetime(began[0]).timestamp() - 1)
        return Listing(files)

    def download(self, file: RemoteFile, into: BinaryIO) -> None:
        exactly = {"VersionId": file.version_id} if file.version_id else {"IfMatch": _etag(file)}
        try:
            self.bucket.download(file.relative, into, **exactly)
        except FileNotFoundError:
            raise Changed from None
        except Refused as error:
            if not file.version_id:
                next(self.bucket.pages(file.relative))  # raises if the keys open nothing at all
                raise Unreadable(f"{file.name} cannot be read. {error}") from None
            # Keys may be allowed to list versions, and to read only the latest.
            self.download(replace(file, version_id=None), into)

    def versions(self, file: RemoteFile, *, since: float, after: str | None) -> list[RemoteFile]:
        if not self._keeps_versions:
            return [file]
        found: list[RemoteFile] = []
        with suppress(Refused):
            for each in self._history(file.relative):
                if not found and each.version != file.version:
                    continue  # newer than the listing; the next look takes it
                if found and (not each.size or each.version == after or each.dated < since):
                    break  # an empty one stands for a removal
                found.append(each)
        return found[::-1] or [file]

    def remove(self, file: RemoteFile, marker: RemoteFile | None, key: str, *, move: bool) -> bool:
        is_delete_safe = self._heeds_if_match_on_delete
        try:
            for each in filter(None, (marker, file)):
                if move:
                    target = f"{MOVED}/{key}/{each.relative}"
                    self.bucket.copy(each.relative, target, each.size, CopySourceIfMatch=_etag(each))
                if is_delete_safe or each is marker:
                    self.bucket.delete(each.relative, IfMatch=_etag(each))
                else:
                    # A delete could hit a version that came a moment ago. A write can be made on condition.
                    self.bucket.put(each.relative, b"", IfMatch=_etag(each))
        except FileNotFoundError:
            return False
        return True

    def _file(self, listed: dict[str, Any]) -> RemoteFile:
        dated, size = listed["LastModified"].timestamp(), listed.get("Size", 0)
        # The same bytes, sent again, have the same ETag.
        version = f"{listed.get('ETag')} {dated:.3f}"
        return RemoteFile(
            listed["Key"][len(self.bucket.prefix) :], version, size, dated, listed.get("VersionId")
        )

    def _history(self, relative: str) -> list[RemoteFile]:
        """Newest first, with each deletion as an empty version."""
        key, versions, deletions = self.bucket.prefix + relative, [], []
        with self.bucket.client() as client:
            for page in client.get_paginator("list_object_versions").paginate(
                Bucket=self.bucket.name, Prefix=key
            ):
                versions += page.get("Versions", [])
                deletions += page.get("DeleteMarkers", [])
                if page.get("NextKeyMarker") != key:
                    break
        own = (self._file(each) for each in (*versions, *deletions) if each["Key"] == key)
        return sorted(own, key=lambda each: -each.dated)

    @cached_property
    def _keeps_versions(self) -> bool:
        with self.bucket.client() as client:
            try:
                return bool(client.get_bucket_versioning(Bucket=self.bucket.name).get("Status") == "Enabled")
            except client.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] in (403, 404, 405, 501):
                    return False  # the keys may not ask, or the server has no such thing
                raise

    @cached_property
    def _heeds_if_match_on_delete(self) -> bool:
        """Amazon does. Of other servers, some delete whatever is there."""
        with self.bucket.client() as client:
            if client.meta.endpoint_url.endswith(".amazonaws.com"):
                return True
        probe = f".dropflow-probe-{secrets.token_hex(8)}"
        self.bucket.put(probe, b"")
        try:
            self.bucket.delete(probe, IfMatch=f'"{secrets.token_hex(16)}"')
        except FileNotFoundError:
            self.bucket.delete(probe)
            return True
        return False


def _etag(file: RemoteFile) -> str:
    return file.version.rpartition(" ")[0]
