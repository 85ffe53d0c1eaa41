"""The one loop that runs every conversation. By itself it starts no thread and saves nothing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message
from duologue.domain.receipt import Receipt
from duologue.engine.events import Finished, Listener, Publisher, Updated, Waiting, events_of
from duologue.engine.live import LiveMessage
from duologue.engine.model_call import Caller, recording_failure
from duologue.engine.policy import Policy, Say, Speak, Wait
from duologue.engine.turn import Turn
from duologue.errors import DuologueError


class SessionLoop:
    def __init__(self, caller: Caller, conversation: Conversation, policy: Policy) -> None:
        self.caller, self.conversation, self.policy = caller, conversation, policy
        self.waiting = ""  # Why the reply is held up, if it is.
        self._live: LiveMessage | None = None
        self._events = Publisher()
        self._lock = threading.RLock()

    @property
    def live(self) -> Message | None:
        """The message being written. A long one's parts lag behind its events."""
        live = self._live
        return live.message if live else None

    @contextmanager
    def subscribed(self, listener: Listener) -> Iterator[None]:
        """Have a listener told of each event, starting with any message being written."""
        with self._events.lock:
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

    async def speak_aside(self, step: Speak) -> None:
        """Fill a message on a branch that the conversation does not follow."""
        step.message.status = "interrupted"
        self._attach(step.message, show=False)
        await self._write(step, LiveMessage(step.message))

    def _advance(self) -> Speak | Wait | None:
        """Add whatever needs no model, and begin the next message if one is due."""
        with self._lock:
            while isinstance(step := self.policy.next_step(self.conversation), Say):
                self._say(step)
            if isinstance(step, Speak):
                step.message.status = "interrupted"
                self._attach(step.message, show=True)
                with self._events.lock:
                    self._live = LiveMessage(step.message, self._events)
                    for event in self._live.replay():
                        self._events.publish(event)
                return step
        return step if isinstance(step, Wait) and step.until else None

    def _say(self, step: Say) -> None:
        with self._lock:
            for at, message in enumerate(step.messages):
                if at:
                    message.parent = self.conversation.tip
                self.add(message)

    async def _perform(self, step: Speak | Wait) -> None:
        try:
            if isinstance(step, Speak) and self._live:
                await self._write(step, self._live)
            elif isinstance(step, Wait) and step.until:
                await step.until()
        finally:
            self._finish()

    async def _write(self, step: Speak, live: LiveMessage) -> None:
        message, caller = live.message, self.caller
        message.receipt = message.receipt or Receipt(model=step.speaker.model)
        budgets = (step.budget, *caller.budgets) if step.budget else caller.budgets
        terms = replace(caller, budgets=budgets, patient=self.policy.unattended, report=self._wait)
        turn = Turn(terms, self.conversation, step.speaker, live, self._keep)
        with suppress(DuologueError), recording_failure(message):
            await self.policy.write(turn)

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
