"""A record of instruction data: Alpaca's `instruction`, `input` and `output`, and its relatives."""

from duologue.formats.chats import messages
from duologue.formats.chats.builder import ChatBuilder, Line, stable_id
from duologue.formats.found import Item, Record
from duologue.formats.loose import Loose, get

TITLE = "Alpaca"


class _Example(Loose):
    system: str = ""
    history: tuple[tuple[str, str], ...] = ()
    instruction: str = ""
    prompt: str = ""
    input: str = ""
    context: str = ""
    output: str = ""
    response: str = ""
    completion: str = ""
    chosen: str = ""


def matches(record: Record) -> bool:
    def has(*keys: str) -> bool:
        return any(isinstance(get(record, key), str | int | float) for key in keys)

    return has("instruction", "prompt") and has("output", "response", "completion", "chosen")


def read(record: Record, name: str) -> list[Item]:
    example = _Example.model_validate(record)
    asked = [example.instruction or example.prompt, example.input or example.context]
    question = "\n\n".join(text for text in asked if text.strip())
    answer = example.output or example.response or example.completion or example.chosen
    exchanges = [*example.history, (question, answer)]
    builder = ChatBuilder(stable_id("alpaca", example.system, exchanges))
    builder.system = example.system
    for exchange in exchanges:
        for role, text in zip(("user", "assistant"), exchange, strict=True):
            if line := builder.unless_blank(Line(messages.role_of(role), text)):
                builder.say(line)
    return [builder.item(extra={})]
