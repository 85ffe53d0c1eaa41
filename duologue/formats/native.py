"""Duologue's own JSON: the visible branch for any chat API, and the whole for Duologue."""

import json
from typing import Any

from duologue import macros
from duologue.conversation import Conversation
from duologue.message import Message, Side

TITLE = "Duologue conversation"
VERSION = 1


def export(conversation: Conversation) -> dict[str, Any]:
    system = system_prompt(conversation, "a") if conversation.kind == "chat" else ""
    messages: list[dict[str, Any]] = [{"role": "system", "content": system}] if system else []
    messages += [_entry(conversation, m) for m in shown(conversation) if m.kind != "note"]
    return {
        "format": "duologue",
        "version": VERSION,
        "id": conversation.id,
        "title": conversation.title,
        "messages": messages,
        "conversation": conversation.model_dump(mode="json", exclude_defaults=True),
    }


def dumps(conversation: Conversation) -> str:
    return json.dumps(export(conversation), ensure_ascii=False, indent=2)


def shown(conversation: Conversation) -> list[Message]:
    """The visible branch, less whispers and messages with nothing in them."""
    return [
        message
        for message in conversation.branch()
        if message.text.strip() and message.status != "failed" and message.audience is None
    ]


def system_prompt(conversation: Conversation, side: Side) -> str:
    """A speaker's current prompt, with its macros expanded. Empty if it is blank."""
    persona = conversation.speakers[side].persona
    others = [s.persona.called for key, s in conversation.speakers.items() if key != side]
    user = others[0] if others else conversation.user_name
    text = macros.expand(persona.system, char=persona.called, user=user, seed=conversation.id)
    return text if text.strip() else ""


def speaker_name(conversation: Conversation, message: Message) -> str:
    if message.name:
        return message.name
    if message.speaker == "a" or message.speaker == "b":
        return conversation.speakers[message.speaker].persona.name
    return conversation.user_name if message.speaker == "user" else "Narrator"


def _entry(conversation: Conversation, message: Message) -> dict[str, Any]:
    entry: dict[str, Any]
    if message.kind == "direction" or message.speaker == "narrator":
        entry = {"role": "system", "content": message.text}
    elif message.speaker == "user":
        entry = {"role": "user", "content": message.text}
    else:
        name = speaker_name(conversation, message)
        entry = {"role": "assistant", "name": name, "content": message.text}
        receipt = message.receipt
        if receipt and receipt.model:
            entry["model"] = receipt.model
        entry["status"] = message.status
        if receipt and receipt.usage:
            counts = {"input_tokens", "output_tokens", "estimated"}
            entry["usage"] = receipt.usage.model_dump(include=counts)
    if not message.remember:
        entry["remember"] = False
    return entry
