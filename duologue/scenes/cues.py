"""What a scenario puts into a run besides the turns: opening, curveballs, nudges and ending."""

from duologue.domain import captions
from duologue.domain.conversation import Conversation
from duologue.domain.message import NARRATOR, Cue, Ending, Message, SpeakerId
from duologue.domain.scenario import Scenario
from duologue.engine import tool_use
from duologue.scenes import lines, stuck
from duologue.scenes.lines import note
from duologue.scenes.progress import Progress

MAX_NUDGES = 2
_LAST_TURNS = 2  # A rut in these is left alone.

_NEW_TOPICS = (
    "Nobody leaves yet. Change the subject: bring up something that has not been mentioned, "
    "and ask about it.",
    "Something unexpected happens nearby. Say what it is, and what you do about it.",
    "Drop this subject. Admit to something that you have never told anyone.",
    "A stranger interrupts with a problem that cannot wait. Say what it is, and take a side.",
    "Leave that there. Tell the story of the worst mistake that you ever made.",
)


def opening(conversation: Conversation, scenario: Scenario) -> list[Message]:
    messages = [
        lines.said(conversation, earlier.speaker, earlier.text, "history", [key], private=True)
        for key, role in scenario.roles.items()
        for earlier in role.history
    ]
    if scenario.opening.strip():
        who, now = scenario.opening_speaker, Progress.start(scenario)
        remembered = who == NARRATOR or scenario.opener_remembers
        audience = now.audience if remembered else [key for key in now.room if key != who]
        messages.append(lines.said(conversation, who, scenario.opening, "opening", audience))
    return messages


def between_turns(conversation: Conversation, now: Progress) -> list[Message]:
    """The next thing that is due before anyone speaks again, if anything is."""
    if now.end:
        return []
    watched = now.scenario.nudge and now.left > _LAST_TURNS and now.since_nudge >= stuck.RUN
    if watched and (rut := stuck.diagnose([turn.text for turn in now.recent], len(now.ring))):
        return _rescue(conversation, now, rut)
    for place in unused(now):
        if now.scenario.curveballs[place].turn == now.turn and not now.wrap_up:
            return [curveball(conversation, now, place)]
    return [] if now.left else [_end(now)]


def _end(now: Progress) -> Message:
    turns = captions.plural(now.scenario.turns, "turn")
    if now.turn >= now.scenario.turns:
        return note("end", f"The scene ended after its {turns}.", Cue(ending="turns"))
    cue = (now.wrap_up and now.wrap_up.cue) or Cue(ending="turns")
    text = f"The scene ended early, after {now.turn} of its {turns}. {cue.why}"
    return note("end", text.strip(), cue)


def cut_short(now: Progress, ending: Ending, why: str) -> Message:
    """The end of a scene that gets no closing lines."""
    text = f"The scene ended after {captions.plural(now.turn, 'turn')}. {why}"
    return note("end", text, Cue(ending=ending))


def outcome_reached(conversation: Conversation, now: Progress, turn: Message) -> str:
    """Why a generated turn ends the scene, if it or its tool calls meet an outcome that stops."""
    written = [*tool_use.rounds_before(conversation, turn), turn]
    for outcome in now.scenario.outcomes:
        if outcome.stop and any(map(outcome.matched_by, written)):
            return f"It reached the outcome “{outcome.name}”."
    return ""


def out_of_budget(now: Progress, why: str) -> Message:
    """What takes the place of a line or a summary that the budget had no room for."""
    if now.end:
        return note("no-summary", "The budget left no room for the summary. Raise it to have one.")
    return cut_short(now, "budget", why)


def deserted(conversation: Conversation, now: Progress) -> list[Message]:
    """With nobody to speak, the next entrance comes early, or the scene ends.

    Where that is the director's own doing, nothing happens, as they can undo it.
    """
    if now.staged and now.staged.curveball is None:
        return []
    balls = now.scenario.curveballs
    if entrances := [at for at in unused(now) if now.away.intersection(balls[at].enters)]:
        return [curveball(conversation, now, entrances[0])]
    place = now.staged.curveball if now.staged else None
    cause = "" if place is None else f" See curveballs.{place + 1}.leaves in the scenario."
    return [cut_short(now, "stuck", f"Nobody was left in the room to answer.{cause}")]


def closing(conversation: Conversation, now: Progress, listener: SpeakerId) -> list[Message]:
    """Before each turn of the last round, the room is told the previous speaker's goodbye."""
    ring = now.ring
    if now.left > now.closing_turns or listener not in ring:
        return []
    leaver = ring[ring.index(listener) - 1]
    role = now.scenario.roles[leaver]
    if leaver in (listener, *now.closed) or role.user or not role.closing.strip():
        return []
    others = [key for key in now.room if key != leaver]
    return [lines.said(conversation, leaver, role.closing, "closing", others)]


def unused(now: Progress) -> list[int]:
    """The places of the curveballs that are still to come, soonest first."""
    balls = now.scenario.curveballs
    places = (at for at, ball in enumerate(balls) if at not in now.thrown and ball.turn >= now.turn)
    return sorted(places, key=lambda at: balls[at].turn)


def curveball(conversation: Conversation, now: Progress, place: int) -> Message:
    ball = now.scenario.curveballs[place]
    cue = Cue(curveball=place, enters=ball.enters, leaves=ball.leaves)
    return lines.heard(conversation, now, ball.speaker, ball.text, "curveball", ball.audience, cue)


def surprise(conversation: Conversation, now: Progress) -> Message:
    """The next unused curveball or, when there is none, a change of topic."""
    if places := unused(now):
        return curveball(conversation, now, places[0])
    thrown = sum(message.label == "curveball" for message in conversation.branch())
    topic = _NEW_TOPICS[(thrown - len(now.thrown)) % len(_NEW_TOPICS)]
    return lines.heard(conversation, now, NARRATOR, topic, "curveball")


def wrap_up(now: Progress, ending: Ending, why: str) -> Message:
    then = "Going to the closing lines." if now.closing_turns else "Ending the scene."
    return note("wrap-up", f"{why} {then}", Cue(ending=ending, why=why))


def _rescue(conversation: Conversation, now: Progress, rut: stuck.Rut) -> list[Message]:
    if now.wrap_up:
        return []
    # In a short scene, a second nudge would only fill the last turns with more goodbyes.
    parted = rut == "farewells" and now.nudges and now.left <= stuck.RUN + _LAST_TURNS
    if parted or now.nudges >= MAX_NUDGES:
        tried = "two nudges" if now.nudges > 1 else "a nudge"
        return [wrap_up(now, "stuck", f"The talk was still stuck in {rut} after {tried}.")]
    remedy = "the next curveball" if unused(now) else "a change of topic"
    told = note("nudge", f"The talk was stuck in {rut}, so it was nudged with {remedy}.")
    return [told, surprise(conversation, now)]
