"""The zip that an xlsx, xlsb or ods workbook is."""

import io
import posixpath
import shutil
import zipfile
from collections.abc import Iterator
from typing import IO, BinaryIO
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse  # type: ignore[import-untyped]

from dropflow.errors import BadFile
from dropflow.formats import limits


class Package:
    """Parts are found in any letter case, as Excel finds them."""

    def __init__(self, file: BinaryIO, limit: int) -> None:
        self.limit = min(limit, limits.MAX_WORKBOOK_BYTES)
        self._archive = zipfile.ZipFile(file)  # it never unpacks more than a member declares
        self._members = {each.filename.lower().replace("\\", "/"): each for each in self._archive.infolist()}
        if sum(member.file_size for member in self._archive.infolist()) > self.limit:
            raise BadFile(
                f"The workbook unpacks to more than {limits.in_mib(self.limit)}, the limit for one of its "
                "size. If it is genuine, save the sheet as CSV."
            )

    def __contains__(self, path: str) -> bool:
        return path.lower() in self._members

    def size(self, path: str) -> int:
        return self._members[path.lower()].file_size if path in self else 0

    def open(self, path: str) -> IO[bytes]:
        """A part that is missing is empty."""
        return self._archive.open(self._members[path.lower()]) if path in self else io.BytesIO()

    def repacked(self) -> io.BytesIO:
        """The same parts in a zip that is strictly well formed."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path, member in self._members.items():
                with archive.open(member.filename.replace("\\", "/"), "w") as copy:
                    shutil.copyfileobj(self.open(path), copy)
        packed.seek(0)
        return packed

    def elements(self, path: str) -> Iterator[tuple[str, str, dict[str, str]]]:
        """Each element's parent, name and attributes, with no namespaces: Strict Open XML has its own."""
        if path not in self:
            return
        opened: list[Element] = []
        for event, element in iterparse(self.open(path), ("start", "end")):
            if event == "start":
                attributes = {local_name(key): value for key, value in element.items()}
                yield local_name(opened[-1].tag) if opened else "", local_name(element.tag), attributes
                opened.append(element)
            else:
                opened.pop()
                if opened:
                    opened[-1].clear()

    def related(self, path: str) -> dict[str, tuple[str, str]]:
        """The parts that this one refers to: by the reference's id, its kind and the part's path."""
        folder, name = posixpath.split(path)
        return {
            found["Id"]: (
                found.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, found["Target"])).lstrip("/"),
            )
            for _, tag, found in self.elements(posixpath.join(folder, "_rels", f"{name}.rels"))
            if tag == "Relationship"
        }

    def main_part(self) -> str | None:
        """The path of an Excel workbook's list of sheets."""
        stated = [path for kind, path in self.related("").values() if kind == "officeDocument"]
        return next((path for path in (*stated, "xl/workbook.xml", "xl/workbook.bin") if path in self), None)


def local_name(name: str) -> str:
    return name.rpartition("}")[2]
