"""A character card inside a PNG: base64 JSON in a text chunk named `chara` or `ccv3`."""

import base64
import json
import struct
import zlib
from collections.abc import Iterator

from duologue.domain.persona import Persona
from duologue.errors import FormatError
from duologue.formats import picture
from duologue.formats.found import Item
from duologue.formats.loose import get
from duologue.formats.personas import card, card_writer
from duologue.formats.text import json_text
from duologue.formats.text.decoding import decode

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = 12  # The size of the chunk that closes a PNG.


def read(data: bytes, name: str) -> Item:
    texts = dict(_texts(data))
    encoded = texts.get(b"ccv3") or texts.get(b"chara")
    if not encoded:
        raise FormatError(
            "This picture has no character card in it. A card is lost when its picture is "
            "edited, saved again, cut short or sent through a chat app: get the original file."
        )
    try:
        text = base64.b64decode(encoded + b"==")
    except ValueError:
        raise FormatError("The card in this picture is damaged: it is not base64.") from None
    return with_picture(text, data, name)


def with_picture(text: bytes, image: bytes | None, name: str) -> Item:
    """The persona in a card's JSON. A picture that cannot be used costs only a warning."""
    record = json_text.loads(decode(text))
    if not isinstance(record, dict) or not card.matches(record):
        raise FormatError("What it holds in place of a character card is something else.")
    persona, warnings = card.persona_of(record, name)
    own = get(get(get(record, "data"), "extensions"), "duologue")
    if image and not get(own, "placeholder"):
        try:
            persona = persona.model_copy(update={"picture": picture.pack(image)})
        except FormatError as error:
            warnings.append(f"{error} The card was read without it.")
    return Item(persona, warnings)


def dumps(persona: Persona) -> bytes:
    """The picture is drawn afresh, so no stale chunk of an earlier card can hide an edit."""
    try:
        image, drawn = picture.png(picture.unpack(persona.picture)), False
    except FormatError:
        image, drawn = picture.placeholder(persona.name), True
    record = card_writer.record(persona)
    record["data"]["extensions"]["duologue"]["placeholder"] = drawn
    chunks = [
        _chunk(keyword, record | {"spec": f"chara_card_v{n}", "spec_version": f"{n}.0"})
        for keyword, n in ((b"chara", 2), (b"ccv3", 3))
    ]
    return image[:-_END] + b"".join(chunks) + image[-_END:]


def _texts(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = len(SIGNATURE)
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND" or not kind.isalpha():
            return
        if kind == b"tEXt":
            keyword, _, text = data[at + 8 : at + 8 + length].partition(b"\0")
            yield keyword.lower(), text
        at += length + 12


def _chunk(keyword: bytes, record: object) -> bytes:
    body = b"tEXt" + keyword + b"\0" + base64.b64encode(json.dumps(record).encode())
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
