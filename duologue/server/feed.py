"""The websocket that keeps a tab's transcript up to date, and carries its pictures and files.

A page's script, which knows whose tab it is, opens a Feed and gives its ticket to that tab alone.
The socket shows what that Feed shows, so nothing that a browser sends can name another's work.
"""

import asyncio
import secrets
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from pydantic import BaseModel, Field, ValidationError
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from duologue.domain.parts import Text, Thinking
from duologue.engine.events import Delta, Event, Finished, Started, Updated, Waiting
from duologue.engine.session import Session
from duologue.errors import DuologueError
from duologue.server.pacing import FRAME_SECONDS, RedrawQueue, TimeShare
from duologue.server.updates import Update, Window
from duologue.server.view import TranscriptView

#: Codes for closing. Another process may know the ticket, so after the first a tab tries again.
UNKNOWN_TICKET, SIGNED_OUT = 4404, 4403

_CHECK_SECONDS = 2  # An idle socket asks this often whether its person is still signed in.
_HELLO_SECONDS = 10
_FEW_WORDS = 200  # Characters.

# A feed lasts as long as its tab's session state.
_feeds: "weakref.WeakValueDictionary[str, Feed]" = weakref.WeakValueDictionary()
_all_text, _redraws = TimeShare(), RedrawQueue()


class Feed:
    def __init__(self, view: TranscriptView, admitted: Callable[[], bool]) -> None:
        self.ticket = secrets.token_urlsafe()
        self.admitted = admitted
        self.wake: Callable[[], object] = lambda: None  # Set by the latest socket.
        self.show(view)
        _feeds[self.ticket] = self

    def show(self, view: TranscriptView) -> None:
        self.view, self._drawn = view, _state(view.session)
        self.wake()

    @property
    def page_is_stale(self) -> bool:
        """Whether the rest of the page was drawn before the latest message began or ended."""
        return self._drawn != _state(self.view.session)


def _state(session: Session | None) -> object:
    if not session:
        return None
    conversation, live = session.conversation, session.live
    progress = session.running, live and live.id, conversation.tip, bool(session.saver.error)
    return *progress, conversation.title, conversation.speakers


class FeedRequest(BaseModel):
    """What a browser sends. The first has the ticket."""

    ticket: str = ""
    opened: str = ""  # The opening that `at` is a place in.
    at: int | None = Field(default=None, ge=0)
    unfold: str = Field(default="", max_length=200)
    blob: str = Field(default="", max_length=64)
    preview: str = Field(default="", max_length=200)  # The page is about to open this chat.
    refresh: bool = False  # The tab has come back into view.


def route(base_path: str = "") -> WebSocketRoute:
    return WebSocketRoute("/" + f"{base_path.strip('/')}/feed".lstrip("/"), _serve)


async def _serve(socket: WebSocket) -> None:
    await socket.accept()
    try:
        async with asyncio.timeout(_HELLO_SECONDS):
            hello = await _receive(socket)
        if feed := _feeds.get(hello.ticket):
            await _FeedSocket(socket, feed, Window(hello.opened, hello.at)).run()
        else:
            await socket.close(UNKNOWN_TICKET)
    except* (WebSocketDisconnect, ValidationError, TimeoutError):
        pass


async def _receive(socket: WebSocket) -> FeedRequest:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return FeedRequest.model_validate_json(message.get("text") or "")


class _FeedSocket:
    def __init__(self, socket: WebSocket, feed: Feed, window: Window) -> None:
        self._socket, self._feed, self._window = socket, feed, window
        self._loop = asyncio.get_running_loop()
        self._due, self._urgent = asyncio.Event(), asyncio.Event()
        self._events: deque[Event] = deque()
        self._requests: asyncio.Queue[FeedRequest] = asyncio.Queue(100)
        self._stale = False
        self._own_messages = TimeShare(ahead=1)  # Only a scene at full speed uses this up.

    async def run(self) -> None:
        self._feed.wake = self._wake  # Any earlier socket sees this, and closes.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._listen())
            await self._keep_up()
            await self._socket.close(1000 if self._feed.admitted() else SIGNED_OUT)
            raise WebSocketDisconnect

    def _wake(self) -> None:
        if not self._due.is_set():
            self._loop.call_soon_threadsafe(self._due.set)

    def _hear(self, session: Session, event: Event) -> None:
        # A message that comes whole needs only its Finished.
        if not isinstance(event, Started) or event.message is session.live:
            self._events.append(event)
            self._wake()
        if isinstance(event, Finished):
            self._loop.call_soon_threadsafe(self._urgent.set)

    async def _listen(self) -> None:
        while True:
            await self._requests.put(await _receive(self._socket))
            self._due.set()

    async def _keep_up(self) -> None:
        shown: TranscriptView | None = None
        with ExitStack() as subscription:
            while self._feed.wake == self._wake and self._feed.admitted():
                self._due.clear()
                view = self._feed.view
                if not shown or view.session is not shown.session:
                    subscription.close()
                    self._events.clear()
                    self._window.reset()
                    if view.session:
                        watching = view.session.subscribed(partial(self._hear, view.session))
                        await asyncio.to_thread(subscription.enter_context, watching)
                if view is not shown:
                    self._events.append(Updated())
                shown = view
                while not self._requests.empty():
                    await self._answer(view, self._requests.get_nowait())
                if view is not self._feed.view:
                    continue
                await self._send_and_rest(view)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._due.wait(), _CHECK_SECONDS)

    async def _answer(self, view: TranscriptView, request: FeedRequest) -> None:
        if request.blob:
            try:
                data = await asyncio.to_thread(view.workspace.store.blobs.get, request.blob)
            except DuologueError as error:
                await self._socket.send_json({"missing": request.blob, "why": str(error)})
            else:
                await self._socket.send_bytes(request.blob.encode() + data)
        elif request.preview and view.preview:
            with suppress(DuologueError):  # The page will say what is wrong.
                self._feed.show(await asyncio.to_thread(view.preview, request.preview))
        elif request.refresh and view.session:
            await asyncio.to_thread(view.session.catch_up)
        elif request.unfold in view.conversation.messages:
            self._window.renderer.unfolded.add(request.unfold)
            self._events.append(Updated())
        elif request.opened == self._window.opened:
            self._window.at = request.at
            self._events.append(Updated())

    async def _send_and_rest(self, view: TranscriptView) -> None:
        self._urgent.clear()
        events = [self._events.popleft() for _ in range(len(self._events))]
        began = self._loop.time()
        await self._send_news(view, events)
        if any(isinstance(event, Finished) for event in events):
            await asyncio.sleep(self._own_messages.rest(began, self._loop.time()))
        elif events and not _moved(events):
            rest = max(_all_text.rest(began, self._loop.time()), FRAME_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._urgent.wait(), rest)

    async def _send_news(self, view: TranscriptView, events: list[Event]) -> None:
        # The last words go ahead of the finished message, which takes longer if it is long.
        ended = next((at for at, event in enumerate(events) if isinstance(event, Finished)), 0)
        for batch in (events[:ended], events[ended:]):
            if batch and (update := await self._render(view, batch)):
                await self._socket.send_json(update)
        if self._stale != (stale := self._feed.page_is_stale) or (stale and _moved(events)):
            self._stale = stale
            wait = _redraws.wait(self._feed.ticket, self._loop.time()) if stale else 0
            await self._socket.send_json({"stale": stale, "wait": wait})

    async def _render(self, view: TranscriptView, events: list[Event]) -> Update:
        """A few words take less time than handing them to a thread would."""
        texts = (e.part.text for e in events if isinstance(e, Delta) and type(e.part) is Text)
        if _moved(events) or sum(map(len, texts)) > _FEW_WORDS:
            return await asyncio.to_thread(self._update, view, events)
        return self._update(view, events)

    def _update(self, view: TranscriptView, events: list[Event]) -> Update:
        for event in events:
            self._window.note(event)
        messages = self._window.messages(view) if _moved(events) else {}
        return messages | self._window.stream(view)


def _moved(events: list[Event]) -> bool:
    """Whether anything has happened besides more words, or a wait for them."""
    return not all(
        isinstance(event.part, Text | Thinking)
        if isinstance(event, Delta)
        else isinstance(event, Waiting)
        for event in events
    )
