"""From a scenario's roles to a conversation's speakers, and back."""

from duologue.domain.conversation import Conversation, Memory, Speaker
from duologue.domain.message import Side
from duologue.domain.persona import Persona
from duologue.domain.scenario import SIDES, Role, Scenario, other
from duologue.engine.chat import cast
from duologue.library.scenarios import persona_of
from duologue.library.workspace import Workspace


def speakers(workspace: Workspace, scenario: Scenario) -> dict[Side, Speaker]:
    a, b = (_speaker(workspace, scenario.role(side)) for side in SIDES)
    if a.persona.name.casefold() == b.persona.name.casefold():
        twin = {"name": f"{b.persona.name[:198]} 2", "nickname": b.persona.called}
        b = b.changed(persona=b.persona.model_copy(update=twin))
    return {"a": a, "b": b}


def _speaker(workspace: Workspace, role: Role) -> Speaker:
    persona, persona_id = persona_of(workspace.library, role)
    chosen = role.model_dump(include={"model", "temperature", "max_tokens"}, exclude_none=True)
    if role.model:
        usual = {"temperature": persona.temperature, "max_tokens": persona.max_tokens}
        speaker = Speaker(persona=persona, persona_id=persona_id).changed(**usual)
    else:
        speaker = cast(workspace, persona, persona_id)
        chosen.pop("model", None)
    return speaker.changed(memory=Memory(window=role.window), **chosen)


def briefed(conversation: Conversation, scenario: Scenario, side: Side) -> Persona:
    """A side's prompt, with the premise and its own secret. With neither, it is as written."""
    persona = conversation.speakers[side].persona.prompt_only()
    partner = conversation.speakers[other(side)].persona.called
    parts = [persona.system]
    if premise := scenario.premise.strip():
        parts.append(f"The scene: {premise}")
        parts.append(
            f"You are {persona.called}, talking with {partner}. Write only your own next line. "
            "Text in square brackets is stage direction: act on it, and do not quote it."
        )
    if secret := scenario.role(side).secret.strip():
        parts.append(f"Known only to you: {secret}")
    return persona.model_copy(update={"system": "\n\n".join(filter(None, parts))})


def as_played(conversation: Conversation, scenario: Scenario) -> Scenario:
    for side, speaker in conversation.speakers.items():
        scenario = scenario.recast(
            side,
            persona=speaker.persona,
            model=speaker.model or None,
            temperature=speaker.temperature,
            max_tokens=speaker.max_tokens,
            window=speaker.memory.window,
        )
    return scenario


def overridden(
    scenario: Scenario, model: str | tuple[str, str] | None, **given: object
) -> Scenario:
    """The scenario with other models and settings, where they are not None."""
    if model:
        for side, name in zip(SIDES, [model] * 2 if isinstance(model, str) else model, strict=True):
            scenario = scenario.recast(side, model=name)
    return scenario.changed(**{key: value for key, value in given.items() if value is not None})
