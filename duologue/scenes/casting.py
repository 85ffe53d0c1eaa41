"""From a scenario's roles to a conversation's speakers, and back."""

from collections import Counter
from collections.abc import Collection

from duologue.domain.conversation import Conversation, Memory, Speaker
from duologue.domain.message import SpeakerId
from duologue.domain.scenario import Role, Scenario, cast_fields
from duologue.engine.chat import cast
from duologue.errors import LimitError
from duologue.library.scenarios import persona_of
from duologue.library.workspace import Workspace


def speakers(workspace: Workspace, scenario: Scenario) -> dict[SpeakerId, Speaker]:
    """A persona who plays twice is numbered, so that the transcript tells the two apart."""
    found, seen = {}, Counter[str]()
    for key, role in scenario.roles.items():
        speaker = _speaker(workspace, role)
        persona = speaker.persona
        seen[persona.name.casefold()] += 1
        if (count := seen[persona.name.casefold()]) > 1:
            twin = persona.altered(name=f"{persona.name[:198]} {count}", nickname=persona.called)
            speaker = speaker.altered(persona=twin)
        found[key] = speaker
    return found


def _speaker(workspace: Workspace, role: Role) -> Speaker:
    persona, persona_id = persona_of(workspace.personas, role)
    chosen = role.model_dump(include={"model", "temperature", "max_tokens"}, exclude_none=True)
    if role.model:
        usual = {"temperature": persona.temperature, "max_tokens": persona.max_tokens}
        speaker = Speaker(persona=persona, persona_id=persona_id).altered(**usual)
    else:
        speaker = cast(workspace, persona, persona_id)
        chosen.pop("model", None)
    return speaker.altered(memory=Memory(window=role.window), **chosen)


def scenario_of(conversation: Conversation) -> Scenario:
    """A scene from a file may have come without one."""
    if conversation.scenario:
        return conversation.scenario
    roles = {key: Role(persona=speaker.persona) for key, speaker in conversation.speakers.items()}
    title = conversation.title[:200].strip() or "Duet"
    return Scenario.model_validate({"title": title, **cast_fields(roles)})


def has_secrets(conversation: Conversation, speaker: SpeakerId) -> bool:
    """Whether a speaker has been told anything that the others have not."""
    told = (m for m in conversation.branch() if m.private and speaker in (m.audience or ()))
    return bool(scenario_of(conversation).roles[speaker].secret.strip()) or any(told)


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


def require_chosen_models(
    workspace: Workspace, scenario: Scenario, given: Collection[str] = ()
) -> None:
    """A file from elsewhere can name any model, and must not be able to run up a bill.

    `given` are the models that the caller named.
    """
    for key, role in scenario.roles.items():
        model = role.model
        if not model or role.user or model in given or workspace.may_use(model):
            continue
        if model != workspace.default_model():
            raise LimitError(
                f'The scenario gives "{key}" the model {model}, which may cost money, and a file '
                f"cannot choose that for you. To use it, pass --model {model} (in Python, "
                f'model="{model}"), or pick it once in the app.'
            )


def overridden(
    scenario: Scenario, model: str | tuple[str, str] | None, **given: object
) -> Scenario:
    """The scenario with other models and settings, where they are not None."""
    if model:
        models = [model] * len(scenario.roles) if isinstance(model, str) else model
        for side, name in zip(scenario.roles, models, strict=True):
            scenario = scenario.recast(side, model=name)
    return scenario.altered(**{key: value for key, value in given.items() if value is not None})
