"""What happens next in a check's long conversation: an exchange, or a round of questions."""

from collections.abc import Awaitable, Callable
from functools import partial

from duologue.domain.conversation import ASSISTANT, Conversation
from duologue.domain.message import USER, Message, SpeakerId
from duologue.domain.parts import text_parts
from duologue.engine.policy import End, Policy, Say, Speak, Step, Wait
from duologue.engine.turn import Turn
from duologue.lab.checks.plan import Plan

#: The speaker who drives the conversation, where that is not a stored chat.
PARTNER = "partner"


class CheckPolicy(Policy):
    unattended = True

    def __init__(
        self,
        plan: Plan,
        ask: Callable[[int], Awaitable[None]],
        write: Callable[[Turn], Awaitable[None]],
    ) -> None:
        """`ask` puts the questions at a turn, and `write` makes each call."""
        self.stops = plan.stops[1:]  # The turns at which they are still to be asked.
        self._plan, self._ask, self._write = plan, ask, write
        self._lines = 0

    def next_step(self, conversation: Conversation) -> Step:
        last = conversation.messages.get(conversation.tip or "")
        if not self.stops or (last and not last.whole):
            return End()
        turn, answering = divmod(self._lines, 2)
        if turn == self.stops[0]:
            return Wait(partial(self._ask, self.stops.pop(0)))
        self._lines += 1
        if not self._plan.partner:
            exchange = self._plan.scripted[turn]
            who, text = (ASSISTANT, exchange.assistant) if answering else (USER, exchange.user)
            return Say([said(conversation, who, text)])
        return reply(conversation, ASSISTANT if answering else PARTNER, conversation.tip)

    async def write(self, turn: Turn) -> None:
        await self._write(turn)


def said(conversation: Conversation, speaker: SpeakerId, text: str) -> Message:
    return Message(parent=conversation.tip, speaker=speaker, parts=text_parts(text))


def reply(conversation: Conversation, speaker_id: SpeakerId, parent: str | None) -> Speak:
    speaker = conversation.speakers[speaker_id]
    return Speak(Message(parent=parent, speaker=speaker_id, name=speaker.persona.name), speaker)
