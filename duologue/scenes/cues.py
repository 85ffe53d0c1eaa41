"""What a scenario puts into a run besides the turns: opening, curveballs, nudges and ending."""

from duologue.domain import captions
from duologue.domain.conversation import Conversation
from duologue.domain.cue import Cue, Ending
from duologue.domain.message import NARRATOR, Label, Message, SpeakerId
from duologue.domain.parts import text_parts
from duologue.domain.scenario import Scenario
from duologue.errors import FormatError
from duologue.scenes import progress, stuck
from duologue.scenes.progress import Progress

RAISE_THE_BUDGET = "Raise the budget first, under “Premise, secrets and ending”."
MAX_NUDGES = 2

_NEW_TOPICS = (
    "Nobody leaves yet. Change the subject: bring up something that has not been mentioned, "
    "and ask about it.",
    "Something unexpected happens nearby. Say what it is, and what you do about it.",
    "Drop this subject. Admit to something that you have never told anyone.",
    "A stranger interrupts with a problem that cannot wait. Say what it is, and take a side.",
    "Leave that there. Tell the story of the worst mistake that you ever made.",
)


def line(
    conversation: Conversation, who: SpeakerId, text: str, label: Label, *listeners: SpeakerId
) -> Message:
    """Words written by a person, for a speaker or the narrator. `listeners` alone are sent them."""
    cast = conversation.speakers
    if who not in (*cast, NARRATOR) or not set(listeners) <= cast.keys():
        known = " or ".join(f'"{key}" for {speaker.persona.name}' for key, speaker in cast.items())
        raise FormatError(f"There is no such side. Use {known}.")
    return Message(
        speaker=who,
        kind="direction" if who == NARRATOR else "speech",
        name="" if who == NARRATOR else cast[who].persona.name,
        parts=text_parts(conversation.expand(text, who if who in cast else [*listeners, *cast][0])),
        label=label,
        audience=listeners or None,
        # A scripted first or last line is said aloud, even where only its listener is sent it.
        private=bool(listeners) and label not in ("opening", "closing"),
    )


def note(label: Label, text: str, cue: Cue | None = None) -> Message:
    return Message(speaker=NARRATOR, kind="note", label=label, parts=text_parts(text), cue=cue)


def opening(conversation: Conversation, scenario: Scenario) -> list[Message]:
    lines = [
        line(conversation, earlier.speaker, earlier.text, "history", key)
        for key, role in scenario.roles.items()
        for earlier in role.history
    ]
    if scenario.opening.strip():
        who = scenario.opening_speaker
        everyone = who == NARRATOR or scenario.opener_remembers
        listeners = () if everyone else (key for key in scenario.roles if key != who)
        lines.append(line(conversation, who, scenario.opening, "opening", *listeners))
    return lines


def between_turns(conversation: Conversation, scenario: Scenario, now: Progress) -> list[Message]:
    """The next thing that is due before anyone speaks again, if anything is."""
    if now.end:
        return []
    watched = scenario.nudge and now.left > 2 and now.since_nudge >= stuck.RUN
    if watched and (rut := stuck.diagnose([turn.text for turn in now.turns])):
        return _rescue(conversation, scenario, now, rut)
    for place in unused(scenario, now):
        if scenario.curveballs[place].turn == now.turn and not now.wrap_up:
            return [curveball(conversation, scenario, place)]
    return [] if now.left else [_end(scenario, now)]


def _end(scenario: Scenario, now: Progress) -> Message:
    turns = captions.plural(scenario.turns, "turn")
    if now.turn >= scenario.turns:
        return note("end", f"The scene ended after its {turns}.", Cue(ending="turns"))
    cue = (now.wrap_up and now.wrap_up.cue) or Cue(ending="turns")
    text = f"The scene ended early, after {now.turn} of its {turns}. {cue.why}"
    return note("end", text.strip(), cue)


def out_of_budget(now: Progress, why: str) -> Message:
    """What takes the place of a line or a summary that the budget had no room for."""
    if now.end:
        return note("no-summary", f"The budget left no room for the summary. {RAISE_THE_BUDGET}")
    text = f"The scene ended after {captions.plural(now.turn, 'turn')}. {why}"
    return note("end", text, Cue(ending="budget"))


def closing(conversation: Conversation, scenario: Scenario, now: Progress) -> list[Message]:
    """Before each turn of the last round, its speaker alone is told the last one's goodbye."""
    leaver = next(key for key in scenario.roles if scenario.after(key) == now.next)
    text = scenario.roles[leaver].closing
    if now.left > len(scenario.roles) or leaver in now.closed or not text.strip():
        return []
    return [line(conversation, leaver, text, "closing", now.next)]


def unused(scenario: Scenario, now: Progress) -> list[int]:
    """The places of the curveballs that are still to come, soonest first."""
    balls = scenario.curveballs
    places = (at for at, ball in enumerate(balls) if at not in now.thrown and ball.turn >= now.turn)
    return sorted(places, key=lambda at: balls[at].turn)


def curveball(conversation: Conversation, scenario: Scenario, place: int) -> Message:
    ball = scenario.curveballs[place]
    message = line(conversation, ball.speaker, ball.text, "curveball")
    message.cue = Cue(curveball=place)
    return message


def surprise(conversation: Conversation, scenario: Scenario, now: Progress) -> Message:
    """The next unused curveball or, when there is none, a change of topic."""
    if places := unused(scenario, now):
        return curveball(conversation, scenario, places[0])
    thrown = sum(message.label == "curveball" for message in conversation.branch())
    topic = _NEW_TOPICS[(thrown - len(now.thrown)) % len(_NEW_TOPICS)]
    return line(conversation, NARRATOR, topic, "curveball")


def wrap_up(scenario: Scenario, ending: Ending, why: str) -> Message:
    then = (
        "Going to the closing lines." if progress.closing_turns(scenario) else "Ending the scene."
    )
    return note("wrap-up", f"{why} {then}", Cue(ending=ending, why=why))


def _rescue(
    conversation: Conversation, scenario: Scenario, now: Progress, rut: stuck.Rut
) -> list[Message]:
    if now.nudges >= MAX_NUDGES:
        return [wrap_up(scenario, "stuck", f"The talk was still stuck in {rut} after two nudges.")]
    remedy = "the next curveball" if unused(scenario, now) else "a change of topic"
    told = note("nudge", f"The talk was stuck in {rut}, so it was nudged with {remedy}.")
    return [told, surprise(conversation, scenario, now)]
