"""File formats, one to a module: bytes in, personas and conversations out, and back again."""

from duologue.formats import markdown, native, spreadsheet
from duologue.formats.found import Found, Item
from duologue.formats.text import file_name

__all__ = ["Found", "Item", "file_name", "markdown", "native", "spreadsheet"]
