"""A browser tab without the browser: it speaks Streamlit's protocol, and that of the feed.

Thirty real tabs would need more cores than the server that they are there to load.
"""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.web.server.starlette.starlette_app_utils import generate_xsrf_token_string
from websockets.asyncio.client import connect

RERUN_DELAY = 0.3
_OPTIONS = {"max_size": None, "proxy": None, "open_timeout": 120, "ping_interval": None}


class Tab:
    def __init__(self, socket, query):
        self.socket, self.query = socket, query
        self.seen = {}  # When each marker word first arrived.
        self.ticket = self._box = self._fragment = self._page = ""
        self._redraw = None
        self._drawn, self._answered = asyncio.Event(), asyncio.Event()

    async def draw(self, text=None):
        """Run the page, or with a message only its box, as a browser would."""
        message = BackMsg()
        state = message.rerun_script
        state.query_string, state.page_script_hash = self.query, self._page
        if text:
            state.fragment_id = self._fragment
            state.widget_states.widgets.add(id=self._box).chat_input_value.data = text
        self._drawn.clear()
        await self.socket.send(message.SerializeToString())
        await asyncio.wait_for(self._drawn.wait(), 120)

    async def say(self, text):
        """Send a message, and wait for a reply that ends in a marker and for the page's redraw."""
        self._answered.clear()
        await self.draw(text)
        await asyncio.wait_for(self._answered.wait(), 120)

    async def listen(self):
        async for data in self.socket:
            message = ForwardMsg.FromString(data)
            element = message.delta.new_element
            self._page = message.new_session.page_script_hash or self._page
            if element.chat_input.id:
                self._box, self._fragment = element.chat_input.id, message.delta.fragment_id
            if element.bidi_component.component_name == "transcript":
                self.ticket = re.search(
                    r'ticket": "([^"]+)', str(element.bidi_component).replace("\\", "")
                )[1]
            if message.HasField("script_finished"):
                self._drawn.set()

    async def read(self, feed):
        """As transcript.js does, it redraws the page when it is told that that is out of date."""
        await feed.send(json.dumps({"ticket": self.ticket}))
        busy = ended = False
        async for text in feed:
            for word in re.findall(r"(?:FIRST|LAST)\d+x", text):
                ended |= word not in self.seen and word.startswith("LAST")
                self.seen.setdefault(word, time.time())
            update = json.loads(text)
            busy = update.get("messages", {}).get("busy", busy)
            if "stale" not in update or (update["stale"] and busy and self._redraw):
                continue
            if self._redraw:
                self._redraw.cancel()
            self._redraw = update["stale"] and asyncio.create_task(
                self._keep_redrawing(update["wait"] + RERUN_DELAY * busy)
            )
            if ended and not (busy or update["stale"]):
                ended = False
                self._answered.set()

    async def _keep_redrawing(self, wait):
        await asyncio.sleep(wait)
        while True:
            await self._drawn.wait()
            await self.draw()
            await asyncio.sleep(2 * RERUN_DELAY)


@asynccontextmanager
async def opened(url, path, signed_in=""):
    """`signed_in` is a member's cookie."""
    address, xsrf = url.replace("http", "ws"), generate_xsrf_token_string()
    cookies = f"_streamlit_user={signed_in}; _streamlit_xsrf={xsrf}" if signed_in else ""
    options = _OPTIONS | {"origin": url, "additional_headers": {"Cookie": cookies}}
    protocols = ["streamlit", xsrf] if signed_in else ["streamlit"]
    async with (
        connect(f"{address}/_stcore/stream", subprotocols=protocols, **options) as page,
        asyncio.TaskGroup() as tasks,
    ):
        tab = Tab(page, path.partition("?")[2])
        listening = tasks.create_task(tab.listen())
        await tab.draw()
        async with connect(f"{address}/feed", **options) as feed:
            reading = tasks.create_task(tab.read(feed))
            yield tab
            listening.cancel()
            reading.cancel()
