"""A watched folder: which files are whole, claiming them, and putting them away."""

from dropflow.folder.claim import MAX_CRASHES, Claim, OpenClaim
from dropflow.folder.folder import Folder
from dropflow.folder.packing import pack
from dropflow.folder.readiness import Rules
from dropflow.folder.scan import ReadyFile, Scan

__all__ = [
    "MAX_CRASHES",
    "Claim",
    "Folder",
    "OpenClaim",
    "ReadyFile",
    "Rules",
    "Scan",
    "pack",
]
