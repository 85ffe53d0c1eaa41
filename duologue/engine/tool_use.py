"""Answering a model's tool calls: running them, refusing them, or leaving them for approval."""

import asyncio
import secrets
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import islice, takewhile

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message
from duologue.domain.parts import Part, ToolCall, ToolResult
from duologue.engine.live import Sink
from duologue.errors import ToolError
from duologue.request import tokens
from duologue.tools.toolbox import Toolbox

#: After this many messages of calls in a row, the model has to answer without its tools.
MAX_ROUNDS = 8
#: A result is cut to a quarter of the window, and to this many tokens.
MAX_RESULT_TOKENS = 8000

REFUSED = "The user refused this call, so it was not run."


def rounds_before(conversation: Conversation, message: Message) -> list[Message]:
    """The messages of calls that led straight to this one, newest first."""
    return list(takewhile(lambda m: m.label == "tool", conversation.lineage(message.parent)))


def run_before(conversation: Conversation, message: Message) -> set[str]:
    """If this message is a second attempt, the tools that its turn has already run.

    Regenerate and Retry must not book the table twice, so these wait for approval.
    """
    if len(conversation.children(message.parent)) < 2:
        return set()
    first = (rounds_before(conversation, message) or [message])[-1]
    attempts = [m for m in conversation.children(first.parent) if m.label == "tool"]
    for attempt in attempts:
        attempts += (m for m in conversation.children(attempt.id) if m.label == "tool")
    return {call.tool for attempt in attempts for call in attempt.calls}


class CallFilter:
    """Gives each call an id of its own: some servers number every reply's calls from 0."""

    def __init__(self, sink: Sink, earlier: Iterable[Message]) -> None:
        self._sink = sink
        self._used = {"", *(call.id for message in islice(earlier, 200) for call in message.calls)}
        self.retract, self.flush = sink.retract, sink.flush

    def write(self, part: Part) -> None:
        if isinstance(part, ToolCall):
            if part.id in self._used:
                part = replace(part, id=secrets.token_hex(5)[:9])  # Mistral takes only nine.
            self._used.add(part.id)
        self._sink.write(part)


async def answer_calls(
    message: Message,
    box: Toolbox,
    record: Callable[[ToolResult], None],
    *,
    guarded: Collection[str],
    can_ask: bool,
) -> None:
    """Give each call its result, unless someone can be asked and has to be."""
    for call in message.unanswered:
        try:
            if message.status != "complete":
                raise ToolError("The reply was cut off, so this call was not run.")
            box.arguments_of(call)
        except ToolError as error:
            record(ToolResult(call.id, str(error), failed=True))
            continue
        offer = box.offers[call.tool]
        if offer.mock or (offer.allowed and call.tool not in guarded):
            await run(message, call, box, record)
        elif not can_ask:
            cause = "This call needs approval, and nobody is there to give it, so it was not run."
            record(ToolResult(call.id, cause, failed=True))
            if message.receipt:
                advice = "To let it run unasked, add it to its server's allow list in config.toml."
                message.receipt.notices.append(f"The call to {call.tool} was refused. {advice}")


async def run(
    message: Message, call: ToolCall, box: Toolbox, record: Callable[[ToolResult], None]
) -> None:
    try:
        arguments = box.arguments_of(call)
        text, failed = await box.offers[call.tool].run(arguments)
    except ToolError as error:
        text, failed = str(error), True
    except asyncio.CancelledError:
        record(ToolResult(call.id, "The call was stopped, and may have taken effect.", failed=True))
        raise
    recipe = message.receipt.recipe if message.receipt else None
    share = recipe.window // 4 // len(message.calls) if recipe else MAX_RESULT_TOKENS
    record(ToolResult(call.id, _cut(text, min(share, MAX_RESULT_TOKENS)), failed))


def _cut(text: str, limit: int) -> str:
    start = text[: limit * 8].encode(errors="replace").decode()
    size = tokens.count(start)
    if len(start) == len(text) and size <= limit:
        return start
    kept = start[: len(start) * limit // max(size, limit)]
    return f"{kept}\n[Cut here: the result has {len(text):,} characters, too many to send.]"
