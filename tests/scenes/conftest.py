import itertools

import pytest

from duologue.domain.persona import Persona
from duologue.domain.scenario import Role, Scenario
from duologue.scenes import progress
from duologue.scenes.session import SceneSession
from tests.support import PATIENCE

MODEL = "ollama:scripted"


def scenario(a=(), b=(), **fields):
    """Ann opens, so Bob has the odd turns."""
    roles = {
        side: Role(**{"persona": persona, "model": MODEL, **dict(given)})
        for side, persona, given in (
            ("a", Persona(name="Ann", system="You are Ann."), a),
            ("b", Persona(name="Bob", system="You are Bob."), b),
        )
    }
    return Scenario(**{"title": "Test", "opening": "Hello.", "turns": 4, **roles, **fields})


def finish(duet):
    assert duet.job.wait(PATIENCE)
    duet.job.result()
    return duet


def texts(duet):
    return [message.text for message in duet.conversation.branch()]


def turns(duet):
    return progress.turns(duet.conversation)


def sent_to(scripted, name):
    """All the requests that one side made, as one text."""
    own = [r for r in scripted.requests if r.messages[0]["content"].startswith(f"You are {name}")]
    assert own
    return "\n".join(message["content"] for request in own for message in request.messages)


@pytest.fixture(autouse=True)
def numbered_lines(isolation, scripted):
    numbers = itertools.count(1)
    scripted.respond = lambda messages: f"Line {next(numbers)}."


@pytest.fixture
def new(workspace):
    return lambda **fields: SceneSession.new(workspace, scenario(**fields))


@pytest.fixture
def run(new):
    def play(count=float("inf"), **fields):
        duet = new(**fields)
        duet.play(count)
        return finish(duet)

    return play


def ensemble(*names, roles=(), **fields):
    """A cast whose ids are its names in lower case. "Me" is the user. The first opens."""
    cast = [
        {"id": name.lower(), **dict(roles).get(name.lower(), {})}
        | (
            {"user": True, "name": "Me"}
            if name == "Me"
            else {"persona": Persona(name=name, system=f"You are {name}."), "model": MODEL}
        )
        for name in names
    ]
    return Scenario(**{"title": "Test", "opening": "Hello.", "turns": 6, "cast": cast, **fields})


def play(duet, count=float("inf")):
    duet.play(count)
    return finish(duet)


def voices(duet):
    """Who took each turn."""
    return [turn.speaker for turn in turns(duet)]


@pytest.fixture
def stage(workspace):
    return lambda *names, **fields: SceneSession.new(workspace, ensemble(*names, **fields))
