"""One call to a model, streamed into a message. Every call that Duologue makes passes here."""

import asyncio
import codecs
import time
from collections.abc import Callable
from contextlib import aclosing

from duologue.domain.message import Message, Receipt, Source, Usage
from duologue.engine.thinking import Splitter
from duologue.errors import DuologueError, ProviderError
from duologue.library.workspace import Workspace
from duologue.providers import Models
from duologue.providers.base import End, Event, Notice, Reasoning, Request, Sent, Text, Turn
from duologue.request import tokens

#: A server that never stops talking is cut off here.
MAX_REPLY_CHARACTERS = 2_000_000


class Reply:
    """Fills in a message and its receipt as a provider's events arrive."""

    def __init__(self, message: Message, receipt: Receipt, input_tokens: int) -> None:
        self.message, self.receipt = message, receipt
        self._input_tokens = input_tokens
        self._carried = message.text
        self._splitter = Splitter()
        self._raw: list[str] = []
        self._thought = ""
        self._whole_text, self._whole_thought = _mender(), _mender()
        self._end: End | None = None
        self._started = self._estimated = time.monotonic()

    async def run(
        self, workspace: Workspace, request: Request, changed: Callable[[], None] = lambda: None
    ) -> None:
        """Raises a DuologueError unless the reply is whole. The message is true either way."""
        try:
            async with workspace.gate(self.receipt, request) as allowed:
                try:
                    await self._stream(workspace.models, allowed, changed)
                finally:
                    self._close()
            self._judge()
        except asyncio.CancelledError:
            self.message.status = "stopped"
            raise
        finally:
            if self.receipt.usage:
                await asyncio.shield(asyncio.to_thread(self._price, workspace.models))

    async def _stream(self, models: Models, request: Request, changed: Callable[[], None]) -> None:
        async with aclosing(models.stream(self.receipt.model, request)) as events:
            async for event in events:
                self._take(event)
                changed()
                if len(self.message.text) + len(self.message.reasoning) > MAX_REPLY_CHARACTERS:
                    self._end = End("length")
                    return

    def _take(self, event: Event) -> None:
        receipt = self.receipt
        match event:
            case Sent():
                receipt.protocol, receipt.settings = event.protocol, event.settings
                self._started = time.monotonic()
            case Text():
                self._raw.append(self._whole_text(event.text))
                self._splitter.feed(self._raw[-1])
                self._show()
            case Reasoning():
                self._thought += self._whole_thought(event.text)
                self._show()
            case Notice():
                receipt.notices.append(event.text)
            case Source():
                receipt.sources.append(event)
            case Usage():
                receipt.usage = event
            case End():
                self._end = event

    def _show(self) -> None:
        now = time.monotonic()
        if self.receipt.first_token_seconds is None:
            self.receipt.first_token_seconds = round(now - self._started, 3)
        self.message.text = self._carried + self._splitter.text
        self.message.reasoning = self._thought + self._splitter.reasoning
        if not self.receipt.usage or now - self._estimated > 1:  # So that a crash leaves counts.
            self._estimate()

    def _estimate(self) -> None:
        self._estimated = time.monotonic()
        if not self.receipt.usage or self.receipt.usage.estimated:
            written = tokens.count(self._splitter.text) + tokens.count(self.message.reasoning)
            self.receipt.usage = Usage(
                input_tokens=self._input_tokens, output_tokens=written, estimated=True
            )

    def _close(self) -> None:
        task = asyncio.current_task()
        if self._raw or self._thought:
            self._splitter.finish()
            self._show()
        if (
            self.receipt.usage
            or self._end
            or (self.receipt.protocol and task and task.cancelling())
        ):
            self._estimate()
        if self._splitter.tagged:
            self.message.raw = self._carried + "".join(self._raw)
        if self._splitter.unopened or not self._unfinished():
            self.receipt.thinks_untagged = self._splitter.unopened
        if self.receipt.thinks_untagged and not self._splitter.tagged and self._unfinished():
            # This model starts by thinking, and it was cut off before it had finished doing so.
            self.message.reasoning += self._splitter.text
            self.message.text = self._carried
        self.receipt.seconds = round(time.monotonic() - self._started, 3)

    def _unfinished(self) -> bool:
        return self._end is None or self._end.reason == "length"

    def _judge(self) -> None:
        if self._end is None:
            raise ProviderError("cut", "The reply broke off before it was finished. Try again.")
        if not self.message.text[len(self._carried) :].strip():
            if self._end.reason == "length" and self.message.reasoning:
                cause = "The model used the whole reply limit on thinking. Raise it and try again."
            else:
                cause = "The model sent an empty reply. Try again, or choose another model."
            raise ProviderError("empty", cause)
        self.message.status = self._end.reason

    def _price(self, models: Models) -> None:
        if usage := self.receipt.usage:
            self.receipt.cost = models.cost(self.receipt.model, usage)


def _mender() -> Callable[[str], str]:
    """Joins an emoji whose two halves came as JSON escapes in different chunks."""
    decoder = codecs.getincrementaldecoder("utf-16-le")("replace")
    return lambda chunk: decoder.decode(chunk.encode("utf-16-le", "surrogatepass"))


def fail(message: Message, error: DuologueError) -> None:
    """Record an error on a message's receipt. It never becomes part of the text."""
    message.status = "interrupted" if message.text.strip() else "failed"
    if message.receipt:
        message.receipt.error = str(error)
        message.receipt.fault = error.fault if isinstance(error, ProviderError) else "limit"


async def write(
    workspace: Workspace,
    message: Message,
    model: str,
    turns: list[Turn],
    *,
    window: int | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    changed: Callable[[], None] = lambda: None,
) -> None:
    """Fill a message with a model's answer to exactly these turns, with no persona or trimming."""
    message.status = "interrupted"
    message.receipt = receipt = Receipt(model=model)
    try:
        window = window or (await workspace.models.describe(model)).window
        size = tokens.count_request(turns)
        room = max(window - size, 1)
        request = Request(Models.bare(model), turns, window, room, temperature, max_tokens)
        await Reply(message, receipt, size).run(workspace, request, changed)
    except DuologueError as error:
        fail(message, error)
        raise


async def consult(
    workspace: Workspace,
    model: str,
    turns: list[Turn],
    *,
    name: str,
    kind: str,
    temperature: float | None = None,
    max_tokens: int | None = None,
) -> Message:
    """A one-off call outside any conversation, entered in the usage ledger as `name` and `kind`."""
    message = Message(speaker="a", name=name)
    try:
        await write(
            workspace, message, model, turns, temperature=temperature, max_tokens=max_tokens
        )
    finally:
        if message.receipt and message.receipt.usage:
            record = workspace.store.usage.record
            await asyncio.shield(asyncio.to_thread(record, message.id, name, kind, message.receipt))
    return message
