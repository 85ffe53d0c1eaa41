"""Making sure that the line of a speaker with something to hide holds none of its thinking.

Some models start by thinking with no opening tag. If one is cut short before the closing tag,
nothing in the text tells the two apart, so the model's habit has to be known.
"""

from contextlib import suppress

from duologue.domain.message import NARRATOR, Message
from duologue.domain.parts import Text, Thinking
from duologue.engine import model_call, thinking
from duologue.engine.live import LiveMessage
from duologue.engine.turn import Turn
from duologue.errors import ProviderError

_PROBE = "Reply with one word: ready"
_PROBE_LIMIT = 1024


async def require_speech(turn: Turn, *, marked: bool) -> None:
    """Leave only what is surely speech. `marked` is whether its thinking was told apart."""
    message = turn.message
    said, thought = thinking.split_warily(message.text)
    cut = message.status == "length" or turn.speaker.persona.sampling.stop
    if cut and not (marked or thought) and await _thinks_untagged(turn):
        said, thought = "", said
        turn.receipt.thinks_untagged = True
    if not thought:
        return
    message.raw = message.raw or message.text
    rest = [part for part in message.parts if not isinstance(part, Text)]
    turn.live.retract()
    for part in [*rest, Thinking(thought), Text(said.strip().removeprefix(turn.live.carried))]:
        turn.live.write(part)
    turn.live.flush()
    if not (message.text.strip() or message.calls):
        raise model_call.empty_reply(thinking=message.status == "length")


async def _thinks_untagged(turn: Turn) -> bool:
    thinkers, model = turn.caller.workspace.thinkers, turn.speaker.model
    if any(earlier.receipt and earlier.receipt.thinks_untagged for earlier in turn.precedents()):
        return True
    if model not in thinkers.probed:
        thinkers.probed[model] = await _probe(turn)
    return thinkers.probed[model]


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
