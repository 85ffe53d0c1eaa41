"""A browser tab without the browser: it speaks Streamlit's websocket protocol, timers included.

Thirty real tabs would need more cores than the server that they are there to load.
"""

import asyncio
import re
import time
from contextlib import asynccontextmanager

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect


class Tab:
    def __init__(self, socket, query):
        self.socket, self.query = socket, query
        self.seen = {}  # When each marker word first arrived.
        self._box = self._page = ""
        self._timers = {}
        self._idle = asyncio.Event()
        self.listening = asyncio.create_task(self._listen())

    async def rerun(self, text=None, **fields):
        message = BackMsg()
        state = message.rerun_script
        state.MergeFrom(type(state)(query_string=self.query, page_script_hash=self._page, **fields))
        if text:
            state.widget_states.widgets.add(id=self._box).chat_input_value.data = text
        await self.socket.send(message.SerializeToString())

    async def say(self, text=None):
        """Send a message, or just load the page, and wait for the page to come to rest."""
        self._idle.clear()
        await self.rerun(text)
        await asyncio.wait_for(self._idle.wait(), 120)
        if self.listening.done():
            raise self.listening.exception() or ConnectionError("The app hung up.")

    async def _listen(self):
        try:
            async for data in self.socket:
                self._take(ForwardMsg.FromString(data))
        finally:
            self._idle.set()

    def _take(self, message):
        match message.WhichOneof("type"):
            case "new_session" if not message.metadata.run.fragment_ids:
                self._page = message.new_session.page_script_hash
                self.stop_timers()
            case "page_info_changed":
                self.query = message.page_info_changed.query_string
            case "auto_rerun" if (timer := message.auto_rerun).fragment_id not in self._timers:
                self._timers[timer.fragment_id] = asyncio.create_task(self._tick(timer))
            case "script_finished":
                if message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY and not self._timers:
                    self._idle.set()
            case "delta":
                element = message.delta.new_element
                self._box = element.chat_input.id or self._box
                for word in re.findall(r"(?:FIRST|LAST)\d+x", element.markdown.body):
                    self.seen.setdefault(word, time.time())

    async def _tick(self, timer):
        while True:
            await asyncio.sleep(timer.interval)
            await self.rerun(fragment_id=timer.fragment_id, is_auto_rerun=True)

    def stop_timers(self):
        while self._timers:
            self._timers.popitem()[1].cancel()


@asynccontextmanager
async def opened(url, path):
    address = url.replace("http", "ws") + "/_stcore/stream"
    options = {"subprotocols": ["streamlit"], "max_size": None, "proxy": None, "open_timeout": 120}
    async with connect(address, origin=url, ping_interval=None, **options) as socket:
        tab = Tab(socket, path.partition("?")[2])
        try:
            await tab.say()
            yield tab
        finally:
            tab.stop_timers()
            tab.listening.cancel()
