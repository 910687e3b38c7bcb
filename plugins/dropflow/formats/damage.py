"""Tell a damaged workbook, zip or Parquet file from a failing disk."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from dropflow.errors import BadFile, ServerError


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Their libraries meet damage with exceptions of every type, an OSError with no number among them."""
    try:
        yield
    except (BadFile, MemoryError):
        raise
    except BaseException as error:
        if (
            not isinstance(error, Exception) and type(error).__name__ != "PanicException"
        ):  # Rust's, unimportable
            raise
        for cause in (error, error.__context__):  # zipfile dresses a failed read as a bad file
            if isinstance(cause, ServerError):  # an earlier piece of the file is in a bucket
                raise cause from None
            # EINVAL is a seek to an offset that the damage made up.
            if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
                raise cause from None
        raise BadFile(
            f"The file cannot be read as {kind}: {str(error)[:200] or type(error).__name__!r}. "
            "It may be cut short, damaged, or of another kind than its name says. Export it again."
        ) from error
