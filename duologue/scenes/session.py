"""A running scene, and everything that its director can do."""

import math
from collections.abc import Callable, Sequence
from typing import Self

from duologue.domain.message import NARRATOR, Label, Message, SpeakerId
from duologue.domain.parts import text_parts
from duologue.domain.scenario import MAX_CAST, MAX_TURNS, Role, Scenario
from duologue.engine.events import Updated
from duologue.engine.session import Session
from duologue.errors import FormatError, LimitError
from duologue.library.workspace import Workspace
from duologue.scenes import casting, cues, lines, progress, running, staging
from duologue.scenes.policy import NextLine, ScenePolicy
from duologue.scenes.progress import Progress


class SceneSession(Session):
    KIND, POLICY = "duet", ScenePolicy
    policy: ScenePolicy

    @classmethod
    def new(cls, workspace: Workspace, scenario: Scenario) -> Self:
        """Cast a scenario and say its opening line. Nothing is generated before `play`."""
        session = cls(workspace, running.begin(workspace, scenario))
        session.saver.mark(None, "tip")
        return session

    # Watching

    @property
    def scenario(self) -> Scenario:
        return casting.scenario_of(self.conversation)

    @property
    def progress(self) -> Progress:
        return self.policy.progress(self.conversation, self.conversation.tip)

    @property
    def next_speakers(self) -> list[SpeakerId]:
        """Who speaks next: several if a model has yet to pick, and none if nobody can."""
        return self.policy.candidates(self.conversation, self.progress, self.conversation.tip)

    @property
    def playing(self) -> bool:
        """Whether the run will go on by itself after the current line."""
        return self.running and self.policy.allowed > 0

    @property
    def waits_for_user(self) -> bool:
        now = self.progress
        idle = not (self.running or self.error or now.end) and now.left > 0
        return idle and self.next_speakers == [now.scenario.seat]

    @property
    def error(self) -> str:
        """Why the run has paused, if the latest call to a model failed."""
        return progress.error(self.conversation)

    @property
    def obstacle(self) -> str:
        """Why the run cannot go on, if the director has left nobody to speak."""
        if self.running or self.progress.end or self.next_speakers:
            return ""
        return "Nobody can answer. Unmute someone, bring someone in, or call on a speaker."

    def as_played(self) -> Scenario:
        """The scenario with its speakers as they are now, to run again or save."""
        return casting.as_played(self.conversation, self.scenario, self.progress.room)

    # Running

    def fill_in(self) -> None:
        """Give an imported run a scenario, and a model to any speaker who has none."""
        if not self.conversation.scenario:
            self.update(scenario=self.scenario)
        for key, speaker in self.conversation.speakers.items():
            if not speaker.model and key != self.scenario.seat:
                self.recast(key, model=self.workspace.model_for(speaker.persona))

    def play(self, turns: float = math.inf) -> None:
        """Go on in the background, to the end, to the user's turn or for some turns.

        An unfinished line is retaken.
        """
        self.fill_in()
        with self._lock:
            self.policy.allowed = turns
            self.start()
        self._events.publish(Updated())

    def step(self) -> None:
        self.play(1)

    def pause(self) -> None:
        """Let the current line finish, and begin no other."""
        self.policy.halt()
        self._events.publish(Updated())

    # Speaking. Whatever is added while a line is being written comes straight after that line.

    def say(self, who: SpeakerId, text: str, to: Sequence[SpeakerId] = ()) -> None:
        """Speak from the user's seat, for one of the cast or as the narrator. It takes no turn.

        With `to`, it is an aside or a whisper that only those speakers hear.
        """

        def line(now: Progress) -> Message:
            if who in now.away:
                name = self.conversation.speakers[who].persona.name
                raise FormatError(f"{name} is out of the room. Bring them in first.")
            label: Label = "user" if who == now.scenario.seat else "director"
            return lines.heard(self.conversation, now, who, text, label, to)

        self._direct(line)

    def pass_turn(self) -> None:
        """Let the user's turn go by."""
        if not (seat := self.scenario.seat):
            raise FormatError("This scene has no seat for you. Give a speaker user = true.")
        self._direct(lambda now: staging.passing(self.conversation, now, seat))

    def whisper(self, listener: SpeakerId, text: str) -> None:
        self.say(NARRATOR, text, [listener])

    def curveball(self, text: str | None = None) -> None:
        """Tell the room of a turn of events: by default the scenario's next, or a new topic."""
        if text is None:
            self._direct(lambda now: cues.surprise(self.conversation, now))
        else:
            self._direct(
                lambda now: lines.heard(self.conversation, now, NARRATOR, text, "curveball")
            )

    # Directing

    def move(self, who: SpeakerId, how: staging.Move) -> None:
        """Call on a speaker, mute or unmute it, or have it leave or enter."""
        self._direct(lambda now: staging.move(self.conversation, now, who, how))

    def add_speaker(self, role: Role) -> SpeakerId:
        """Bring someone new into the room. They know nothing of what came before, on any branch."""
        with self._lock:
            cast = self.conversation.speakers
            if len(cast) >= MAX_CAST:
                raise LimitError(f"A scene can have {MAX_CAST} speakers at most.")
            key, scenario = casting.free_id(cast), self.scenario
            scenario = scenario.with_roles(scenario.roles | {key: role.altered(offstage=True)})
            speakers = cast | {key: casting.speaker(self.workspace, role, cast.values())}
            for message in self.conversation.messages.values():
                if message.audience is None and message.kind in ("speech", "direction"):
                    message.audience = tuple(cast)  # "Everyone" did not include the newcomer.
                    self._touch(message)
            user = running.user_fields(self.workspace, scenario, speakers) if role.user else {}
            self.update(speakers=speakers, scenario=scenario, **user)
        self.move(key, "enter")
        return key

    def wrap_up(self) -> None:
        """Skip to the closing lines and the summary."""
        now = self.progress
        if not (now.end or now.wrap_up):
            self._direct(lambda now: cues.wrap_up(now, "stopped", "The director wrapped it up."))
        self.play()

    def add_turns(self, count: int) -> None:
        """Lengthen the run. One that had ended, or begun to, is open again."""
        now = self.progress
        if now.short_of_budget:
            raise LimitError("This scene's budget allows no more turns. Raise the budget first.")
        total = (now.turn if now.end else max(now.total, now.turn)) + count
        if total > MAX_TURNS:
            raise LimitError(f"A scene can have {MAX_TURNS:,} turns at most. Start a new one.")
        self.update(scenario=self.scenario.altered(turns=total))
        if now.end or now.wrap_up or now.closed:
            self._direct(lambda _: lines.note("more", f"The scene goes on, to turn {total:,}."))

    def revise(self, scenario: Scenario) -> None:
        """Change the premise, secrets, budgets and the like, from the next turn on."""
        before = self.scenario
        self.update(scenario=scenario)
        now = self.progress
        raised = any(
            (getattr(scenario, budget) or math.inf) > (getattr(before, budget) or math.inf)
            for budget in ("token_budget", "cost_budget")
        )
        if now.end and (raised if now.short_of_budget else scenario.turns > before.turns):
            self._direct(lambda _: lines.note("more", "The scene can go on."))

    # Branching

    def regenerate(self, message_id: str, **changes: object) -> None:
        """Take a turn or the summary again, as a new branch, and go on if the run was going."""
        old = self._generated(message_id)
        next(iter(self.conversation.speakers.values())).altered(**changes)
        self._retake(NextLine(old.parent, old.speaker, changes))

    def go_on(self, message_id: str) -> None:
        """Have a line's own speaker write the rest of it, as a new version."""
        old = self._generated(message_id)
        if old.kind != "speech" or not old.remember:  # It may be thinking.
            raise FormatError("That cannot be continued. Regenerate it instead.")
        self._retake(NextLine(old.parent, old.speaker, start=text_parts(old.text)))

    def edit(self, message_id: str, text: str) -> Message:
        """Rewrite a line, as a new branch. The run goes on if it was going, or it is the user's."""
        playing = self.playing
        new = super().edit(message_id, text)
        if playing or new.label == "user":
            self.play()
        return new

    def _generated(self, message_id: str) -> Message:
        message = self.conversation.get(message_id)
        if message.label not in progress.GENERATED or message.speaker == self.scenario.seat:
            raise FormatError("No model wrote that line. Edit it instead.")
        return message

    def _retake(self, line: NextLine) -> None:
        turns = math.inf if self.playing else 1
        self.stop()
        self.policy.planned = line
        self.update(tip=line.after)
        self.play(turns)

    def _direct(self, write: Callable[[Progress], Message]) -> None:
        """The message is written under the lock, so that its audience is the room it lands in."""
        with self._lock:
            message = write(self.progress)
            if not message.text.strip():
                raise FormatError("That is blank. Type something to send.")
            message.parent = self.conversation.tip
            self.add(message)
        self.save()
