"""The one loop that runs every conversation. By itself it starts no thread and saves nothing."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message, new_id
from duologue.domain.parts import ToolCall, ToolResult
from duologue.domain.receipt import Receipt
from duologue.engine import tool_use
from duologue.engine.events import Finished, Listener, Publisher, Updated, Waiting, events_of
from duologue.engine.live import LiveMessage
from duologue.engine.model_call import Caller, recording_failure
from duologue.engine.policy import Policy, Say, Speak, Wait
from duologue.engine.turn import Turn
from duologue.errors import DuologueError
from duologue.tools.toolbox import Toolbox


class SessionLoop:
    can_ask = False  # Whether someone is there to approve a tool call.

    def __init__(self, caller: Caller, conversation: Conversation, policy: Policy) -> None:
        self.caller, self.conversation, self.policy = caller, conversation, policy
        self.waiting = ""  # Why the reply is held up, if it is.
        self._live: LiveMessage | None = None
        self._decisions: dict[str, bool] = {}  # Whether each waiting call is approved, by its id.
        self._events = Publisher()
        self._lock = threading.RLock()

    @property
    def live(self) -> Message | None:
        """The message being written. A long one's parts lag behind its events."""
        live = self._live
        return live.message if live else None

    @property
    def pending_calls(self) -> list[ToolCall]:
        """The tool calls that are waiting for approval."""
        last = self.conversation.messages.get(self.conversation.tip or "")
        waiting = last and last.label == "tool" and self.can_ask and last is not self.live
        return last.unanswered if last and waiting else []

    @contextmanager
    def subscribed(self, listener: Listener, since: Message | None = None) -> Iterator[None]:
        """Have a listener told of each event, starting with any message being written.

        With `since`, it is first told of that message and those after it on the branch.
        """
        with self._lock, self._events.lock:
            newer = self.conversation.lineage(self.conversation.tip) if since else ()
            missed = takewhile(lambda message: not since or message.id != since.parent, newer)
            for message in reversed([m for m in missed if m is not self.live]):
                for event in [*events_of(message), Finished(message)]:
                    listener(event)
            for event in self._live.replay() if self._live else ():
                listener(event)
            self._events.listeners.append(listener)
        try:
            yield
        finally:
            with self._events.lock:
                self._events.listeners.remove(listener)

    def add(self, message: Message, *, show: bool = True) -> Message:
        """Put a finished message in the tree."""
        with self._lock:
            self._attach(message, show)
            told = [*events_of(message), Finished(message)] if show else [Updated()]
            for event in told:
                self._events.publish(event)
        return message

    async def run(self) -> None:
        """Take the policy's steps until it ends or waits for someone."""
        while step := self._advance():
            await self._perform(step)

    async def speak_aside(self, step: Speak) -> list[Message]:
        """Speak on a branch that the conversation does not follow. Returns each round's message."""
        return await self._speak(step, self._begin(step.message, show=False), show=False)

    def _advance(self) -> Speak | Wait | None:
        """Add whatever needs no model, and begin the next message if one is due."""
        with self._lock:
            if pending := self.pending_calls:
                call = next((call for call in pending if call.id in self._decisions), None)
                return Wait(partial(self._settle, call)) if call else None
            while isinstance(step := self.policy.next_step(self.conversation), Say):
                self._say(step)
            if isinstance(step, Speak):
                if step.message.on_branch:
                    self._begin(step.message, show=True)
                return step
        return step if isinstance(step, Wait) and step.until else None

    def _begin(self, message: Message, *, show: bool) -> LiveMessage:
        message.status = "interrupted"
        live = LiveMessage(message, self._events if show else None)
        with self._lock, self._events.lock:
            if show and self._live:  # A round of calls is over. Anything said since comes first.
                self._finish()
                message.parent = self.conversation.tip
            self._attach(message, show)
            if show:
                self._live = live
                for event in live.replay():
                    self._events.publish(event)
        return live

    def _say(self, step: Say) -> None:
        with self._lock:
            for at, message in enumerate(step.messages):
                if at:
                    message.parent = self.conversation.tip
                self.add(message)

    async def _perform(self, step: Speak | Wait) -> None:
        try:
            if isinstance(step, Wait):
                assert step.until
                await step.until()
            elif self._live:
                await self._speak(step, self._live, show=True)
            else:
                await self.speak_aside(step)
        finally:
            self._finish()

    async def _speak(self, step: Speak, live: LiveMessage, *, show: bool) -> list[Message]:
        """Write a message and then, for as long as the last one called tools, another."""
        blank, written = step.message.snapshot(), [live.message]
        blank.parts = ()
        guarded = tool_use.run_before(self.conversation, live.message)
        while True:
            try:
                await self._write(step, live, guarded)
            finally:
                self._touch(last := live.message)
            answered = last.label == "tool" and last.status == "complete" and not last.unanswered
            if not answered or len(written) > tool_use.MAX_ROUNDS:
                return written
            after = {"id": new_id(), "parent": last.id, "created": time.time()}
            written.append(blank.model_copy(update=after, deep=True))
            live = self._begin(written[-1], show=show)

    async def _write(self, step: Speak, live: LiveMessage, guarded: set[str]) -> None:
        message, caller, conversation = live.message, self.caller, self.conversation
        message.receipt = receipt = message.receipt or Receipt(model=step.speaker.model)
        budgets = (step.budget, *caller.budgets) if step.budget else caller.budgets
        terms = replace(caller, budgets=budgets, patient=self.policy.unattended, report=self._wait)
        with suppress(DuologueError), recording_failure(message):
            box, rounds = Toolbox(), len(tool_use.rounds_before(conversation, message))
            if rounds >= tool_use.MAX_ROUNDS:
                receipt.notices.append(
                    f"After {rounds} rounds of calls, it had to answer with none."
                )
            elif message.kind == "speech":
                box = await caller.workspace.tools.toolbox(step.speaker.persona)
                receipt.notices += [] if rounds else box.problems
            turn = Turn(terms, conversation, step.speaker, live, box.tools, self._keep)
            await self.policy.write(turn)
            if message.calls:
                message.label = "tool"
                await self._checkpoint()
                ask = self.can_ask and live is self._live
                await tool_use.answer_calls(message, box, live.write, guarded=guarded, can_ask=ask)

    async def _settle(self, call: ToolCall) -> None:
        """Act on the decision about a waiting call."""
        conversation = self.conversation
        message = next(m for m in conversation.lineage(conversation.tip) if call in m.calls)

        def record(result: ToolResult) -> None:
            message.parts += (result,)
            self._touch(message)
            self._events.publish(Updated())

        try:
            if self._decisions[call.id]:
                persona = conversation.speakers[message.speaker].persona
                box = await self.caller.workspace.tools.toolbox(persona)
                await tool_use.run(message, call, box, record)
            else:
                record(ToolResult(call.id, tool_use.REFUSED, failed=True))
        finally:
            del self._decisions[call.id]
        if not message.unanswered:
            self.policy.resume(conversation)

    async def _checkpoint(self) -> None:
        """Something is about to be done that cannot be undone."""

    def _finish(self) -> None:
        with self._events.lock:
            live, self._live = self._live, None
            if live:
                live.flush()
                self._wait("")
                self._touch(live.message)
                self._events.publish(Finished(live.message))

    def _wait(self, reason: str) -> None:
        if reason != self.waiting:
            self.waiting = reason
            self.caller.report(reason)
            self._events.publish(Waiting(reason))

    def _keep(self, message: Message) -> None:
        with self._lock:
            if message.id in self.conversation.messages:
                self._touch(message)
            else:
                self._attach(message, show=False)

    def _attach(self, message: Message, show: bool) -> None:
        self.conversation.add(message, show=show)

    def _touch(self, message: Message) -> None:
        """A message in the tree has grown or ended."""
