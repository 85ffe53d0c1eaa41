"""A duet as one web page to share. It runs no script and fetches nothing."""

import base64
from contextlib import suppress
from html import escape

from duologue.domain import audience
from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, SpeakerId
from duologue.domain.persona import Persona
from duologue.errors import FormatError
from duologue.formats import picture

_STYLE = """
:root { color-scheme: light dark; --faint: color-mix(in srgb, currentColor 16%, transparent) }
body { max-width: 44rem; margin: 0 auto; padding: 2.5rem 1rem;
  font: 1rem/1.55 system-ui, sans-serif;
  color: light-dark(#26232e, #ebe9f1); background: light-dark(#fdfcfa, #18171d);
  overflow-wrap: anywhere }
h1, h2 { font-family: Georgia, serif; line-height: 1.2 }
header, footer, .note { text-align: center }
small, footer, .note { font-size: .85rem; opacity: .75 }
footer { margin-top: 3rem }
.cast { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem; margin: 1.5rem 0 2rem }
.cast > div { padding: 1rem; border-bottom: 3px solid var(--side) }
.face { display: block; font-size: 2.5rem; line-height: 1.3 }
.face img { width: 3.25rem; border-radius: 50% }
.a { --side: #7d6ee0 }
.b { --side: #e08a2b }
article { width: fit-content; max-width: 80%; margin: .9rem 0; padding: .7rem 1rem;
  border-radius: 1rem; background: color-mix(in srgb, var(--side) 14%, transparent) }
article.b { margin-left: auto }
article > b { font-size: .85rem; color: color-mix(in srgb, var(--side) 60%, currentColor) }
article p { margin: .25rem 0 }
aside { margin: 1.4rem 10%; padding: .6rem; border-block: 1px solid var(--faint);
  font: italic 1.05rem/1.5 Georgia, serif; text-align: center; white-space: pre-wrap }
pre { overflow: auto }
dd { margin: 0 0 .8rem; white-space: pre-wrap }
dt { font-weight: 600 }
section { margin-top: 2rem; border-top: 1px solid var(--faint) }
"""


def dumps(conversation: Conversation, *, secrets: bool = False) -> str:
    """The visible branch. Prompts, secrets, whispers and earlier history only with `secrets`."""
    title = escape(conversation.title or "Duet")
    heard = {message.id for message in audience.script(conversation) if message.remember}
    lines = [
        _message(conversation, message)
        for message in conversation.branch()
        if message.id in heard or (secrets and message.private and message.text.strip())
    ]
    cast = "".join(_player(conversation, side) for side in conversation.speakers)
    premise = conversation.scenario.premise if conversation.scenario else ""
    return "\n".join(
        [
            '<!doctype html>\n<html><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">",
            f"<title>{title}</title><style>{_STYLE}</style></head><body>",
            f"<header><h1>{title}</h1><p>{_expanded(conversation, 'a', premise)}</p>",
            f'<div class="cast">{cast}</div></header><main>',
            *lines,
            _backstage(conversation) if secrets else "",
            "</main><footer>Played by language models, in Duologue.</footer></body></html>\n",
        ]
    )


def _player(conversation: Conversation, side: SpeakerId) -> str:
    speaker = conversation.speakers[side]
    model = speaker.model
    if (
        model.startswith(("builtin:/", "builtin:~", "builtin:."))
        or "\\" in model
        or "arn:" in model
    ):
        model = model.replace("\\", "/").rstrip("/").rpartition("/")[2]  # No folders or accounts.
    return (
        f'<div class="{side}"><span class="face">{_face(speaker.persona)}</span>'
        f"<b>{escape(speaker.persona.name)}</b><br><small>{escape(model)}</small></div>"
    )


def _face(persona: Persona) -> str:
    with suppress(FormatError):
        if persona.picture:
            small = base64.b64encode(picture.square(picture.unpack(persona.picture), 96)).decode()
            return f'<img alt="" src="data:image/webp;base64,{small}">'
    return escape(persona.avatar if 0 < len(persona.avatar) <= 8 else "🎭")


def _message(conversation: Conversation, message: Message) -> str:
    alone = ""
    if message.private:
        name = " and ".join(conversation.speakers[k].persona.name for k in message.audience or ())
        alone = f"<small>To {escape(name)} alone</small>\n"
    if message.kind == "note" and message.label == "summary":
        return f"<section><h2>Summary</h2>{_rendered(message.text)}</section>"
    if message.kind == "note":
        return f'<p class="note">{escape(message.text)}</p>'
    if message.kind == "direction":
        return f"<aside>{alone}{escape(message.text)}</aside>"
    name = escape(conversation.name_of(message))
    side = "b" if message.speaker == "b" else "a"
    return f'<article class="{side}"><b>{name}</b> {alone}{_rendered(message.text)}</article>'


def _rendered(text: str) -> str:
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
    return str(markdown.enable("table").disable("image").render(text))


def _backstage(conversation: Conversation) -> str:
    entries = []
    for side, speaker in conversation.speakers.items():
        secret = conversation.scenario.roles[side].secret if conversation.scenario else ""
        for what, text in (("prompt", speaker.persona.system), ("secret", secret)):
            if text.strip():
                entries.append(f"<dt>{escape(speaker.persona.name)}: {what}</dt>")
                entries.append(f"<dd>{_expanded(conversation, side, text)}</dd>")
    return f"<section><h2>Backstage</h2><dl>{''.join(entries)}</dl></section>"


def _expanded(conversation: Conversation, side: SpeakerId, text: str) -> str:
    return escape(conversation.expand(text, side))
