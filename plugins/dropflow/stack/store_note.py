"""data/STORE.txt names the bucket that holds the files, so that a change of STORE cannot strand them."""

from pathlib import Path

from dropflow.errors import DropflowError
from dropflow.files import disk
from dropflow.servers.s3 import Bucket

_NAME = "STORE.txt"


def check_and_note(root: Path, bucket: Bucket | None) -> None:
    note, url = root / _NAME, bucket.url if bucket else ""
    former = note.read_text(encoding="utf-8").strip() if note.exists() else ""
    if former and former != url:
        raise DropflowError(
            f"The stack's files are in {former}, and STORE is now {url or 'empty'}. "
            f"Set it back. Or run `make down`, copy processing/, archive/ and quarantine/ from there to "
            f"{url or 'data/'}, and delete data/{_NAME}."
        )
    if url and not former:
        note.write_text(f"{url}\n", encoding="utf-8")
        disk.give_to_parents_owner(note)
