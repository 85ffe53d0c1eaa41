"""An open conversation: its tree in memory, its running job, and what is still to be saved.

Chats and duets both build on this. All tabs that show a conversation share one Session. Other
processes have their own; as each saves only what it changed, none overwrites another.
"""

import asyncio
import re
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from duologue.domain.conversation import Conversation, Speaker
from duologue.domain.message import Message, Side
from duologue.domain.persona import Persona
from duologue.engine import turn
from duologue.engine.saving import Saver
from duologue.errors import DuologueError, FormatError, LimitError, NotFoundError, StoreError
from duologue.jobs import Job
from duologue.library.workspace import Workspace
from duologue.request import fit
from duologue.request.build import View

#: The longest message or system prompt, in characters.
MAX_TEXT = 1_000_000

_SAVE_SECONDS = 0.4
_RETRY_SECONDS = 2
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")

# A session lives as long as a tab or a running job holds it.
_open: "weakref.WeakValueDictionary[tuple[object, ...], Session]" = weakref.WeakValueDictionary()
_opening = threading.Lock()


class Session:
    def __init__(
        self, workspace: Workspace, conversation: Conversation, revision: int | None = None
    ) -> None:
        """Begin a conversation, which is stored with its first message. See `open` to resume."""
        self.workspace = workspace
        self.conversation = conversation
        self.saver = Saver(workspace.store, revision)
        self.job: Job[None] | None = None
        self.live: Message | None = None  # The reply being written.
        self.summarising = False
        self.deleted = False
        self.ticks = 0  # Goes up with every change; see `watch`.
        self._ticking = threading.Condition()
        self._ending = threading.Condition()
        self._lock = threading.RLock()
        self._working = False
        self._retry: Job[None] | None = None
        _open[_key(workspace, conversation.id)] = self

    @classmethod
    def open(cls, workspace: Workspace, conversation_id: str) -> Self:
        """Join a conversation's session, or load it. A failed read raises and writes nothing."""
        with _opening:
            session = _open.get(_key(workspace, conversation_id))
            if session and not session.running and isinstance(session.saver.error, NotFoundError):
                # Another process has deleted what this one was adding to.
                del _open[_key(workspace, conversation_id)]
                session = None
        if session is None:
            conversation, revision = workspace.store.conversations.load(conversation_id)
            cls._expect(conversation)
            with _opening:
                known = _open.get(_key(workspace, conversation_id))
                session = known or cls(workspace, conversation, revision)
        cls._expect(session.conversation)
        assert isinstance(session, cls)
        session.workspace = workspace
        session.refresh()
        return session

    @classmethod
    def _expect(cls, conversation: Conversation) -> None:
        """Raise WrongKindError if this class cannot run the conversation."""

    # Watching

    @property
    def running(self) -> bool:
        return self._working

    def watch(self, ticks: int, seconds: float) -> int:
        """Wait a while for anything to change since `ticks` was read, and return its new value."""
        with self._ticking:
            self._ticking.wait_for(lambda: self.ticks != ticks, seconds)
            return self.ticks

    def watch_live(self, message: Message | None, seconds: float) -> None:
        """Wait a while, unless this reply ends first."""
        with self._ending:
            self._ending.wait_for(lambda: self.live is not message, seconds)

    def _end_live(self) -> None:
        with self._ending:
            self.live, self.summarising = None, False
            self._ending.notify_all()
        self._tick()

    def follow(self, message: Message) -> Iterator[str]:
        """Yield a reply's text as it comes, until the job ends. Leaving early stops the job."""
        shown, ticks, running = "", -1, True
        try:
            while running:
                running, text = self.running, message.text
                if not text.startswith(shown):  # What was shown has turned out to be thinking.
                    shown = ""
                    yield "\n\n"
                if text != shown:
                    yield text[len(shown) :]
                    shown = text
                elif running:
                    ticks = self.watch(ticks, 0.5)
        finally:
            self.stop()

    def _tick(self) -> None:
        with self._ticking:
            self.ticks += 1
            self._ticking.notify_all()

    def view(self, side: Side, parent: str | None, carried: str = "") -> View:
        persona = self.prompt_of(side)
        return View(self.conversation, side, parent, persona, self.partner_of(side), carried)

    def prompt_of(self, side: Side) -> Persona:
        """The persona as it is sent for a side."""
        return self.conversation.speakers[side].persona.prompt_only()

    def partner_of(self, side: Side) -> str:
        """Who {{user}} is for a side."""
        return self.conversation.user_name

    def forecast(self, side: Side) -> fit.Plan:
        """What a side would be sent now. It never waits for a provider."""
        speaker = self.conversation.speakers[side]
        window = fit.window_of(speaker, self.workspace.models.known(speaker.model))
        return fit.plan(
            replace(self.view(side, self.conversation.tip), ahead=True), speaker, window
        )

    # Saving

    def save(self) -> None:
        """Write what has changed. A failure is kept in `saver.error`, and nothing is dropped."""
        self.saver.flush(self.conversation)
        if isinstance(self.saver.error, StoreError) and not (self._retry and self._retry.running):
            self._retry = Job(self._keep_trying())

    async def _keep_trying(self) -> None:
        """This also holds the session in memory, after its tab has moved on."""
        await asyncio.sleep(_RETRY_SECONDS)
        while isinstance(self.saver.error, StoreError) and not self.deleted:
            await asyncio.to_thread(self.save)
            await asyncio.sleep(_RETRY_SECONDS)

    def refresh(self) -> None:
        """Catch up with what other processes have written."""
        with self._lock:
            if not self.running and (latest := self.saver.newer(self.conversation.id)):
                self.conversation = latest

    def catch_up(self) -> None:
        """Refresh before a change. If the store is failing, the change's own save will say so."""
        with suppress(StoreError):
            self.refresh()

    # Changing

    def add(self, message: Message, *, show: bool = True) -> Message:
        """Put a message in the tree. It is written by the next `save`."""
        check_text(message.text)
        with self._lock:
            self.conversation.add(message, show=show)
            self.saver.mark(message, *["tip"] * show)
        self._tick()
        return message

    def update(self, **fields: object) -> None:
        """Set and save fields of the conversation, such as its title."""
        with self._lock:
            for name, value in fields.items():
                setattr(self.conversation, name, value)
            self.saver.mark(None, *fields)
        if self.saver.stored:
            self.save()

    def latest(self, side: Side) -> Speaker:
        """A speaker, with any change that another process has made to it."""
        self.catch_up()
        return self.conversation.speakers[side]

    def recast(self, side: Side, **changes: object) -> None:
        """Change a speaker's persona, model or settings, from its next turn on."""
        speaker = self.latest(side).changed(**changes)
        check_text(speaker.persona.system)
        self.update(speakers=self.conversation.speakers | {side: speaker})

    def set_prompt(self, side: Side, system: str) -> None:
        persona = self.latest(side).persona
        self.recast(side, persona=persona.model_copy(update={"system": system}))

    def show(self, message_id: str) -> None:
        """Switch to the branch that runs through another version of a message."""
        self.stop()
        self.conversation.get(message_id)
        self.update(tip=self.conversation.newest_leaf(message_id))

    def edit(self, message_id: str, text: str) -> Message:
        """Make a new version of a message or summary. The old one and its replies are kept."""
        if not text.strip():
            raise FormatError("A message cannot be blank. To remove it, delete from there.")
        self.stop()
        old = self.conversation.get(message_id)
        kept = ("parent", "speaker", "kind", "name", "audience", "label", "remember", "pinned")
        new = Message(text=text, **{field: getattr(old, field) for field in kept})
        self.add(new, show=old.kind != "summary")
        self.save()
        return new

    def pin(self, message_id: str, pinned: bool) -> None:
        """Keep a message in every request, however old it gets."""
        message = self.conversation.get(message_id)
        self.save()
        self.saver.write(lambda stored: stored.pin(self.conversation.id, message_id, pinned))
        message.pinned = pinned

    def delete_from(self, message_id: str) -> None:
        """Delete a message and all that follows it. Another version of it takes its place."""
        self.stop()
        self.save()
        with self._lock:
            conversation = self.conversation
            message = conversation.get(message_id)
            others = [m for m in conversation.versions(message) if m is not message]
            tip = conversation.newest_leaf(others[-1].id) if others else message.parent
            ids = [gone.id for gone in conversation.subtree(message_id)]
            self.saver.write(lambda stored: stored.delete_messages(conversation.id, ids, tip))
            conversation.remove(message_id)
            conversation.tip = tip

    # Generating

    def start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `work` in the background, saving as it goes, unless a job is running already."""
        with self._lock:
            if not self._working:
                self._working = True
                self.job = Job(self._run(work))

    def stop(self) -> None:
        """Stop the running job. What it has written so far is kept."""
        if self.job:
            self.job.stop()

    def wanted(self) -> bool:
        """Whether work was asked for while the job was ending, so that it should go round again."""
        return False

    def begin(self, side: Side, parent: str | None, **fields: Any) -> Message:
        """Add an empty reply, for `speak` to fill."""
        name = self.conversation.speakers[side].persona.name
        message = Message(parent=parent, speaker=side, name=name, status="interrupted", **fields)
        self.live = message
        return self.add(message)

    async def speak(self, message: Message, speaker: Speaker | None = None) -> None:
        """Fill a reply made by `begin`. If it has text already, the model continues that."""
        side: Side = "b" if message.speaker == "b" else "a"
        speaker = speaker or self.conversation.speakers[side]
        view = self.view(side, message.parent, message.text)
        await turn.take(self.workspace, view, speaker, message, self.changed)

    def changed(self, message: Message) -> None:
        """Note that a message in the tree has grown or ended."""
        self.summarising = message.kind == "summary" and message.receipt is None
        self.saver.mark(message)
        self._tick()

    async def _run(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        saving = asyncio.create_task(self._keep_saving())
        again = True
        try:
            await asyncio.to_thread(self.save)
            while again:
                await work()
                self._end_live()
                await asyncio.to_thread(self.save)
                with self._lock:
                    again = self._working = self.wanted()
        finally:
            saving.cancel()
            if again:
                await self._wind_up()
            self._tick()

    async def _wind_up(self) -> None:
        """After a stop or a crash, leave the last reply marked and saved."""
        try:
            if (live := self.live) and not live.receipt:
                live.status = "stopped"
                self.saver.mark(live)
            await asyncio.shield(asyncio.to_thread(self.save))
        finally:
            self._working = False
            self._end_live()

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            if self.saver.pending:
                await asyncio.to_thread(self.save)


class WrongKindError(DuologueError):
    """A chat was opened as a duet, or a duet as a chat."""


def check_text(text: str) -> None:
    if len(text) > MAX_TEXT:
        raise LimitError(f"That is {len(text):,} characters, and the limit is {MAX_TEXT:,}.")
    if _HALF_CHARACTER.search(text):
        raise FormatError("That text is not valid Unicode. Save or send it as UTF-8.")


def rename(workspace: Workspace, conversation_id: str, title: str) -> None:
    title = " ".join(title.split())[:200]
    if session := _open.get(_key(workspace, conversation_id)):
        session.update(title=title)
    else:
        workspace.store.conversations.save(conversation_id, fields={"title": title})


def delete(workspace: Workspace, conversation_id: str) -> None:
    """Delete a conversation for good, stopping its reply first."""
    key = _key(workspace, conversation_id)
    if session := _open.get(key):
        session.stop()
    try:
        workspace.store.conversations.delete(conversation_id)
    except NotFoundError:
        if not session or session.saver.stored:
            raise
    if session:
        session.deleted = True
        del _open[key]


def _key(workspace: Workspace, conversation_id: str) -> tuple[object, ...]:
    return workspace.store.key, conversation_id
