"""The most that a file may hold. docs/formats.md states each of these."""

from duologue.errors import LimitError

MB = 10**6

FILE = 1000 * MB
VISITOR_FILE = 100 * MB
UNPACKED_PER_FILE_LIMIT = 2  # What is read from a zip may be this many times the limit on a file.
COMPRESSION = 500  # Times, for a large member of a zip. Nothing but padding shrinks so far.
PERSONA = 10 * MB
PIXELS = 40_000_000
NESTING = 100


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(
            f"{what} is {size / MB:,.1f} MB, over the limit of {limit // MB:,} MB. "
            "Split it, or leave some of it out."
        )
