"""How each interface is made to use each feature. A method returns the work that is timed."""

import re
from functools import partial

import httpx

import duologue
from benchmarks import screen
from benchmarks.rig import MODEL
from duologue.engine.chat import ChatSession, cast
from duologue.library.workspace import Workspace
from duologue.scenes import casting
from duologue.scenes.session import SceneSession
from duologue.store.access import Token
from tests.support.app import COMMAND

QUESTION = "When is breakfast?"


class Command:
    def __init__(self, rig):
        self._rig = rig

    def _run(self, *arguments, status=0):
        return partial(self._rig.run, COMMAND, *arguments, status=status)

    def reply(self, persona):
        return self._run("ask", "--persona", persona, QUESTION)

    def attach(self, file):
        return self._run("ask", "--attach", file, QUESTION)

    def scene(self, turns):
        return self._run("duet", "panel", "--turns", turns)

    def check(self, samples):
        return self._run("check", "yoda", "--samples", samples, status=1)

    def experiment(self, runs):
        return self._run("experiment", "debate", "--runs", runs)

    def load(self, file):
        return self._run("import", file)

    load_many = load

    def export(self, chat):
        return self._run("export", chat)


class Python:
    def reply(self, persona):
        return lambda: duologue.Chat(persona=persona, save=True).send(QUESTION)

    def attach(self, file):
        return lambda: duologue.Chat(save=True).send(QUESTION, attach=file)

    def scene(self, turns):
        return lambda: duologue.Duet("panel", turns=turns, save=True).run()

    def experiment(self, runs):
        return lambda: duologue.Experiment("debate", runs=runs, save=True).run()

    def load(self, file):
        return lambda: duologue.Chat(history=file, save=True)

    def export(self, chat):
        return lambda: duologue.Chat.resume(chat).export()


class Served:
    def __init__(self, rig, url):
        headers = {"Authorization": f"Bearer {rig.store.tokens.create(Token())}"}
        self._client = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)

    def reply(self, persona):
        body = {"model": persona, "messages": [{"role": "user", "content": QUESTION}]}
        post = partial(self._client.post, "/v1/chat/completions", json=body | {"stream": True})
        return lambda: post().raise_for_status()


class Page:
    """From the key or click that starts the work, until its result is on screen."""

    def __init__(self, url, page):
        self._url, self._page, self._workspace = url, page, Workspace.local()

    def _open(self, path):
        self._page.goto(self._url + path)
        self._page.get_by_placeholder("Search conversations").wait_for()
        screen.rest(self._page)

    def _fill(self, label, number):
        field = self._page.get_by_role("spinbutton", name=label)
        field.fill(str(number))
        field.blur()
        screen.rest(self._page)

    def _button(self, words):
        return self._page.get_by_role("button", name=re.compile(words)).last

    def _until(self, action, selector):
        there = "selector => document.querySelector(selector)"
        return lambda: (action(), self._page.wait_for_function(there, arg=selector, polling=20))

    def _until_text(self, action, words):
        return lambda: (action(), self._page.get_by_text(words).first.wait_for())

    def reply(self, persona):
        speaker = cast(self._workspace, self._workspace.personas.get(persona), persona)
        (chat := ChatSession.new(self._workspace, speaker)).save()
        self._open(f"/?c={chat.conversation.id}")
        self._page.locator(screen.BOX).fill(QUESTION)
        answered = '.holder:has(.own) ~ .holder .reply:not(.live) [data-action="copy"]'
        return self._until(partial(self._page.keyboard.press, "Enter"), answered)

    def attach(self, file):
        send = self.reply("assistant")
        self._page.locator(".stChatInput input[type=file]").set_input_files(file)
        screen.rest(self._page)
        self._page.locator(screen.BOX).focus()
        return send

    def scene(self, turns):
        scenario = self._workspace.scenarios.find("panel").value.altered(turns=turns)
        scenario = casting.with_models(self._workspace, scenario, MODEL)
        (scene := SceneSession.new(self._workspace, scenario)).save()
        self._open(f"/duet?c={scene.conversation.id}")
        return self._until(self._button("Resume").click, ".st-key-lead-replay-once")

    def check(self, samples):
        self._open("/checks?persona=yoda")
        self._page.get_by_text("Samples and limits").click()
        self._fill("Samples", samples)
        return self._until_text(self._button("Run checks").click, "The whole run")

    def experiment(self, runs):
        self._open("/experiments?scenario=debate")
        self._fill("Runs", runs)
        return self._until_text(self._button(r"Run \d+ scenes").click, "The whole experiment")

    def load(self, file):
        self._open("/personas")

        def drop_and_import():
            self._page.locator("input[type=file]").set_input_files(file)
            self._button(r"Import( [\d,]+)?$").click()

        return self._until_text(drop_and_import, "Imported")

    load_many = load

    def export(self, chat):
        self._open(f"/?c={chat}")
        self._button("Download").click()

        def download():
            with self._page.expect_download() as arriving:
                self._button("^JSON").click()
            arriving.value.path()

        return download

    def back_up(self, _):
        self._open("/settings")
        self._page.get_by_role("tab", name="Backup").click()
        return self._until_text(self._button("Make a backup").click, "Download backup")
