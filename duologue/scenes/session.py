"""A running duet, and everything that its director can do."""

import asyncio
import math
import time
from collections.abc import Iterable, Mapping
from typing import Self

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, Side
from duologue.domain.persona import Persona
from duologue.domain.scenario import MAX_TURNS, Role, Scenario, Who, other
from duologue.engine import model_call, turn
from duologue.engine.session import Session, WrongKindError
from duologue.errors import FormatError, LimitError, ProviderError
from duologue.library.workspace import Workspace
from duologue.request import fit
from duologue.scenes import casting, cues, progress, recap
from duologue.scenes.labels import Labels
from duologue.scenes.progress import Progress

_LONGEST_WAIT = 45  # Seconds of reading time for one line.


class DuetSession(Session):
    #: Words a minute. After each line the run waits for a reader this fast. At 0 it does not wait.
    pace = 0

    _allowed = 0.0  # How many more turns may be begun without being asked.
    _changes: Mapping[str, object] = {}  # To the speaker, for the next line alone.

    @classmethod
    def new(cls, workspace: Workspace, scenario: Scenario) -> Self:
        """Cast a scenario and say its opening line. Nothing is generated before `play`."""
        speakers = casting.speakers(workspace, scenario)
        conversation = Conversation(
            kind="duet", title=scenario.title, speakers=speakers, scenario=scenario
        )
        session = cls(workspace, conversation)
        session._append(cues.opening(conversation, scenario))
        return session

    @classmethod
    def _expect(cls, conversation: Conversation) -> None:
        if conversation.kind != "duet":
            raise WrongKindError("That conversation is a chat. Open it on the Chat page.")

    # Watching

    @property
    def scenario(self) -> Scenario:
        conversation = self.conversation
        if conversation.scenario:
            return conversation.scenario
        a, b = (Role(persona=conversation.speakers[side].persona) for side in ("a", "b"))
        return Scenario(title=conversation.title[:200].strip() or "Duet", a=a, b=b)

    @property
    def progress(self) -> Progress:
        return progress.read(self.conversation, self.scenario)

    @property
    def playing(self) -> bool:
        """Whether the run will go on by itself after the current line."""
        return self.running and self._allowed > 0

    @property
    def error(self) -> str:
        """Why the run has paused, if the latest call to a model failed."""
        for message in self.conversation.lineage(self.conversation.tip):
            if message.receipt:
                return "" if message.label == progress.BLANK else message.receipt.error
            if progress.is_turn(message) or message.label == progress.END:
                break
        return ""

    def prompt_of(self, side: Side) -> Persona:
        return casting.briefed(self.conversation, self.scenario, side)

    def partner_of(self, side: Side) -> str:
        return self.conversation.speakers[other(side)].persona.called

    def as_played(self) -> Scenario:
        """The scenario with its speakers as they are now, to run again or save."""
        return casting.as_played(self.conversation, self.scenario)

    # Running

    def fill_models(self) -> None:
        """Give a model to any side that has none, as in an imported run."""
        for side, speaker in self.conversation.speakers.items():
            if not speaker.model:
                self.recast(side, model=self.workspace.model_for(speaker.persona))

    def play(self, turns: float = math.inf) -> None:
        """Go on in the background, to the end or for some turns. An unfinished line is retaken."""
        self.fill_models()
        with self._lock:
            self._allowed = turns
            self.start(self._work)
        self._tick()

    def step(self) -> None:
        self.play(1)

    def pause(self) -> None:
        """Let the current line finish, and begin no other."""
        self._allowed = 0
        self._tick()

    def stop(self) -> None:
        self._allowed = 0
        super().stop()

    def wanted(self) -> bool:
        return self._allowed > 0

    # Directing. Whatever is added while a line is being written comes straight after that line.

    def say(self, who: Who, text: str) -> None:
        """Speak as a side, which the other then answers, or as the narrator. It takes no turn."""
        self._direct(cues.line(self.conversation, who, text, progress.DIRECTOR))

    def whisper(self, side: Side, text: str) -> None:
        self._direct(cues.line(self.conversation, "narrator", text, progress.DIRECTOR, side))

    def curveball(self, text: str | None = None) -> None:
        """Tell both sides of a turn of events: by default the scenario's next, or a new topic."""
        if text is None:
            self._direct(cues.surprise(self.conversation, self.scenario, self.progress))
        else:
            self._direct(cues.line(self.conversation, "narrator", text, progress.CURVEBALL))

    def wrap_up(self) -> None:
        """Skip to the closing lines and the summary."""
        now = self.progress
        if not (now.end or now.wrap_up):
            self._direct(cues.wrap_up(self.scenario, "The director wrapped it up."))
        self.play()

    def add_turns(self, count: int) -> None:
        """Lengthen the run. One that had ended, or begun to, is open again."""
        now = self.progress
        if now.end and cues.over_budget(self.conversation, self.scenario):
            raise LimitError(
                "This duet's budget allows no more turns. "
                "Raise the budget first, under “Premise, secrets and ending”."
            )
        total = (now.turn if now.end else now.total) + count
        if total > MAX_TURNS:
            raise LimitError(f"A duet can have {MAX_TURNS:,} turns at most. Start a new one.")
        self.update(scenario=self.scenario.changed(turns=total))
        if now.end or now.wrap_up or now.closed:
            self._direct(cues.note(progress.MORE, f"The scene goes on, to turn {total:,}."))

    def revise(self, scenario: Scenario) -> None:
        """Change the premise, secrets, budgets and the like, from the next turn on."""
        self.update(scenario=scenario)
        now = self.progress
        if now.end and now.left and not cues.over_budget(self.conversation, scenario):
            self._direct(cues.note(progress.MORE, "The scene can go on."))

    def regenerate(self, message_id: str, **changes: object) -> None:
        """Take a turn or the summary again, as a new branch, and go on if the run was going."""
        old = self.conversation.get(message_id)
        if old.label not in progress.GENERATED:
            raise FormatError("No model wrote that line. Edit it instead.")
        self.conversation.speakers["b" if old.speaker == "b" else "a"].changed(**changes)
        turns = math.inf if self.playing else 1
        self.stop()
        self._changes = changes
        self.update(tip=old.parent)
        self.play(turns)

    def edit(self, message_id: str, text: str) -> Message:
        """Rewrite a line, as a new branch, and go on from it if the run was going."""
        playing = self.playing
        new = super().edit(message_id, text)
        new.remember, new.extra = True, self.conversation.get(message_id).extra
        self.changed(new)
        self.save()
        if playing:
            self.play()
        return new

    def _direct(self, message: Message) -> None:
        if not message.text.strip():
            raise FormatError("That is blank. Type something to send.")
        self._append([message])
        self.save()

    def _append(self, messages: Iterable[Message]) -> None:
        with self._lock:
            for message in messages:
                message.parent = self.conversation.tip
                self.add(message)

    # The run itself

    async def _work(self) -> None:
        try:
            while message := self._begin_next():
                started = time.monotonic()
                await (self._sum_up if message.kind == "note" else self._take_turn)(message)
                self._end_live()
                if not (progress.whole(message) or message.label == progress.BLANK):
                    self._allowed = 0
                    return
                await self._let_read(message, started)
        except BaseException:
            self._allowed = 0
            raise

    def _begin_next(self) -> Message | None:
        """Add whatever is due, then an empty message for a model to fill, if one is due too."""
        with self._lock:
            conversation, scenario = self.conversation, self.scenario
            if self._allowed > 0 and conversation.tip:
                last = conversation.messages[conversation.tip]
                if not (progress.whole(last) or last.label == progress.BLANK):
                    conversation.tip = last.parent  # What comes next is a new version of it.
            while due := cues.between_turns(conversation, scenario, now := self.progress):
                self._append(due)
            if now.end:
                self._allowed = 0
                return self._begin_summary(now)
            if self._allowed <= 0:
                return None
            self._allowed -= 1
            self._append(cues.closing(conversation, scenario, now))
            # Until it is whole, a line may be thinking that has yet to show its closing tag.
            return self.begin(now.next, conversation.tip, remember=False)

    def _begin_summary(self, now: Progress) -> Message | None:
        scenario = self.scenario
        if not scenario.summary or now.summarised or cues.over_budget(self.conversation, scenario):
            return None
        self.live = summary = cues.note(progress.SUMMARY, "")
        summary.name, summary.status = "Summary", "interrupted"
        self._append([summary])
        return summary

    async def _take_turn(self, message: Message) -> None:
        """The model writes into a draft, so that the other's lines are never seen in `message`."""
        side: Side = "b" if message.speaker == "b" else "a"
        speaker, self._changes = self.conversation.speakers[side].changed(**self._changes), {}
        partner = self.conversation.speakers[other(side)]
        window = fit.window_of(partner, self.workspace.models.known(partner.model))
        labels = Labels(speaker.persona, partner.persona)
        draft, trimmed = message.model_copy(), 0

        def show(changed: Message) -> None:
            nonlocal trimmed
            if changed is draft:
                if abs(len(draft.text) - trimmed) * 500 > trimmed:  # Less often as it gets long.
                    message.text, _ = labels.trim(draft.text, growing=True)
                    trimmed = len(draft.text)
                message.reasoning, message.receipt = draft.reasoning, draft.receipt
            self.changed(message if changed is draft else changed)

        try:
            view = self.view(side, message.parent)
            await turn.take(self.workspace, view, speaker, draft, show, window)
        finally:
            self._settle(message, draft, labels, partner.persona.name)
            self.changed(message)

    def _settle(self, message: Message, draft: Message, labels: Labels, partner: str) -> None:
        assert draft.receipt
        message.text, cut = labels.trim(draft.text)
        message.raw = draft.raw or (draft.text if message.text != draft.text else "")
        message.status = draft.status
        if cut:
            draft.receipt.notices.append(f"Cut where it began to write {partner}'s lines.")
        if progress.whole(message) and not message.text.strip():
            cause = "The model wrote no words of its own. Try again, or choose another model."
            model_call.fail(message, ProviderError("empty", cause))
        message.remember = progress.whole(message)
        if draft.receipt.fault == "empty" and self.scenario.nudge and not message.reasoning:
            message.label = progress.BLANK

    async def _sum_up(self, summary: Message) -> None:
        speaker, self._changes = self.conversation.speakers["b"].changed(**self._changes), {}
        try:
            await recap.write(self.workspace, self.conversation, speaker, summary, self.changed)
        finally:
            self.changed(summary)

    async def _let_read(self, message: Message, started: float) -> None:
        words = len(message.text.split())
        while self._allowed > 0 and (pace := self.pace):
            if time.monotonic() - started >= min(words * 60 / pace, _LONGEST_WAIT):
                return
            await asyncio.sleep(0.1)
