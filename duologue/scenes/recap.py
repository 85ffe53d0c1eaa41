"""A duet's closing summary, written from what an audience would have heard."""

from collections.abc import Callable, Iterable

from duologue.domain.conversation import Conversation, Speaker
from duologue.domain.message import Message, Receipt
from duologue.engine import model_call
from duologue.errors import DuologueError
from duologue.library.workspace import Workspace
from duologue.request import fit, tokens
from duologue.scenes import progress

_TASK = (
    "You are given the script of a scene. Summarise it in one short paragraph: what each speaker "
    "wanted, what happened, and how it ended. Write nothing but the summary."
)
_GAP = "[Part of the scene is left out here.]"
_LIMIT = 300  # Tokens. Without one, a small model may go on until its window is full.
_SHARE = 0.7  # Of the window, since the model's tokens may be smaller than the estimate's.
_FRAME = 120  # Tokens, for the task and the words around the script.


def public(message: Message) -> bool:
    """Whether an audience would have heard it: not a whisper, a memory or an unfinished line."""
    aloud = message.audience is None or message.label in (progress.OPENING, progress.CLOSING)
    said = message.kind in ("speech", "direction") and bool(message.text.strip())
    return aloud and said and message.remember


async def write(
    workspace: Workspace,
    conversation: Conversation,
    speaker: Speaker,
    summary: Message,
    changed: Callable[[Message], None],
) -> None:
    """Fill in the summary on a speaker's model. A failure is left on its receipt."""
    thinks = any(message.thought_on(speaker.model) for message in conversation.branch())
    try:
        window = fit.window_of(speaker, await workspace.models.describe(speaker.model))
        limit = min(_LIMIT, window // 4)
        script, shortened = _script(conversation, int(window * _SHARE) - limit)
        await model_call.write(
            workspace,
            summary,
            speaker.model,
            [{"role": "system", "content": _TASK}, {"role": "user", "content": script}],
            window=window,
            temperature=speaker.temperature,
            max_tokens=None if thinks else limit,
            changed=lambda: changed(summary),
        )
    except DuologueError as error:
        summary.receipt = summary.receipt or Receipt(model=speaker.model)
        model_call.fail(summary, error)
    else:
        if shortened and summary.receipt:
            summary.receipt.notices.append("The middle of the scene did not fit in the window.")
    finally:
        if summary.receipt and summary.receipt.protocol:
            summary.receipt.brief = _TASK, script


def _script(conversation: Conversation, room: int) -> tuple[str, bool]:
    """The script for a request of `room` tokens, and whether its middle had to be left out."""
    lines = [f"{m.name or 'Narrator'}: {m.text}" for m in conversation.branch() if public(m)]
    room = max(room - _FRAME, 16)
    kept = _first(lines, room)
    shortened = kept != lines
    if shortened:
        start = _first(lines, room // 3)
        kept = [*start, _GAP, *_first(reversed(lines[len(start) :]), room - room // 3)[::-1]]
    return "\n\n".join([*kept, "[Now write the summary.]"]), shortened


def _first(lines: Iterable[str], room: int) -> list[str]:
    """As many lines as fit or, if none does, the start of the first."""
    kept: list[str] = []
    for line in lines:
        size = tokens.count_message(line)
        if size > room:
            return kept or [line[: len(line) * room // size]]
        kept.append(line)
        room -= size
    return kept
