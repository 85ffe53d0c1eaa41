"""Bytes to text, and text to a file name."""

import re

from duologue.errors import FormatError

_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def decode(data: bytes) -> str:
    """The text of a file, with its line endings as line feeds."""
    from charset_normalizer import from_bytes

    # Left to choose among all code pages, it misreads short Western text as Baltic or Chinese.
    best = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if best is None:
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
