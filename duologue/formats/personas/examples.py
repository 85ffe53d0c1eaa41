"""Turns a run of messages into a persona's prompt, greeting and example exchanges."""

from collections.abc import Iterable
from itertools import groupby, pairwise

from duologue.domain.audience import script
from duologue.domain.conversation import Conversation
from duologue.domain.message import SpeakerId
from duologue.domain.persona import Example, Persona


def merged(turns: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Pairs of role and text, with neighbours of one role joined and blank ones left out."""
    said = groupby((turn for turn in turns if turn[1].strip()), key=lambda turn: turn[0])
    return [(role, "\n\n".join(text for _, text in run)) for role, run in said]


def exchanges(turns: Iterable[tuple[str, str]]) -> tuple[Example, ...]:
    """Each of the user's turns that has a reply, with that reply."""
    said = merged(turns)
    return tuple(
        Example(user=question, assistant=answer)
        for (role, question), (_, answer) in pairwise(said)
        if role == "user"
    )


def persona_from(name: str, turns: list[tuple[str, str]]) -> Persona:
    """A reply that comes first is the greeting, and a question that comes last is a starter."""
    system = "\n\n".join(text for role, text in turns if role == "system" and text.strip())
    said = merged(turn for turn in turns if turn[0] != "system")
    unanswered = said[-1][1] if said and said[-1][0] == "user" else ""
    if len(said) == 1 and not system:  # Instructions given as the user's only message.
        system, unanswered = unanswered, ""
    return Persona(
        name=name,
        system=system,
        greeting=said[0][1] if said and said[0][0] == "assistant" else "",
        examples=exchanges(said),
        starters=(unanswered,) if unanswered else (),
    )


def from_conversation(conversation: Conversation, side: SpeakerId) -> tuple[Example, ...]:
    """The exchanges on the visible branch that this side answered in full."""
    spoken = [m for m in script(conversation) if m.kind == "speech" and m.remember]
    turns = [("assistant" if m.speaker == side else "user", m.text) for m in spoken]
    cut = [m.text for m in spoken if m.speaker == side and m.status != "complete"]
    return tuple(e for e in exchanges(turns) if not e.assistant.endswith(tuple(cut)))
