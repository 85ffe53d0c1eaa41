"""What happens next in a scene: a cue, a turn, the closing summary, or nothing."""

import asyncio
import time
from collections.abc import Callable, Mapping

from duologue.domain.conversation import Conversation
from duologue.domain.cue import Cue
from duologue.domain.message import NARRATOR, Message, SpeakerId
from duologue.domain.scenario import Scenario
from duologue.engine.budget import Budget
from duologue.engine.policy import End, Policy, Say, Speak, Step, Wait
from duologue.engine.turn import Turn
from duologue.errors import ProviderError
from duologue.request import fit
from duologue.scenes import casting, cues, progress, recap, secrecy
from duologue.scenes.labels import LabelFilter

_LONGEST_WAIT = 45  # Seconds of reading time for one line.

#: Given each generated line once it is whole. Returns why the scene ends there, or nothing.
StopRule = Callable[[Conversation, Message], str]


class ScenePolicy(Policy):
    unattended = True

    def __init__(self, allowed: float = 0, stop: StopRule | None = None) -> None:
        self.stop = stop
        self.allowed = allowed  # How many more turns may be begun without being asked.
        self.pace = 0  # Words a minute: after each line, wait for a reader this fast. 0 is no wait.
        self.changes: Mapping[str, object] = {}  # To the speaker, for the next line alone.
        self.budget: Budget | None = None  # Worked out from the receipts when it is next needed.
        self._unread: tuple[int, float] | None = None  # A line's words, and when it began.

    def halt(self) -> None:
        self.allowed, self._unread = 0, None

    def next_step(self, conversation: Conversation) -> Step:
        if self._unread:
            return Wait(self._let_read)
        scenario, tip = casting.scenario_of(conversation), conversation.tip
        last = conversation.messages.get(tip or "")
        if last and not progress.stands(last):
            tip = last.parent  # What comes next is a new version of it.
            if last.receipt and last.receipt.fault == "budget":
                now = progress.read(conversation.path(tip), scenario)
                return _say([cues.out_of_budget(now, last.receipt.error)], tip)
            if self.allowed <= 0:
                return Wait()
        now = progress.read(conversation.path(tip), scenario)
        spoke = last if last and last.receipt and progress.is_turn(last) else None
        if spoke and self.stop and (why := self.stop(conversation, spoke)):
            return _say([cues.note("end", why, Cue(ending="outcome"))], tip)
        if due := cues.between_turns(conversation, scenario, now):
            return _say(due, tip)
        if now.end:
            self.allowed = 0
            if now.summarised or not scenario.summary:
                return End()
            summary = Message(speaker=NARRATOR, kind="note", label="summary", name="Summary")
            return self._speak(conversation, scenario, summary, tip, list(scenario.roles)[-1])
        if self.allowed <= 0:
            return Wait()
        if due := cues.closing(conversation, scenario, now):
            return _say(due, tip)
        self.allowed -= 1
        # Until it is whole, a line may be thinking that has yet to show its closing tag.
        name = conversation.speakers[now.next].persona.name
        line = Message(speaker=now.next, name=name, remember=False)
        return self._speak(conversation, scenario, line, tip, now.next)

    def _speak(
        self,
        conversation: Conversation,
        scenario: Scenario,
        message: Message,
        parent: str | None,
        voice: SpeakerId,
    ) -> Speak:
        limits = scenario.token_budget, scenario.cost_budget
        if not any(limits):
            self.budget = None
        elif not self.budget or self.budget.limits != limits:
            self.budget = Budget(*limits, (m.receipt for m in conversation.messages.values()))
        speaker, self.changes = conversation.speakers[voice].altered(**self.changes), {}
        message.parent = parent
        return Speak(message, speaker, self.budget)

    async def write(self, turn: Turn) -> None:
        message, started = turn.message, time.monotonic()
        try:
            await (recap.write(turn) if message.kind == "note" else self._take(turn))
        except BaseException:
            if message.label != "blank":
                self.halt()
            raise
        if self.pace:
            self._unread = len(message.text.split()), started

    async def _take(self, turn: Turn) -> None:
        conversation, message, models = (
            turn.conversation,
            turn.message,
            turn.caller.workspace.models,
        )
        others = [other for key, other in conversation.speakers.items() if key != message.speaker]
        window = min(fit.window_of(other, models.known(other.model)) for other in others)
        labels = LabelFilter(turn.live, turn.speaker.persona, [other.persona for other in others])
        try:
            call = await turn.take(labels, window)
        except ProviderError as error:
            silent = error.fault == "empty" and not message.reasoning
            if silent and casting.scenario_of(conversation).nudge:
                message.label = "blank"
            raise
        finally:
            if labels.cut_at:
                turn.receipt.notices.append(f"Cut where it began to write {labels.cut_at}'s lines.")
        unsure = message.status == "length" and not call.marked
        if unsure and casting.has_secrets(conversation, message.speaker):
            await secrecy.require_speech(turn)
        message.remember = True

    async def _let_read(self) -> None:
        while self._unread and self.allowed > 0 and self.pace:
            words, started = self._unread
            if time.monotonic() - started >= min(words * 60 / self.pace, _LONGEST_WAIT):
                break
            await asyncio.sleep(0.1)
        self._unread = None


def _say(messages: list[Message], parent: str | None) -> Say:
    messages[0].parent = parent
    return Say(messages)
