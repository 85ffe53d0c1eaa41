"""Each feature from the command line and from Python, on a small input and a large one."""

import json
import os
import time
from collections import defaultdict
from statistics import median
from unittest import mock

import duologue
from benchmarks.documents import HOTEL
from benchmarks.installing import installed
from benchmarks.rig import MODEL, table, words
from duologue.jobs import Job
from duologue.library.workspace import Workspace
from duologue.scenes import casting
from duologue.scenes.session import SceneSession
from tests.support.app import COMMAND
from tests.support.scripted import Reply

ROUNDS = 11


def ask(rig):
    server = rig.scripted.env["OPENAI_BASE_URL"]
    models = [{"model_id": "ours", "model_name": "scripted", "api_base": server}]
    (rig.folder / "extra-openai-models.yaml").write_text(json.dumps(models))
    cases = {
        "duologue ask": ([COMMAND, "ask", "Hello"], {}),
        "The released duologue ask": (
            [installed("released") / "duologue", "ask", "Hello"],
            rig.old,
        ),
        "llm": (
            [installed("llm") / "llm", "-m", "ours", "Hello"],
            {"LLM_USER_PATH": str(rig.folder)},
        ),
        "duologue --help": ([COMMAND, "--help"], {}),
        "Python and click alone": ([COMMAND.with_name("python"), "-c", "import click"], {}),
    }
    taken = defaultdict(list)
    for name, (command, env) in [*cases.items()] * ROUNDS:
        taken[name].append(rig.run(*command, **env)[0])
    table("Command", "Seconds", heading=True)
    for name, times in taken.items():
        table(name, median(times))


def features(rig):
    """Python's times leave out its imports. The server answers at once."""
    rig.scripted.window, length = 131_072, {"tokens": 20}

    def respond(messages):
        chosen = words(length["tokens"], time.time())
        return Reply(chunks=[f" {word.strip('*')}" for word in chosen])

    rig.scripted.respond = respond
    hotel, question = HOTEL / "hotel.toml", "When is breakfast?"
    (notes := rig.folder / "notes.txt").write_text(" ".join(words(50_000)))
    cases = [
        ("A reply", 20, ["ask", "Hi"], lambda: duologue.Chat(save=True).send("Hi")),
        ("A reply of 20,000 tokens", 20_000, ["ask", "Hi"], None),
        ("A reply of 200,000 tokens", 200_000, ["ask", "Hi"], None),
        (
            "With a 50,000-word attachment",
            20,
            ["ask", "-a", notes, "Hi"],
            lambda: duologue.Chat(save=True).send("Hi", attach=notes),
        ),
        (
            "With nine documents, by keywords",
            20,
            ["ask", "-p", hotel, question],
            lambda: duologue.Chat(persona=hotel, save=True).send(question),
        ),
        (
            "With an MCP server's tools",
            20,
            ["ask", "-p", "host", question],
            lambda: duologue.Chat(persona="host", save=True).send(question),
        ),
        (
            "A scene of four, 10 turns",
            20,
            ["duet", "panel", "--turns", 10],
            lambda: list(duologue.Duet("panel", turns=10, save=True).run()),
        ),
        (
            "A scene of four, 500 turns",
            20,
            ["duet", "panel", "--turns", 500],
            lambda: list(duologue.Duet("panel", turns=500, save=True).run()),
        ),
        (
            "An experiment of 20 runs",
            20,
            ["experiment", "debate", "--runs", 20],
            lambda: duologue.Experiment("debate", runs=20, save=True).run(),
        ),
    ]
    table("Seconds for", "Command line", "Python", heading=True)
    rig.env["DUOLOGUE_EMBEDDER"], call = "none", None
    with mock.patch.dict(os.environ, rig.env, clear=True):
        duologue.Chat().send("Warm up")
        for name, length["tokens"], arguments, own in cases:
            call, began = own or call, time.perf_counter()
            call()
            in_python = time.perf_counter() - began
            table(name, rig.run(COMMAND, *arguments)[0], in_python)


def turns(rig):
    """Our own CPU time for a turn of a scene, with the server's left out."""
    rig.scripted.respond = lambda messages: " ".join(words(40, time.time()))
    table("Speakers", "Turn", "CPU ms a turn", heading=True)
    with mock.patch.dict(os.environ, rig.env, clear=True):
        workspace = Workspace.local()

        def scene(cast, played):
            among = casting.among([workspace.personas.get("terse")] * cast)
            scenario = casting.with_models(workspace, among.altered(turns=1000, nudge=False), MODEL)
            session = SceneSession.new(workspace, scenario)
            session.play(played)
            session.job.result()
            return session

        long = scene(8, 960)
        pairs = [(_cpu_of_turn(scene(2, 9)), _cpu_of_turn(long)) for _ in range(40)]
    for case, times in zip(((2, 10), (8, "1,000")), zip(*pairs, strict=True), strict=True):
        table(*case, 1000 * median(times))


def _cpu_of_turn(scene):
    async def used():
        return time.thread_time()

    began, here = Job(used()).result(), time.thread_time()
    scene.step()
    scene.job.result()
    return Job(used()).result() - began + time.thread_time() - here


PARTS = (ask, features, turns)
