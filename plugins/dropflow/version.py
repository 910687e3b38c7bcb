"""Here and not in the package's metadata, which the copy in a project does not have."""

VERSION = "0.2.0"
