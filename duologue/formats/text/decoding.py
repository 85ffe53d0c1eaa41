"""Bytes to text, and text to a file name."""

import math
import re

from duologue.errors import FormatError

UNICODE = ["utf_8", "utf_16", "utf_32"]
#: With any other code page to choose from, everyday Western text is often taken for it.
WESTERN = [*UNICODE, "cp1252"]

ASSUMED = (
    "The file is not valid UTF-8, so it was read as Windows-1252 (Western European). "
    "If any letters look wrong, save it as UTF-8 and import it again."
)
UNREADABLE = (
    "It is not text, is in an encoding that Duologue does not read, or is cut short in the middle "
    "of a character. If it is whole, save it as UTF-8."
)

_MOST_CHAOS = 0.2  # charset-normalizer's own default.
_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def decode(data: bytes) -> str:
    """The text of a Unicode file, with its line endings as line feeds."""
    return decode_as(data, UNICODE)[0]


def decode_as(data: bytes, encodings: list[str]) -> tuple[str, bool]:
    """The text of a file, and whether its encoding had to be assumed, as a code page's must."""
    from charset_normalizer import from_bytes

    readings = from_bytes(
        data,
        chunk_size=8192,
        cp_isolation=encodings,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # Bytes that are valid Unicode are hardly ever so by chance, however untidy the text.
    best = min(readings, key=lambda reading: reading.encoding not in UNICODE, default=None)
    if best is None or (best.encoding not in UNICODE and best.chaos > _MOST_CHAOS):
        raise FormatError(UNREADABLE)
    return unix_lines(str(best)), best.encoding not in UNICODE


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def slug(title: str) -> str:
    """A title's letters and digits, in lower case, with hyphens between its words."""
    return "-".join(re.findall(r"[^\W_]+", title.lower()))[:50].rstrip("-") or "untitled"


def file_name(title: str, suffix: str) -> str:
    """A name that is safe on any system. The suffix may come with or without its dot."""
    stem = slug(title)
    return f"{stem}{'-1' if _DEVICES.fullmatch(stem) else ''}.{suffix.removeprefix('.')}"
