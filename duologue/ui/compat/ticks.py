"""Stops a click or an Enter being delivered twice while a reply streams.

Streamlit's page notes a click, and sends it a moment later. If a fragment's timer ticks in between,
the tick carries the click too. Such a tick is dropped; the real message is right behind it.
"""

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg

_TRIGGERS = ("trigger_value", "string_trigger_value", "chat_input_value")


class DropEchoes:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def filtered() -> Message:
            while is_echo((message := await receive()).get("bytes")):
                pass
            return message

        await self._app(scope, filtered if scope["type"] == "websocket" else receive, send)


def is_echo(data: bytes | None) -> bool:
    rerun = BackMsg.FromString(data or b"").rerun_script
    widgets = rerun.widget_states.widgets
    return rerun.is_auto_rerun and any(each.WhichOneof("value") in _TRIGGERS for each in widgets)
