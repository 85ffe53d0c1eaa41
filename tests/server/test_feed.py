"""The feed's socket, as a browser would use it."""

import json
import threading
from contextlib import ExitStack

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from duologue.engine.chat import ChatSession
from duologue.library.workspace import Workspace
from duologue.server import feed
from duologue.server.feed import Feed
from duologue.server.view import TranscriptView
from tests.support.chats import say
from tests.support.scripted import Reply


@pytest.fixture
def client():
    with TestClient(Starlette(routes=[feed.route()])) as client:
        yield client


def closing_code(socket):
    with pytest.raises(WebSocketDisconnect) as closed:
        while socket.receive_text():
            pass
    return closed.value.code


def test_only_a_ticket_opens_a_feed_and_it_reaches_only_its_owners_files(client, chat):
    own, others = (
        chat.workspace.store.blobs.put(b"mine"),
        Workspace.scratch().store.blobs.put(b"theirs"),
    )
    shown = Feed(TranscriptView(chat.workspace, chat), lambda: True)
    with client.websocket_connect("/feed") as socket:
        socket.send_json({"ticket": "guess"})
        assert closing_code(socket) == feed.UNKNOWN_TICKET
    with client.websocket_connect("/feed") as socket:
        socket.send_json({"ticket": shown.ticket})
        socket.receive_json()
        socket.send_json({"blob": others})
        assert socket.receive_json()["missing"] == others
        socket.send_json({"blob": own})
        assert socket.receive_bytes() == own.encode() + b"mine"


def test_signing_out_closes_it(client, chat):
    signed_in = [True]
    shown = Feed(TranscriptView(chat.workspace, chat), lambda: signed_in[0])
    with client.websocket_connect("/feed") as socket:
        socket.send_json({"ticket": shown.ticket})
        socket.receive_json()
        signed_in[0] = False
        shown.wake()
        assert closing_code(socket) == feed.SIGNED_OUT


def test_ten_tabs_each_get_the_reply_that_is_being_written(client, chat, scripted):
    say(chat, "Hello")
    scripted.say(Reply("Once upon", hold=threading.Event()))
    chat.send("A story")
    feeds = [Feed(TranscriptView(chat.workspace, chat), lambda: True) for _ in range(10)]
    with ExitStack() as tabs:
        sockets = [tabs.enter_context(client.websocket_connect("/feed")) for _ in feeds]
        for socket, shown in zip(sockets, feeds, strict=True):
            socket.send_json({"ticket": shown.ticket})
        for socket in sockets:
            updates = [socket.receive_json()]
            while "Once" not in json.dumps(updates[-1]):
                updates.append(socket.receive_json())
            assert len(updates[0]["messages"]["order"]) == 4


def test_a_preview_shows_only_the_owners_own_chats(client, chat, new_chat):
    def view_of(id):
        return TranscriptView(chat.workspace, ChatSession.open(chat.workspace, id), preview=view_of)

    say(chat, "First")
    say(own := new_chat(), "Second")
    theirs = ChatSession.new(Workspace.scratch(), chat.speaker)
    theirs.save()
    shown = Feed(view_of(chat.conversation.id), lambda: True)
    with client.websocket_connect("/feed") as socket:
        socket.send_json({"ticket": shown.ticket})
        socket.receive_json()
        socket.send_json({"preview": theirs.conversation.id})
        socket.send_json({"preview": own.conversation.id})
        assert socket.receive_json()["messages"]["opened"].startswith(own.conversation.id)
