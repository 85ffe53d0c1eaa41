"""Having a model draft a scenario from one sentence."""

import re

from pydantic import ValidationError

from duologue.domain.persona import Persona
from duologue.domain.scenario import Curveball, Role, Scenario
from duologue.engine import model_call
from duologue.engine.model_call import Caller
from duologue.errors import FormatError
from duologue.library.workspace import Workspace
from duologue.providers.base import WireMessage

# Labelled lines and one worked example: small models manage these far better than JSON.
_TASK = (
    "You plan short scenes for two characters who want different things. Given an idea, fill in "
    "every label of the form, one to a line, in the language of the idea. Write nothing else."
)
_IDEA = "A ghost applies to haunt a hotel."
_EXAMPLE = """\
Title: Vacancy in room nine
Premise: A seaside hotel needs a ghost to draw in tourists. One has come for interview.
A name: The Owner
A character: You own a failing hotel. You are brisk, mean with money and hard to frighten.
A secret: The hotel will be pulled down in spring.
A closing: I have a boiler to kick. Do we have a deal?
B name: The Grey Lady
B character: You have been dead for two centuries. You are grand, touchy and out of practice.
B secret: You are afraid of the dark.
B closing: Dawn is coming, and I fade. What is your answer?
Opening: Do sit down, if you can. What experience have you with chains?
Curveball: All the lights go out.
Curveball: A guest walks in to complain that nothing has scared him."""

_FIELD = re.compile(
    r"^[ *_#-]{0,8}(title|premise|opening|curveball|[ab] (?:name|character|secret|closing))"
    r"[ \d*_]{0,8}:[ *_]*(\S.*)",
    re.IGNORECASE | re.MULTILINE,
)
_NEEDED = ("premise", "a name", "a character", "b name", "b character")


async def draft(workspace: Workspace, model: str, idea: str) -> Scenario:
    if not idea.strip():
        raise FormatError("Say in a sentence what the scene is about.")
    turns: list[WireMessage] = [
        {"role": "system", "content": _TASK},
        {"role": "user", "content": f"Idea: {_IDEA}"},
        {"role": "assistant", "content": _EXAMPLE},
        {"role": "user", "content": f"Idea: {idea.strip()}"},
    ]
    answer = await model_call.consult(
        Caller(workspace, "draft"), model, turns, name="Scenario draft"
    )
    found = [(label.lower(), text.strip()) for label, text in _FIELD.findall(answer.text)]
    fields = dict(reversed(found))
    unusable = FormatError(
        "The model's draft could not be read as a scenario. Try again, or choose a larger model."
    )
    if not all(label in fields for label in _NEEDED):
        raise unusable
    twists = [text for label, text in found if label == "curveball"]
    try:
        return Scenario(
            title=fields.get("title", idea.strip())[:200],
            premise=fields["premise"],
            opening=fields.get("opening", ""),
            turns=12,
            summary=True,
            a=_role(fields, "a"),
            b=_role(fields, "b"),
            curveballs=tuple(
                Curveball(turn=turn, text=text) for turn, text in zip((4, 8), twists, strict=False)
            ),
        )
    except ValidationError:
        raise unusable from None


def _role(fields: dict[str, str], side: str) -> Role:
    name = fields[f"{side} name"]
    return Role(
        persona=Persona(name=name, system=f"You are {name}. {fields[f'{side} character']}"),
        secret=fields.get(f"{side} secret", ""),
        closing=fields.get(f"{side} closing", ""),
    )
