"""OpenAI message lists, and fine-tuning files with one conversation to a line."""

import json
from typing import Any

from duologue.domain.conversation import Conversation
from duologue.domain.message import SpeakerId
from duologue.formats.chats import messages, native
from duologue.formats.chats.transcript import Transcript, stable_id
from duologue.formats.found import Item, Record
from duologue.formats.loose import Loose, get
from duologue.request.build import Piece, View, merge

TITLE = "OpenAI messages"


class _Chat(Loose):
    messages: tuple[Any, ...] = ()
    system: Any = None
    title: str = ""
    input: Any = None
    preferred_output: tuple[Any, ...] = ()


def matches(record: Record) -> bool:
    listed = get(record, "messages") or get(get(record, "input"), "messages")
    return isinstance(listed, list)


def read(record: Record, name: str) -> list[Item]:
    chat = _Chat.model_validate(record)
    listed = [*(chat.messages or get(chat.input, "messages")), *chat.preferred_output]
    transcript = Transcript(stable_id(chat.system, listed))
    transcript.system = messages.text_of(chat.system)
    messages.add_all(transcript, listed)
    return [transcript.item(chat.title, extra=chat.unknown)]


def dumps(conversation: Conversation) -> str:
    """The visible branch as a training example. A duet gives one from each side's view."""
    examples = [_example(conversation, side) for side in conversation.speakers]
    return "".join(json.dumps({"messages": turns}) + "\n" for turns in examples if turns)


def _example(conversation: Conversation, side: SpeakerId) -> list[Any]:
    """What the side heard and said, up to its last reply: there is nothing to learn after it."""
    view = View.of(conversation, side, conversation.tip)
    pieces = [piece for message, piece in view.heard() if message.remember][::-1]
    while pieces and pieces[-1].role != "assistant":
        pieces.pop()
    if pieces and (system := native.system_prompt(conversation, side)):
        pieces.insert(0, Piece("persona", "system", system))
    return merge(pieces)
