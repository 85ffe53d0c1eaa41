"""A scene played to its end with nobody watching: no threads, and nothing saved."""

import math
from typing import NamedTuple

from duologue.domain.conversation import Conversation
from duologue.domain.cue import Ending
from duologue.domain.message import Message
from duologue.domain.scenario import Scenario
from duologue.engine.loop import SessionLoop
from duologue.engine.model_call import Caller
from duologue.library.workspace import Workspace
from duologue.scenes import casting, cues, progress
from duologue.scenes.policy import ScenePolicy, StopRule


class Result(NamedTuple):
    ending: Ending
    error: str = ""  # Why it failed, if it did.


def begin(workspace: Workspace, scenario: Scenario, seed: int | None = None) -> Conversation:
    """Cast a scenario and say its opening line. `seed` is for its macros."""
    conversation = Conversation(
        kind="duet",
        title=scenario.title,
        speakers=casting.speakers(workspace, scenario),
        scenario=scenario,
        seed=seed,
    )
    for message in cues.opening(conversation, scenario):
        message.parent = conversation.tip
        conversation.add(message)
    return conversation


def fork(source: Conversation, message_id: str | None, **changes: object) -> Conversation:
    """A new conversation with copies of the lines up to one, which count as having cost nothing.

    `changes` replace the source's fields, such as its `seed`, `scenario` or `speakers`.
    """
    own = {"id", "created", "tip", "messages", "prompts"}
    conversation = Conversation.model_validate(
        {name: value for name, value in source if name not in own} | changes
    )
    for message in reversed(list(source.lineage(message_id))):
        kept = {name: value for name, value in message if name not in ("id", "receipt")}
        conversation.add(Message.model_validate(kept | {"parent": conversation.tip}))
    return conversation


async def play(caller: Caller, conversation: Conversation, stop: StopRule | None = None) -> Result:
    """Go on from the tip, filling in the conversation. A model's failure is returned."""
    policy = ScenePolicy(math.inf, stop)
    await SessionLoop(caller, conversation, policy).run()
    if error := progress.error(conversation):
        return Result("failed", error)
    now = progress.read(conversation.branch(), casting.scenario_of(conversation))
    return Result(now.ending or "stopped")
