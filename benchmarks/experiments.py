"""Conversations of ten turns between two speakers, 16 at once, with everything saved."""

import itertools
import time
from statistics import median

from benchmarks.installing import PEERS, installed
from benchmarks.rig import table, words
from tests.support.app import COMMAND

ANSWER_SECONDS = 0.05
ROUNDS = 3
SCENARIO = """
title = "Talk"
opening = "Hello."
turns = 10
nudge = false
a.persona = { name = "Ann", system = "You are Ann." }
b.persona = { name = "Bo", system = "You are Bo." }
"""


def experiments(rig):
    calls = itertools.count()

    def respond(messages):
        time.sleep(ANSWER_SECONDS)
        return " ".join(words(20, next(calls)))

    def timed(command, runs):
        before = next(calls)
        figures = rig.run(*command, runs)
        assert next(calls) - before - 1 == 10 * runs, "It did not make ten calls for each run."
        return figures

    rig.scripted.respond, rig.scripted.strict = respond, False
    (rig.folder / "talk.toml").write_text(SCENARIO)
    commands = {
        "Duologue": [COMMAND, "experiment", "talk.toml", "--runs"],
        "AutoGen": [installed("autogen") / "python", PEERS / "autogen_talks.py"],
        "Inspect": [installed("inspect") / "python", PEERS / "inspect_talks.py"],
    }
    rounds = [{name: timed(each, 100) for name, each in commands.items()} for _ in range(ROUNDS)]
    table("Tool", "Conversations", "Seconds", "CPU seconds", "Peak MB", heading=True)
    for name in commands:
        table(name, 100, *map(median, zip(*(each[name] for each in rounds), strict=True)))
    table("Duologue", "1,000", *timed(commands["Duologue"], 1000))


PARTS = (experiments,)
