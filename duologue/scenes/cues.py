"""What a scenario puts into a run besides the turns: opening, curveballs, nudges and ending."""

from collections.abc import Sequence

from duologue.domain import captions, macros
from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, Side
from duologue.domain.scenario import SIDES, Scenario, Who, other
from duologue.errors import FormatError
from duologue.scenes import progress, stuck
from duologue.scenes.progress import Progress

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
    conversation: Conversation, who: Who, text: str, label: str, audience: Side | None = None
) -> Message:
    """Words written by a person, for a speaker or the narrator."""
    if who not in (*SIDES, "narrator") or audience not in (*SIDES, None):
        a, b = (conversation.speakers[side].persona.name for side in SIDES)
        raise FormatError(f'There is no such side. Use "a" for {a} or "b" for {b}.')
    side: Side = (audience or "a") if who == "narrator" else who
    char, user = (conversation.speakers[key].persona for key in (side, other(side)))
    return Message(
        speaker=who,
        kind="direction" if who == "narrator" else "speech",
        name="" if who == "narrator" else char.name,
        text=macros.expand(text, char=char.called, user=user.called, seed=conversation.id),
        label=label,
        audience=audience,
    )


def note(label: str, text: str) -> Message:
    return Message(speaker="narrator", kind="note", label=label, text=text)


def opening(conversation: Conversation, scenario: Scenario) -> list[Message]:
    lines = [
        line(conversation, earlier.speaker, earlier.text, progress.HISTORY, side)
        for side in SIDES
        for earlier in scenario.role(side).history
    ]
    if scenario.opening.strip():
        who = scenario.opener
        audience = None if who == "narrator" or scenario.opener_remembers else other(who)
        lines.append(line(conversation, who, scenario.opening, progress.OPENING, audience))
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
    if not now.left:
        early = now.turn < scenario.turns
        how = f"early, after {now.turn} of its" if early else "after its"
        turns = f"{scenario.turns:,} turn{'s' * (scenario.turns > 1)}"
        why = f" {now.wrap_up.extra.get('why', '')}" if early and now.wrap_up else ""
        return [note(progress.END, f"The scene ended {how} {turns}.{why}".strip())]
    if spent := over_budget(conversation, scenario):
        return [note(progress.END, f"The scene ended after {now.turn} turns. {spent}")]
    return []


def closing(conversation: Conversation, scenario: Scenario, now: Progress) -> list[Message]:
    """Before each of the last two turns, its speaker alone is told the other's goodbye."""
    leaver = other(now.next)
    text = scenario.role(leaver).closing
    if now.left > 2 or leaver in now.closed or not text.strip():
        return []
    return [line(conversation, leaver, text, progress.CLOSING, audience=now.next)]


def unused(scenario: Scenario, now: Progress) -> list[int]:
    """The places of the curveballs that are still to come, soonest first."""
    balls = scenario.curveballs
    places = (at for at, ball in enumerate(balls) if at not in now.thrown and ball.turn >= now.turn)
    return sorted(places, key=lambda at: balls[at].turn)


def curveball(conversation: Conversation, scenario: Scenario, place: int) -> Message:
    ball = scenario.curveballs[place]
    message = line(conversation, ball.speaker, ball.text, progress.CURVEBALL)
    message.extra = {progress.CURVEBALL: place}
    return message


def surprise(conversation: Conversation, scenario: Scenario, now: Progress) -> Message:
    """The next unused curveball or, when there is none, a change of topic."""
    if places := unused(scenario, now):
        return curveball(conversation, scenario, places[0])
    thrown = sum(message.label == progress.CURVEBALL for message in conversation.branch())
    topic = _NEW_TOPICS[(thrown - len(now.thrown)) % len(_NEW_TOPICS)]
    return line(conversation, "narrator", topic, progress.CURVEBALL)


def wrap_up(scenario: Scenario, why: str) -> Message:
    then = "Going to the closing lines." if progress.has_closing(scenario) else "Ending the scene."
    message = note(progress.WRAP_UP, f"{why} {then}")
    message.extra = {"why": why}
    return message


def over_budget(conversation: Conversation, scenario: Scenario) -> str:
    """Why there can be no more calls, or nothing."""
    tokens, dollars = scenario.token_budget, scenario.cost_budget
    if not (tokens or dollars):
        return ""
    receipts = [m.receipt for m in list(conversation.messages.values()) if m.receipt]
    calls = [(r.usage.input_tokens + r.usage.output_tokens, r) for r in receipts if r.usage]
    sizes = [size for size, _ in calls]
    used = sum(sizes)
    if tokens and used + _likely_next(sizes) > tokens:
        return f"It reached its token budget, with {used:,} of {tokens:,} used."
    cast = {speaker.model for speaker in conversation.speakers.values()}
    unpriced = [r.model for _, r in calls if r.cost is None and r.seconds and r.model in cast]
    if dollars and unpriced:
        return f"Its cost budget cannot be kept, as the price of {unpriced[0]} is unknown."
    costs = [receipt.cost or 0 for _, receipt in calls]
    if dollars and sum(costs) + _likely_next(costs) > dollars:
        return f"It reached its cost budget, with {captions.cost(sum(costs))} of ${dollars:g} used."
    return ""


def _likely_next(calls: Sequence[float]) -> float:
    """The larger call of the last round, grown as it grew from the round before."""
    last = max(calls[-2:], default=0)
    return last + max(last - max(calls[-4:-2], default=last), 0)


def _rescue(
    conversation: Conversation, scenario: Scenario, now: Progress, rut: stuck.Rut
) -> list[Message]:
    if now.nudges >= MAX_NUDGES:
        return [wrap_up(scenario, f"The talk was still stuck in {rut} after two nudges.")]
    remedy = "the next curveball" if unused(scenario, now) else "a change of topic"
    told = note(progress.NUDGE, f"The talk was stuck in {rut}, so it was nudged with {remedy}.")
    return [told, surprise(conversation, scenario, now)]
