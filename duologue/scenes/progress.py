"""How far a duet has got, read from its visible branch.

Nothing else holds a run's place, so a new branch, a reload and a restart all go on correctly.
"""

from dataclasses import dataclass, field

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, Side
from duologue.domain.scenario import Scenario, other

# The labels of a duet's messages. A turn has none.
OPENING = "opening"
CLOSING = "closing"
HISTORY = "history"  # What one side remembers from before.
CURVEBALL = "curveball"
DIRECTOR = "director"  # Typed during the run: a line, narration or a whisper.
BLANK = "blank"  # A turn in which the model said nothing.
# These are notes, which no model is sent.
NUDGE = "nudge"
WRAP_UP = "wrap-up"
MORE = "more"  # The run was given more turns or a larger budget.
END = "end"
SUMMARY = "summary"

#: The labels of what a model writes.
GENERATED = ("", BLANK, SUMMARY)

#: After this many turns with no nudge, the talk has recovered, and earlier nudges are forgiven.
_RECOVERY = 8


@dataclass
class Progress:
    total: int
    next: Side
    turns: list[Message] = field(default_factory=list)
    thrown: set[int] = field(default_factory=set)  # Places in the scenario's curveballs.
    nudges: int = 0  # In a row, with no recovery between them.
    since_nudge: int = 0  # Turns.
    closed: set[str] = field(default_factory=set)  # The sides that have said their closing line.
    wrap_up: Message | None = None
    end: Message | None = None
    summarised: bool = False

    @property
    def turn(self) -> int:
        return len(self.turns)

    @property
    def left(self) -> int:
        return max(self.total - self.turn, 0)


def whole(message: Message) -> bool:
    return message.status in ("complete", "length")


def is_turn(message: Message) -> bool:
    """Whether a line counts towards the run's turns. An unfinished one is taken again."""
    spoken = message.kind == "speech" and not message.label and whole(message)
    return spoken or message.label == BLANK


def read(conversation: Conversation, scenario: Scenario) -> Progress:
    now = Progress(scenario.turns, "b" if scenario.opener == "a" else "a")
    for message in conversation.branch():
        if is_turn(message):
            now.turns.append(message)
            now.since_nudge += 1
            now.nudges *= now.since_nudge < _RECOVERY
        if message.kind == "note":
            _take_note(now, message, scenario)
        elif message.label == CLOSING:
            now.closed.add(message.speaker)
        if isinstance(place := message.extra.get(CURVEBALL), int):
            now.thrown.add(place)
        answered = is_turn(message) or message.label in (CURVEBALL, DIRECTOR, CLOSING)
        if answered and (message.speaker == "a" or message.speaker == "b"):
            now.next = other(message.speaker)
    return now


def _take_note(now: Progress, note: Message, scenario: Scenario) -> None:
    if note.label == NUDGE:
        now.nudges, now.since_nudge = now.nudges + 1, 0
    elif note.label == WRAP_UP:
        now.wrap_up = note
        now.total = min(now.total, now.turn + 2 * has_closing(scenario))
    elif note.label == END:
        now.end = note
    elif note.label == SUMMARY:
        now.summarised |= whole(note)
    elif note.label == MORE:
        now.total, now.closed, now.nudges, now.since_nudge = scenario.turns, set(), 0, 0
        now.wrap_up, now.end, now.summarised = None, None, False


def has_closing(scenario: Scenario) -> bool:
    return bool(scenario.a.closing.strip() or scenario.b.closing.strip())
