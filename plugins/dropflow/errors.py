"""What can go wrong, sorted by who has to act.

Anything else (the database is away, the disk is full) is a bad moment and is tried again.
"""


class DropflowError(Exception):
    """A problem whose message is written for the user: the cause and what to do."""


class BadFile(DropflowError):
    """The file can never load as it is, so it is quarantined at once."""


class SettingsError(DropflowError):
    """The feed cannot work as it is set up. Its files wait until that is fixed."""


class FolderError(DropflowError):
    """A watched folder is missing or cannot be used."""
