"""Bytes to text, and text to a file name."""

import math
import re

from duologue.errors import FormatError

_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def decode(data: bytes) -> str:
    """The text of a file, with its line endings as line feeds."""
    from charset_normalizer import from_bytes

    # Ranked by tidiness among all code pages, short or odd text is misread. Bytes that are valid
    # UTF-8 are hardly ever so by chance, while almost any will pass for Windows-1252.
    likely = ["utf_8", "utf_16", "utf_32", "cp1252"]
    readings = from_bytes(data, cp_isolation=likely, threshold=math.inf, preemptive_behaviour=False)
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None or (best.encoding == "cp1252" and best.chaos > 0.8):
        raise FormatError("It is not text that Duologue can read. If it is text, save it as UTF-8.")
    return unix_lines(str(best))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def slug(title: str) -> str:
    """A title's letters and digits, in lower case, with hyphens between its words."""
    return "-".join(re.findall(r"[^\W_]+", title.lower()))[:50].rstrip("-") or "untitled"


def file_name(title: str, suffix: str) -> str:
    """A name that is safe on any system. The suffix may come with or without its dot."""
    stem = slug(title)
    return f"{stem}{'-1' if _DEVICES.fullmatch(stem) else ''}.{suffix.removeprefix('.')}"
