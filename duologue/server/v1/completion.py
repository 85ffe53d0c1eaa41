"""What a client asks for, and the chat that it stands for."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import from_json

from duologue.domain.base import ReplyLimit, Temperature
from duologue.domain.conversation import ASSISTANT, Conversation, Speaker
from duologue.domain.message import NARRATOR, USER, Kind, Message
from duologue.domain.parts import Text
from duologue.domain.persona import Sampling
from duologue.engine.chat import title_of
from duologue.engine.session import MAX_TEXT
from duologue.errors import explain
from duologue.providers.base import ModelInfo
from duologue.server.v1.errors import ApiError, unsupported

MAX_MESSAGES = 10_000

_SPEAKERS = {"user": USER, "assistant": ASSISTANT}
#: Parameters that are taken only with a value that asks for nothing.
_IDLE: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "logprobs": (False,),
    "logit_bias": ({},),
    "store": (False,),
    "tools": ([],),
    "tool_choice": ("auto",),
    "parallel_tool_calls": (True, False),
    "response_format": ({"type": "text"},),
    "modalities": (["text"],),
}
#: Labels for the client's own records, which ask for nothing whatever their value.
_LABELS = ("user", "metadata", "safety_identifier", "prompt_cache_key")


def _text(content: Any) -> Any:
    if not isinstance(content, list):
        return "" if content is None else content
    if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        raise ValueError("only parts of the type text are supported")
    return "\n".join(str(part.get("text", "")) for part in content)


class _Turn(BaseModel, defer_build=True):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[str, BeforeValidator(_text), Field(max_length=MAX_TEXT)] = ""


class _StreamOptions(BaseModel, defer_build=True):
    include_usage: bool = False


class Completion(Sampling):
    model: str = Field(max_length=300)
    messages: list[_Turn] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool = False
    stream_options: _StreamOptions = Field(default_factory=_StreamOptions)
    temperature: Temperature | None = None
    max_tokens: ReplyLimit | None = None
    max_completion_tokens: ReplyLimit | None = None
    tool_choice: Literal["none"] | None = None

    @classmethod
    def read(cls, body: bytes) -> "Completion":
        try:
            given = from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise ApiError(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
        if not isinstance(given, dict):
            raise ApiError(400, "invalid_json", "The body must be a JSON object.")
        fields = {
            name: [value] if name == "stop" and isinstance(value, str) else value
            for name, value in given.items()
            if not (value is None or name in _LABELS or value in _IDLE.get(name, ()))
        }
        if unknown := sorted(fields.keys() - cls.model_fields.keys()):
            raise unsupported(unknown[0][:100])
        try:
            asked = cls.model_validate(fields)
        except ValidationError as error:
            param = str(error.errors()[0]["loc"][0])
            raise ApiError(400, "invalid_value", f"{explain(error)}.", param) from None
        spoken = [turn for turn in asked.messages if turn.role in _SPEAKERS]
        if not (spoken and spoken[-1].role == "user" and spoken[-1].content.strip()):
            message = "The last message must be the user's, and not blank."
            raise ApiError(400, "invalid_value", message, "messages")
        return asked

    def require_of(self, info: ModelInfo) -> None:
        """Refuse a setting that the persona's model would go without."""
        lacking = [name for name in self._sampling() if name not in info.takes_sampling]
        if self.temperature is not None and not info.takes_temperature:
            lacking.append("temperature")
        if (self.max_completion_tokens or self.max_tokens) and not info.takes_max_tokens:
            lacking.append("max_completion_tokens" if self.max_completion_tokens else "max_tokens")
        if lacking:
            raise unsupported(lacking[0], "This persona's model does not take it.")
        if (self.temperature or 0) > info.max_temperature:
            message = f"This persona's temperature can be at most {info.max_temperature:g}."
            raise ApiError(400, "invalid_value", message, "temperature")

    def as_chat(self, speaker: Speaker) -> Conversation:
        """The client's system messages follow the persona's prompt, and never replace it."""
        turns = [turn for turn in self.messages if turn.content.strip()]
        first = next(at for at, turn in enumerate(turns) if turn.role in _SPEAKERS)
        prompts = [speaker.persona.system, *(turn.content for turn in turns[:first])]
        sampling = speaker.persona.sampling.model_copy(update=self._sampling())
        changes = {"system": "\n\n".join(filter(None, prompts)), "sampling": sampling}
        if self.tool_choice:
            changes |= {"tools": (), "mock_tools": ()}
        limits = speaker.max_tokens, self.max_tokens, self.max_completion_tokens
        speaker = speaker.altered(
            persona=speaker.persona.model_copy(update=changes),
            temperature=speaker.temperature if self.temperature is None else self.temperature,
            max_tokens=min(filter(None, limits), default=None),
        )
        title = title_of(next(turn.content for turn in turns if turn.role == "user"))
        messages, tip = {}, None
        for turn in turns[first:]:
            who = _SPEAKERS.get(turn.role, NARRATOR)
            kind: Kind = "direction" if who == NARRATOR else "speech"
            message = Message(parent=tip, speaker=who, kind=kind, parts=(Text(turn.content),))
            messages[message.id], tip = message, message.id
        # With one seed, macros that vary give the same prompt for each turn of a client's chat.
        cast = {ASSISTANT: speaker}
        return Conversation(title=title, speakers=cast, seed=0, messages=messages, tip=tip)

    def _sampling(self) -> dict[str, object]:
        """A penalty of 0 and a top_p of 1 are what clients send to mean nothing."""
        given = {
            name: getattr(self, name)
            for name in Sampling.model_fields.keys() & self.model_fields_set
        }
        idle = {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "stop": ()}
        return {name: value for name, value in given.items() if idle.get(name) != value}
