"""The interface of a provider: the request that it takes, and the outputs that it streams."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from pydantic import JsonValue

from duologue.domain.connection import Connection
from duologue.domain.parts import Part, Text, Thinking, ToolCall
from duologue.domain.persona import Sampling
from duologue.domain.receipt import Source, Usage
from duologue.domain.tool import Tool
from duologue.errors import ProviderError

#: The context window that is assumed when a model's is not known.
ASSUMED_WINDOW = 8192

Settings = dict[str, JsonValue]
#: Keys in a request's settings that are not sent. They tell `body` to add prompt-cache markers to
#: the messages, and to label each answer with its phase.
MARK_CACHE, MARK_PHASES = "duologue_cache", "duologue_phases"
#: Pictures' bytes by key. With None, as for "What was sent", each picture is a placeholder.
Blobs = Mapping[str, bytes] | None


class WireMessage(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str
    #: Present only if there are any. A user's turn may have pictures. A model's may have tool
    #: calls, each with its result, and the thinking that has to be sent back with them.
    parts: NotRequired[tuple[Part, ...]]


@dataclass(frozen=True)
class Request:
    """One call to a model.

    `messages` has at most one system turn, then alternating turns that start and end with the
    user's. No turn is blank unless it has parts. A turn with tool calls includes their results,
    so it may be last, or be followed by another of the model's. For a model that `continues`, the
    last turn may be the start of its reply.
    """

    model: str  # Without the provider's prefix.
    messages: list[WireMessage]
    window: int
    room: int  # What the window has left for the reply, for servers that must be given a cap.
    temperature: float | None = None
    max_tokens: int | None = None
    sampling: Sampling = field(default_factory=Sampling)
    tools: tuple[Tool, ...] = ()
    schema: dict[str, JsonValue] | None = None  # The JSON schema that the reply must meet.
    blobs: Mapping[str, bytes] = field(default_factory=dict)  # The pictures' bytes, by key.
    uses_host_key: bool = False  # Whether the call is billed to an account of the host's.
    vary_wording: bool = False  # Steer away from earlier phrases, if the provider can.

    def sampled(self, **names: str) -> Settings:
        """The sampling settings that are set, by name. `names` renames them for a protocol."""
        chosen = {"temperature": self.temperature, **vars(self.sampling)}
        chosen["stop"] = list(self.sampling.stop) or None
        return {names.get(name, name): value for name, value in chosen.items() if value is not None}


class PictureLimits(NamedTuple):
    """The most that a service takes in one request. The defaults suit nearly every service."""

    pictures: int = 50
    request_bytes: int = 20 * 10**6


@dataclass(frozen=True)
class ModelInfo:
    window: int = ASSUMED_WINDOW
    window_known: bool = False  # If False, `window` is the service's default.
    max_window: int | None = None  # The most that a user may raise the window to.
    takes_system: bool = True
    has_system_role: bool = True  # If not, its system prompt goes in the first user turn.
    takes_temperature: bool = True
    takes_max_tokens: bool = True
    takes_tools: bool = True  # If not, they are described in its prompt.
    takes_schema: bool = True  # If not, a reply's schema is given in the prompt.
    takes_pictures: bool | None = None  # None if that is not known.
    picture_limits: PictureLimits = field(default_factory=PictureLimits)
    takes_sampling: frozenset[str] = frozenset(Sampling.model_fields)
    parallel: int = 16  # How many calls its server can usefully take at once.
    continues: bool = False  # It can complete a reply whose start ends the request.
    #: Whether its replies start with thinking that has no opening tag. None until it is probed.
    thinks_untagged: bool | None = None
    max_temperature: float = 2.0
    missing: bool = False  # It must be downloaded, or pulled, before it can answer.
    download_bytes: int | None = None

    def with_window(self, window: int | None) -> "ModelInfo":
        return replace(self, window=window, window_known=True) if window else self


@dataclass
class DownloadProgress:
    """How far a download has come. The provider fills it in while a page watches."""

    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Sent:
    """A request is going out. `settings` is all of its body but the messages, and has no key.

    With the request's messages, it is enough for `wire_body` to make that body again.
    """

    protocol: str
    settings: Settings


@dataclass(frozen=True)
class Notice:
    """A setting was changed or did not apply."""

    text: str


@dataclass(frozen=True)
class End:
    """The service has said that the reply ended, and why."""

    reason: Literal["complete", "length"]


Output = Sent | Text | Thinking | ToolCall | Notice | Source | Usage | End


class Provider(ABC):
    """One connection to a service. Its methods run on the loop in `duologue.jobs`.

    They raise nothing but ProviderError. Import a vendor's library when the provider is made, and
    not at the top of its module, because "What was sent" calls `body` without making one.
    """

    def __init__(self, connection: Connection, *, env_headers: bool = False) -> None:
        """`env_headers` lets a vendor's header variables, such as OPENAI_ORG_ID, apply."""
        self._connection = connection

    @staticmethod
    @abstractmethod
    def body(settings: Settings, messages: Sequence[WireMessage], blobs: Blobs) -> dict[str, Any]:
        """Builds a request's body, exactly as it is sent."""

    @abstractmethod
    async def list_models(self) -> list[str]:
        """The chat models on offer, without the provider's prefix."""

    @abstractmethod
    async def describe(self, model: str) -> ModelInfo:
        """What can be learnt of a model without loading or downloading it."""

    async def prepare(self, model: str) -> ModelInfo:
        """Describe a model that is about to be used, loading it if that tells more."""
        return await self.describe(model)

    async def download(self, model: str, progress: DownloadProgress) -> None:
        raise ProviderError("setup", "Only Ollama's and built-in models can be downloaded.")

    def runs_in_cloud(self, model: str) -> bool:
        """Whether a local server has reported that it passes this model on to a paid service."""
        return False

    def priced_as(self, model: str) -> str:
        """The model's name in its vendor's price list."""
        return model

    @abstractmethod
    def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        """Yield Sent before each attempt, then the reply. With no End, the reply was cut short.

        The request has already been fitted to what `prepare` said the model can do.
        Cancelling or closing the generator closes the connection.
        """
