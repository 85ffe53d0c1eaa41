"""A persona's face."""

import base64
import html
from functools import lru_cache

from streamlit.string_util import is_emoji

from duologue.domain.persona import Persona
from duologue.errors import FormatError
from duologue.formats import picture
from duologue.library.shelf import Entry

_PLAIN = "🎭"


def avatar(persona: Persona) -> str:
    """An emoji, or a small picture as a data URI. Never an address, which would be fetched."""
    return (persona.picture and _thumbnail(persona.picture)) or emoji(persona)


def emoji(persona: Persona | Entry[Persona]) -> str:
    return persona.avatar if is_emoji(persona.avatar) else _PLAIN


@lru_cache(maxsize=256)
def _thumbnail(encoded: str) -> str:
    try:
        small = picture.square(picture.unpack(encoded), 96)
    except FormatError:
        return ""
    return "data:image/webp;base64," + base64.b64encode(small).decode()


def portrait(persona: Persona) -> str:
    """The avatar in a circle, as HTML."""
    face = html.escape(avatar(persona))
    inner = f'<img src="{face}" alt="">' if face.startswith("data:") else face
    return f'<div class="duologue-portrait" aria-hidden="true">{inner}</div>'
