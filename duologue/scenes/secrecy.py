"""Whether a line that was cut at the reply limit is speech, or thinking with its tag yet to come.

Some models start by thinking with no opening tag. Until the closing one, nothing in the text
tells the two apart, so the model's habit has to be known.
"""

from contextlib import suppress

from duologue.domain.message import NARRATOR, Message
from duologue.domain.parts import Thinking
from duologue.engine import model_call
from duologue.engine.live import LiveMessage
from duologue.engine.turn import Turn
from duologue.errors import ProviderError

_PROBE = "Reply with one word: ready"
_PROBE_LIMIT = 1024


async def require_speech(turn: Turn) -> None:
    """Raise unless the turn's line, which showed no thinking, is known to be speech."""
    known, model = turn.caller.workspace.thinkers, turn.speaker.model
    whole = next((m for m in turn.precedents() if m.status == "complete"), None)
    if whole and whole.receipt:
        known[model] = whole.receipt.thinks_untagged
    elif model not in known:
        known[model] = await _probe(turn)
    if known[model]:
        thought = turn.message.text
        turn.live.retract()
        turn.live.write(Thinking(thought))
        turn.receipt.thinks_untagged = True
        raise model_call.empty_reply(thinking=True)


async def _probe(turn: Turn) -> bool:
    """Whether the model thinks untagged, by asking it something that it can finish."""
    probe = Message(parent=turn.message.parent, speaker=NARRATOR, kind="aside", name="Probe")
    turn.keep(probe)
    try:
        with suppress(ProviderError):
            await model_call.answer(
                turn.caller,
                LiveMessage(probe),
                turn.speaker.model,
                [{"role": "user", "content": _PROBE}],
                window=turn.receipt.recipe.window if turn.receipt.recipe else None,
                temperature=0,
                max_tokens=_PROBE_LIMIT,
            )
        if probe.receipt and (probe.status == "complete" or probe.reasoning):
            return probe.receipt.thinks_untagged
    finally:
        probe.parts, probe.raw = (), ""
        turn.keep(probe)
    raise ProviderError(
        "refused",
        "The line was cut at the reply limit, and may be the model's thinking, so nobody heard it. "
        "Raise the limit and try again.",
    )
