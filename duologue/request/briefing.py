"""What a speaker in a scene is told besides its own prompt."""

from duologue.domain.conversation import Conversation
from duologue.domain.message import SpeakerId
from duologue.domain.persona import Persona


def briefed(conversation: Conversation, speaker: SpeakerId) -> Persona:
    """A speaker's prompt, with the premise and its own secret. With neither, it is as written."""
    persona = conversation.speakers[speaker].persona.prompt_only()
    if not (scenario := conversation.scenario):
        return persona
    parts = [persona.system]
    if premise := scenario.premise.strip():
        parts.append(f"The scene: {premise}")
        parts.append(
            f"You are {persona.called}, talking with {conversation.partner_of(speaker)}. "
            "Write only your own next line. "
            "Text in square brackets is stage direction: act on it, and do not quote it."
        )
    if secret := scenario.roles[speaker].secret.strip():
        parts.append(f"Known only to you: {secret}")
    return persona.model_copy(update={"system": "\n\n".join(filter(None, parts))})
