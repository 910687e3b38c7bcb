"""Where senders put files. A source lists what is ready, and hands over one exact version of it."""

from dropflow.sources.folder import FolderSource
from dropflow.sources.order import Arrival, places_in_order
from dropflow.sources.readiness import Rules
from dropflow.sources.scan import ReadyFile, Scan

__all__ = ["Arrival", "FolderSource", "ReadyFile", "Rules", "Scan", "places_in_order"]
