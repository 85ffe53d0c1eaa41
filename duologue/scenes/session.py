"""A running scene, and everything that its director can do."""

import math
from typing import Self

from duologue.domain.conversation import Conversation
from duologue.domain.message import NARRATOR, Message, SpeakerId
from duologue.domain.scenario import MAX_TURNS, Scenario
from duologue.engine.events import Updated
from duologue.engine.policy import Say
from duologue.engine.session import Session
from duologue.errors import FormatError, LimitError
from duologue.library.workspace import Workspace
from duologue.scenes import casting, cues, progress
from duologue.scenes.policy import ScenePolicy
from duologue.scenes.progress import Progress


class SceneSession(Session):
    KIND, POLICY = "duet", ScenePolicy
    policy: ScenePolicy

    @classmethod
    def new(cls, workspace: Workspace, scenario: Scenario) -> Self:
        """Cast a scenario and say its opening line. Nothing is generated before `play`."""
        speakers = casting.speakers(workspace, scenario)
        conversation = Conversation(
            kind="duet", title=scenario.title, speakers=speakers, scenario=scenario
        )
        session = cls(workspace, conversation)
        session._say(Say(cues.opening(conversation, scenario)))
        return session

    # Watching

    @property
    def scenario(self) -> Scenario:
        return casting.scenario_of(self.conversation)

    @property
    def progress(self) -> Progress:
        return progress.read(self.conversation.branch(), self.scenario)

    @property
    def playing(self) -> bool:
        """Whether the run will go on by itself after the current line."""
        return self.running and self.policy.allowed > 0

    @property
    def error(self) -> str:
        return progress.error(self.conversation)

    def as_played(self) -> Scenario:
        """The scenario with its speakers as they are now, to run again or save."""
        return casting.as_played(self.conversation, self.scenario)

    # Running

    def fill_models(self) -> None:
        """Give a model to any speaker who has none, as in an imported run."""
        for key, speaker in self.conversation.speakers.items():
            if not speaker.model:
                self.recast(key, model=self.workspace.model_for(speaker.persona))

    def play(self, turns: float = math.inf) -> None:
        """Go on in the background, to the end or for some turns. An unfinished line is retaken."""
        self.fill_models()
        with self._lock:
            self.policy.allowed = turns
            if not self.running:
                self.policy.budget = None  # Another process may have spent some since.
            self.start()
        self._events.publish(Updated())

    def step(self) -> None:
        self.play(1)

    def pause(self) -> None:
        """Let the current line finish, and begin no other."""
        self.policy.halt()
        self._events.publish(Updated())

    # Directing. Whatever is added while a line is being written comes straight after that line.

    def say(self, who: SpeakerId, text: str) -> None:
        """Speak as one of the cast, whom the next answers, or as the narrator. It takes no turn."""
        self._direct(cues.line(self.conversation, who, text, "director"))

    def whisper(self, listener: SpeakerId, text: str) -> None:
        self._direct(cues.line(self.conversation, NARRATOR, text, "director", listener))

    def curveball(self, text: str | None = None) -> None:
        """Tell everyone of a turn of events: by default the scenario's next, or a new topic."""
        if text is None:
            self._direct(cues.surprise(self.conversation, self.scenario, self.progress))
        else:
            self._direct(cues.line(self.conversation, NARRATOR, text, "curveball"))

    def wrap_up(self) -> None:
        """Skip to the closing lines and the summary."""
        now = self.progress
        if not (now.end or now.wrap_up):
            self._direct(cues.wrap_up(self.scenario, "stopped", "The director wrapped it up."))
        self.play()

    def add_turns(self, count: int) -> None:
        """Lengthen the run. One that had ended, or begun to, is open again."""
        now = self.progress
        if now.short_of_budget:
            raise LimitError(f"This duet's budget allows no more turns. {cues.RAISE_THE_BUDGET}")
        total = (now.turn if now.end else now.total) + count
        if total > MAX_TURNS:
            raise LimitError(f"A duet can have {MAX_TURNS:,} turns at most. Start a new one.")
        self.update(scenario=self.scenario.altered(turns=total))
        if now.end or now.wrap_up or now.closed:
            self._direct(cues.note("more", f"The scene goes on, to turn {total:,}."))

    def revise(self, scenario: Scenario) -> None:
        """Change the premise, secrets, budgets and the like, from the next turn on."""
        before = self.scenario
        self.update(scenario=scenario)
        now = self.progress
        raised = any(
            (getattr(scenario, budget) or math.inf) > (getattr(before, budget) or math.inf)
            for budget in ("token_budget", "cost_budget")
        )
        if now.end and (raised if now.short_of_budget else now.left):
            self._direct(cues.note("more", "The scene can go on."))

    def regenerate(self, message_id: str, **changes: object) -> None:
        """Take a turn or the summary again, as a new branch, and go on if the run was going."""
        old = self.conversation.get(message_id)
        if old.label not in progress.GENERATED:
            raise FormatError("No model wrote that line. Edit it instead.")
        next(iter(self.conversation.speakers.values())).altered(**changes)
        turns = math.inf if self.playing else 1
        self.stop()
        self.policy.changes = changes
        self.update(tip=old.parent)
        self.play(turns)

    def edit(self, message_id: str, text: str) -> Message:
        """Rewrite a line, as a new branch, and go on from it if the run was going."""
        playing = self.playing
        new = super().edit(message_id, text)
        if playing:
            self.play()
        return new

    def _direct(self, message: Message) -> None:
        if not message.text.strip():
            raise FormatError("That is blank. Type something to send.")
        with self._lock:
            message.parent = self.conversation.tip
            self.add(message)
        self.save()
