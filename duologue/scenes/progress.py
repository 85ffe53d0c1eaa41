"""How far a scene has got, read from its visible branch.

Nothing else holds a run's place, so a new branch, a reload and a restart all go on correctly.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from duologue.domain.conversation import Conversation
from duologue.domain.cue import Ending
from duologue.domain.message import Label, Message, SpeakerId
from duologue.domain.scenario import Scenario

#: The labels of what a model writes.
GENERATED: tuple[Label, ...] = ("", "blank", "summary")

#: After this many turns with no nudge, the talk has recovered, and earlier nudges are forgiven.
_RECOVERY = 8


@dataclass
class Progress:
    total: int
    next: SpeakerId
    turns: list[Message] = field(default_factory=list)
    thrown: set[int] = field(default_factory=set)  # Places in the scenario's curveballs.
    nudges: int = 0  # In a row, with no recovery between them.
    since_nudge: int = 0  # Turns.
    closed: set[str] = field(default_factory=set)  # The speakers who have said their closing line.
    wrap_up: Message | None = None
    end: Message | None = None
    summarised: bool = False  # Or there was no budget for it.
    short_of_budget: bool = False

    @property
    def turn(self) -> int:
        return len(self.turns)

    @property
    def left(self) -> int:
        return max(self.total - self.turn, 0)

    @property
    def ending(self) -> Ending | None:
        return self.end.cue.ending if self.end and self.end.cue else None


def stands(message: Message) -> bool:
    """Whether a message is done with. One that is not is taken again."""
    return message.whole or message.label == "blank"


def is_turn(message: Message) -> bool:
    """Whether a line counts towards the run's turns."""
    return message.kind == "speech" and message.label in ("", "blank") and stands(message)


def error(conversation: Conversation) -> str:
    """Why the run has paused, if the latest call to a model failed."""
    for message in conversation.lineage(conversation.tip):
        if message.receipt:
            return "" if message.label == "blank" else message.receipt.error
        if is_turn(message) or message.label in ("end", "no-summary"):
            break
    return ""


def read(branch: Iterable[Message], scenario: Scenario) -> Progress:
    now, cast = Progress(scenario.turns, scenario.after(scenario.opening_speaker)), scenario.roles
    for message in branch:
        if turn := is_turn(message):
            now.turns.append(message)
            now.since_nudge += 1
            if now.since_nudge >= _RECOVERY:
                now.nudges = 0
        if message.kind == "note":
            _take_note(now, message, scenario)
        elif message.label == "closing":
            now.closed.add(message.speaker)
        if message.cue and message.cue.curveball is not None:
            now.thrown.add(message.cue.curveball)
        answered = turn or message.label in ("curveball", "director", "closing")
        if answered and message.speaker in cast:
            now.next = scenario.after(message.speaker)
    return now


def _take_note(now: Progress, note: Message, scenario: Scenario) -> None:
    if note.label == "nudge":
        now.nudges, now.since_nudge = now.nudges + 1, 0
    elif note.label == "wrap-up":
        now.wrap_up = note
        now.total = min(now.total, now.turn + closing_turns(scenario))
    elif note.label == "end":
        now.end = note
        now.short_of_budget = now.ending == "budget"
    elif note.label == "no-summary":
        now.summarised = now.short_of_budget = True
    elif note.label == "summary":
        now.summarised |= note.whole
    elif note.label == "more":
        now.total, now.closed, now.nudges, now.since_nudge = scenario.turns, set(), 0, 0
        now.wrap_up, now.end, now.summarised, now.short_of_budget = None, None, False, False


def closing_turns(scenario: Scenario) -> int:
    """How many turns it takes for every closing line to be answered."""
    roles = scenario.roles.values()
    return len(roles) if any(role.closing.strip() for role in roles) else 0
