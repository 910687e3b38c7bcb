"""Where senders put files. A source lists what is ready, and hands over one exact version of it."""

from dropflow.errors import SettingsError
from dropflow.files.places import STAGES
from dropflow.settings import SourceSettings
from dropflow.sources.folder import FolderSource
from dropflow.sources.order import Arrival, places_in_order
from dropflow.sources.readiness import Rules
from dropflow.sources.remote import RemoteFile, RemoteSource
from dropflow.sources.s3 import S3Source
from dropflow.sources.scan import ReadyFile, Scan
from dropflow.sources.sftp import SftpSource
from dropflow.store import bucket_of_store

__all__ = [
    "Arrival",
    "FolderSource",
    "ReadyFile",
    "RemoteFile",
    "RemoteSource",
    "Rules",
    "Scan",
    "places_in_order",
    "remote_source",
]


def remote_source(settings: SourceSettings) -> RemoteSource:
    url, store = settings["url"], bucket_of_store()
    for own in (f"{store.url}{folder}/" for folder in (*STAGES, "logs")) if store else ():
        if own.startswith(url) or url.startswith(own):
            raise SettingsError(
                f"The source {url} overlaps the store's own {own}. Give them separate folders."
            )
    return S3Source(settings) if url.startswith("s3:") else SftpSource(settings)
