"""What a transcript says about memory: what a speaker no longer sees, and when a prompt changed."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from duologue.domain import audience
from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, SpeakerId
from duologue.engine.session import Session
from duologue.errors import LimitError
from duologue.request import build
from duologue.request.briefing import briefed
from duologue.request.fit import Plan


def forecasts(session: Session) -> dict[SpeakerId, Plan]:
    """What each speaker would be sent now. One for whom nothing fits is left out."""
    plans = {}
    for key in session.conversation.speakers:
        with suppress(LimitError):
            plans[key] = session.forecast(key)
    return plans


class Marks:
    """For the branch as it was when the plans were made."""

    def __init__(self, conversation: Conversation, plans: Mapping[SpeakerId, Plan]) -> None:
        self._conversation, self._plans = conversation, plans
        self._speakers, self._branch = conversation.speakers, conversation.branch()

    def unseen(self, message: Message) -> list[str]:
        """Badges for a message that has fallen out of a speaker's window."""
        cuts = {key: plan for key, plan in self._plans.items() if plan.recipe.first}
        if not cuts or message.pinned or not message.remember or message.id not in self._places:
            return []
        place, fates = self._places[message.id], dict[str, list[str]]()
        for key, plan in cuts.items():
            if place >= self._places.get(plan.recipe.first, 0) or not audience.reaches(
                message, key
            ):
                continue
            summary = self._conversation.messages.get(plan.recipe.summary or "")
            fate = "To be summarised for" if plan.needs_summary else "No longer seen by"
            if summary and place <= self._places.get(summary.parent, -1):
                fate = "Summarised for"
            who = "the model" if self._conversation.kind == "chat" else self._name(key)
            fates.setdefault(fate, []).append(who)
        return [f"{fate} {', '.join(names)}" for fate, names in fates.items()]

    def prompt_edit(self, message: Message) -> str:
        """Words for after a reply that was the last to be made with its prompt."""
        prompt, speaker = _prompt_of(message), message.speaker
        if not (prompt and self._plans and speaker in self._speakers):
            return ""
        place = self._places.get(message.id)
        if place is None:
            return ""
        later = (self._branch[at] for at in range(place + 1, len(self._branch)))
        prompts = (_prompt_of(reply) for reply in later if reply.speaker == speaker)
        following = next(filter(None, prompts), None) or self._prompts[speaker]
        return "" if following == prompt else f"System prompt edited for {self._name(speaker)}"

    @cached_property
    def _places(self) -> dict[str | None, int]:
        ids = [*(message.id for message in self._branch), build.NEXT]
        return {key: at for at, key in enumerate(ids)}

    @cached_property
    def _prompts(self) -> dict[SpeakerId, str]:
        return {key: briefed(self._conversation, key).fingerprint() for key in self._speakers}

    def _name(self, key: SpeakerId) -> str:
        return self._speakers[key].persona.name


def _prompt_of(message: Message) -> str:
    return message.receipt.recipe.prompt if message.receipt and message.receipt.recipe else ""
