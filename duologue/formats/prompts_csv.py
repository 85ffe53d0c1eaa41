"""A table of prompts with the columns `act` and `prompt`, as a spreadsheet may save it."""

import csv
import io
import re

from duologue.errors import FormatError
from duologue.formats import limits
from duologue.formats.found import Found, Item
from duologue.persona import Persona

TITLE = "Prompts CSV"

_OPENER = re.compile(r"(?i)\bmy first (?:\w+ ){1,2}is:?\s*+(.{1,400})\Z")
_BLANK = re.compile(r"\$\{[^{}\n]{1,100}\}")


def matches(text: str) -> bool:
    return _header(text) is not None


def read(text: str, found: Found) -> None:
    if not (header := _header(text)):
        raise FormatError('It has no header row with the columns "act" and "prompt".')
    above, delimiter, columns = header
    csv.field_size_limit(max(csv.field_size_limit(), limits.PERSONA))
    body = io.StringIO("".join(text.split("\n", above)[above:]))
    rows = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"Line {above + rows.line_num + 1}"
        try:
            row = next(rows, None)
            if row is None:
                return
            if "".join(row).strip() and _folded(row) != columns:
                found.add(TITLE, [_persona(row, columns)])
        except csv.Error:
            found.left_out.append(f"{place}: A quotation mark is missing, or is not doubled.")
        except FormatError as error:
            found.left_out.append(f"{place}: {error}")


def _folded(row: list[str]) -> list[str]:
    return [cell.strip(" \t\xa0\"'").lower() for cell in row]


def _header(text: str) -> tuple[int, str, list[str]] | None:
    """How many lines stand above the header, the delimiter and the columns' names."""
    for above, line in enumerate(text[:20_000].split("\n")[:30]):
        for delimiter in ",;\t|":
            columns = _folded(line.split(delimiter))
            if "act" in columns and "prompt" in columns:
                return above, delimiter, columns
    return None


def _persona(row: list[str], columns: list[str]) -> Item:
    if "".join(row[len(columns) :]).strip():
        raise FormatError("It has more cells than the header. Put the prompt in quotation marks.")
    cells = {column: cell.strip() for column, cell in zip(columns, row, strict=False) if column}
    name, prompt = " ".join(cells.pop("act", "").split()), cells.pop("prompt", "")
    if not name or not prompt:
        raise FormatError(f"Its {'prompt' if name else 'act'} is empty.")
    opener = _OPENER.search(prompt[-500:])
    persona = Persona(
        name=name[:200],
        system=prompt,
        starters=(opener[1].strip(' ."“”'),) if opener and opener[1].strip(' ."“”') else (),
        extra={column: cell for column, cell in cells.items() if cell},
    )
    blank = _BLANK.search(prompt)
    return Item(
        persona, [f"The prompt has blanks to fill in, such as {blank[0]}."] if blank else []
    )
