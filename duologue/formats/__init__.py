"""File formats, one to a module: bytes in, personas and conversations out, and back again."""

from duologue.formats.chats import markdown, native, openai
from duologue.formats.detect import read, read_file, scan, scan_file
from duologue.formats.found import Found, Item
from duologue.formats.text import spreadsheet
from duologue.formats.text.decoding import file_name

__all__ = [
    "Found",
    "Item",
    "file_name",
    "markdown",
    "native",
    "openai",
    "read",
    "read_file",
    "scan",
    "scan_file",
    "spreadsheet",
]
