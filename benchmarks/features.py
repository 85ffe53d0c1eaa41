"""Each feature through each interface that has it, on a small input and a large one."""

import os
import shutil
import time
from unittest import mock

import duologue
from benchmarks import imports, screen, stored
from benchmarks.documents import HOTEL
from benchmarks.interfaces import Command, Page, Python, Served
from benchmarks.rig import table, words
from tests.support.scripted import Reply


def features(rig, browser):
    """The server answers at once. An interface's method does its set-up, and returns the work."""
    length = 20

    def respond(messages):
        return Reply(chunks=[f" {word.strip('*')}" for word in words(length, time.time())])

    def chatgpt_export(megabytes):
        file = rig.folder / f"{time.time()}.json"
        imports.write_export(file, megabytes * 1e6, seed=file.name)
        return file

    def chat_of(size):
        return rig.history(size).partition("&")[0][4:]

    rig.scripted.respond, rig.scripted.window = respond, 131_072
    rig.env["DUOLOGUE_EMBEDDER"] = "none"
    shutil.copytree(HOTEL, rig.folder / "home" / "personas")
    (notes := rig.folder / "notes.txt").write_text(" ".join(words(50_000)))
    cases = [  # A title, the method, what makes its argument, and the tokens in a reply.
        ("A reply", "reply", lambda: "assistant", 20),
        ("Of 20,000 tokens", "reply", lambda: "assistant", 20_000),
        ("Of 200,000 tokens", "reply", lambda: "assistant", 200_000),
        ("From nine documents", "reply", lambda: "hotel", 20),
        ("With an MCP server's tools", "reply", lambda: "host", 20),
        ("With a 50,000-word attachment", "attach", lambda: notes, 20),
        ("A scene of four: 10 turns", "scene", lambda: 10, 20),
        ("500 turns", "scene", lambda: 500, 20),
        ("Three checks: once", "check", lambda: 1, 20),
        ("100 times", "check", lambda: 100, 20),
        ("An experiment: 10 runs", "experiment", lambda: 10, 20),
        ("100 runs", "experiment", lambda: 100, 20),
        ("Import: one chat", "load", lambda: chatgpt_export(0), 20),
        ("10 MB", "load_many", lambda: chatgpt_export(10), 20),
        ("Export: 10 messages", "export", lambda: chat_of(10), 20),
        ("20,000", "export", lambda: chat_of(20_000), 20),
        ("A backup, with 2,000 more chats", "back_up", lambda: stored.fill(rig.store, 2000), 20),
    ]
    with (
        mock.patch.dict(os.environ, rig.env, clear=True),
        rig.serving("Duologue") as (url, _),
        screen.tab(browser) as page,
    ):
        interfaces = Page(url, page), Command(rig), Python(), Served(rig, url)
        for interface in interfaces:
            interface.reply("assistant")()
        duologue.Experiment("debate", runs=1).run()  # Python's times leave out its imports.
        table("Seconds for", "Page", "Command", "Python", "/v1", heading=True)
        for title, method, argument, length in cases:  # noqa: B007 - `respond` reads it.
            methods = (getattr(interface, method, None) for interface in interfaces)
            table(title, *(_seconds(each(argument())) if each else "–" for each in methods))


def _seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


PARTS = (features,)
