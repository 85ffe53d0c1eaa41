"""Zip files: a ChatGPT export or a CHARX card. Members are read in memory, never unpacked."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from duologue.errors import FormatError, LimitError
from duologue.formats import limits

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")

_EXPORT = re.compile(r"(?i)(.*[/\\])?conversations(-\d+)?\.json")
_ICON = re.compile(r"(?i)assets/icon/.*\.(png|jpe?g|webp|gif)")


class Archive:
    def __init__(self, data: bytes, limit: int) -> None:
        with _damage():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        members = {member.filename: member for member in self._zip.infolist()}
        self.card = "card.json" if "card.json" in members else None
        icons = sorted(filter(_ICON.fullmatch, members), key=lambda name: "/main." not in name)
        self.icon = icons[0] if self.card and icons else None
        self.exports = sorted(filter(_EXPORT.fullmatch, members))
        wanted = [members[name] for name in (self.card, self.icon, *self.exports) if name]
        if not wanted:
            raise FormatError(
                "This is a workbook. Save its sheet as CSV, and import that."
                if "xl/workbook.xml" in members
                else "This zip has no conversations.json, as a ChatGPT export does, and no "
                "card.json, as a CHARX card does. Unpack it and import the files that you want."
            )
        size = sum(member.file_size for member in wanted)
        limits.check_size(size, limit * limits.UNPACKED_PER_FILE_LIMIT, "Unpacked, it")
        if size > max(len(data) * limits.COMPRESSION, limits.PERSONA):
            raise LimitError(
                f"It unpacks to more than {limits.COMPRESSION} times its size, which is the limit."
            )

    def read(self, name: str) -> bytes:
        member = self._zip.getinfo(name)
        # Only with these methods does a read stop at the size that was declared and checked.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError("The zip uses a rare kind of compression. Unpack it first.")
        with _damage(), self._zip.open(member) as file:
            return file.read(member.file_size + 1)


@contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except Exception:  # zipfile lets through many kinds of error from a damaged file.
        raise FormatError(
            "The zip is damaged, cut short or locked with a password. Download it again."
        ) from None
