"""Tells a file's format from its content, and hands it to the reader for that format."""

import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from pydantic import ValidationError

from duologue.errors import FormatError, LimitError, explain
from duologue.formats import limits, records
from duologue.formats.found import Found, Item
from duologue.formats.personas import (
    card,
    card_png,
    modelfile,
    persona_toml,
    plain_prompt,
    prompts_csv,
)
from duologue.formats.setups import scenario_toml
from duologue.formats.text import archive, toml_text
from duologue.formats.text.decoding import ASSUMED, UNREADABLE, WESTERN, decode, decode_as
from duologue.formats.text.json_text import is_json

#: Called now and then with the share of the work that is done, from 0 to 1.
Progress = Callable[[float], object]

_TOML = re.compile(r"""(?:\s++|#.*+)*+(["']?[\w.-]++["']?[ \t]*+=|\[\[?[\w.-]++\]\]?[ \t]*+\n)""")
_TOML_KEY = re.compile(r"""(?im)^[ \t]*+["']?(name|system|title)["']?[ \t]*+=[ \t]*+["']""")
_FENCED = re.compile(r"(\s*+)```\w*+[ \t]*+(\n.*\n)```\s*+", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_PROSE = ("", ".txt", ".text", ".md", ".markdown", ".prompt")
_OTHER_FILES = {
    b"%PDF-": "This is a PDF. Copy its text into a .txt file, and import that.",
    b"{\\rtf": "This is a rich-text document. Save it as plain text, and import that.",
    b"\xff\xd8\xff": "This is a JPEG picture. Only a PNG can hold a character card.",
    b"RIFF": "This is a WebP picture or a recording. Only a PNG can hold a character card.",
    b"\x1f\x8b": "This is a gzip file. If it is a backup, restore it on the Settings page.",
}


def read_file(path: Path, progress: Progress = lambda share: None) -> Found:
    try:
        limits.check_size(path.stat().st_size, limits.FILE, path.name)
        with path.open("rb") as file:
            data = file.read(-1 if path.is_file() else limits.FILE + 1)  # A pipe has no size.
    except OSError as error:
        raise FormatError(f"{path} could not be opened: {error.strerror}.") from None
    return read(data, path.name, progress)


def read(
    data: bytes, name: str, progress: Progress = lambda share: None, limit: int = limits.FILE
) -> Found:
    """All that a file holds. Raises FormatError or LimitError if there is nothing to import."""
    name = name.encode(errors="replace").decode()
    path = PureWindowsPath(name)  # It splits at either kind of slash.
    found = Found(limit)
    try:
        limits.check_size(len(data), limit, "It")
        stem = path.stem.strip()[:200] or "Untitled"
        if data.startswith(card_png.SIGNATURE):
            found.add(card.TITLE, [card_png.read(data, stem)])
        elif data.startswith(archive.SIGNATURES):
            _read_zip(archive.Archive(data, limit), stem, found, progress)
        elif cause := next((why for s, why in _OTHER_FILES.items() if data.startswith(s)), None):
            raise FormatError(cause)
        else:
            _read_bytes(data, stem, path.suffix.lower(), found, progress)
        if not found.items:
            raise FormatError(found.left_out[0] if found.left_out else "It holds no records.")
    except ValidationError as error:
        raise FormatError(f"{name}: {explain(error)}.") from None
    except (FormatError, LimitError) as error:
        raise type(error)(f"{name}: {error}") from None
    return found


def _read_zip(files: archive.Archive, stem: str, found: Found, progress: Progress) -> None:
    if files.card:
        icon = files.read(files.icon) if files.icon else None
        found.add(card.TITLE, [card_png.with_picture(files.read(files.card), icon, stem)])
    for done, member in enumerate(files.exports):
        try:
            for share in records.read(decode(files.read(member)), stem, found, member):
                progress((done + share) / len(files.exports))
        except FormatError as error:
            found.leave_out(f"{member}: {error}")


def _read_bytes(data: bytes, stem: str, suffix: str, found: Found, progress: Progress) -> None:
    text, assumed = decode_as(data, WESTERN)
    text = _unfenced(text)
    # JSON that is cut short keeps its whole records, but not where the cut puts them in doubt.
    if assumed and is_json(text) and not text.rstrip().endswith(("}", "]")):
        raise FormatError(UNREADABLE)
    _read_text(text, stem, suffix, found, progress)
    if assumed:
        for item in found.items:
            item.warnings.append(ASSUMED)


def _read_text(text: str, stem: str, suffix: str, found: Found, progress: Progress) -> None:
    """The suffix is heard last, and only to say what is wrong with a file that nothing knows."""
    if not text or text.isspace():
        raise FormatError("It is empty.")
    if is_json(text):
        for share in records.read(text, stem, found):
            progress(share)
        return
    if _CONTROL.search(text, 0, 10_000):
        raise FormatError(
            "It is not text, a PNG or a zip. If it is meant as text, save it as UTF-8."
        )
    if prompts_csv.matches(text) or suffix in (".csv", ".tsv"):
        prompts_csv.read(text, found)
        return
    if suffix in (".json", ".jsonl", ".ndjson") and not _is_toml(text):
        for share in records.read(text, stem, found):
            progress(share)
        return
    limits.check_size(len(text), limits.PERSONA, "As a persona or scenario, it")
    if _is_toml(text) or suffix == ".toml":
        _read_toml(text, found)
    elif modelfile.matches(text) or "modelfile" in f"{stem}{suffix}".lower():
        found.add(modelfile.TITLE, [modelfile.read(text, stem)])
    elif suffix in _PROSE:
        found.add(plain_prompt.TITLE, [plain_prompt.read(text, stem)])
    else:
        raise FormatError(
            "It is not a persona, scenario or conversation in a format that Duologue reads. "
            "To use its text as a prompt, give it a name that ends in .txt."
        )


def _unfenced(text: str) -> str:
    """Text copied from a chat may come in a code fence. Its lines keep their numbers."""
    fenced = _FENCED.fullmatch(text)
    return fenced[1] + fenced[2] if fenced and "\n```" not in fenced[2] else text


def _is_toml(text: str) -> bool:
    return bool(_TOML.match(text) and _TOML_KEY.search(text))


def _read_toml(text: str, found: Found) -> None:
    if scenario_toml.matches(toml_text.parse(text)):
        found.add(scenario_toml.TITLE, [Item(scenario_toml.loads(text))])
    else:
        found.add(persona_toml.TITLE, [Item(persona_toml.loads(text))])
