"""One node of a conversation, and the receipt that a generated one carries."""

import secrets
import time
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from duologue.domain.persona import Frozen

#: A persona's place in a conversation. A chat has only "a".
Side = Literal["a", "b"]
Voice = Literal["user", "a", "b", "narrator"]

Kind = Literal[
    "speech",
    "direction",  # Narration or a whisper: sent, but in nobody's voice.
    "note",  # Shown to the reader and never sent, such as a duet's closing summary.
    "summary",  # Stands in for its parent and all before it. It is never on a branch.
]

#: A running reply is saved as "interrupted", so that a crash leaves the truth behind.
#: "failed" means that no text came.
Status = Literal["complete", "length", "stopped", "interrupted", "failed"]


def new_id() -> str:
    return secrets.token_hex(12)


class Usage(Frozen):
    """Token counts. Cached and reasoning tokens are parts of the totals, not additions."""

    input_tokens: int = Field(ge=0, lt=2**31)
    output_tokens: int = Field(ge=0, lt=2**31)
    estimated: bool = False
    cached_tokens: int = Field(default=0, ge=0, lt=2**31)
    reasoning_tokens: int = Field(default=0, ge=0, lt=2**31)


class Source(Frozen):
    """Something an agent drew on: a knowledge-base passage, or an action that it called."""

    kind: Literal["citation", "action"]
    title: str
    detail: str = ""


class Recipe(Frozen):
    """References from which a request's messages can be made again."""

    prompt: str  # A key of Conversation.prompts.
    user_name: str
    first: str | None = None  # Where the unbroken history starts; None if nothing was cut.
    pinned: tuple[str, ...] = ()  # Messages before `first` that were sent all the same.
    summary: str | None = None
    lore: tuple[int, ...] = ()  # Places in the lorebook of the entries that were sent.
    carried: int = 0  # How many characters of the reply were there already, to be continued.
    carried_from: int = 0  # Where the part of those that was sent starts.
    window: int
    budget: int  # The most that the request was allowed to take.
    turns: int | None = None  # The limit on earlier exchanges, if there was one.
    tokens: dict[str, int]  # tiktoken's count by part, before any correction.


class Receipt(BaseModel):
    """How a reply was made. An imported reply has only what its file told."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    model: str = ""
    recipe: Recipe | None = None
    brief: tuple[str, str] | None = None  # In place of a recipe: a system and a user message.
    protocol: str = ""
    settings: dict[str, JsonValue] = {}  # The request as it went out, less its messages.
    usage: Usage | None = None
    cost: float | None = None  # Estimated US dollars; None if the price is unknown.
    first_token_seconds: float | None = None
    seconds: float | None = None
    notices: list[str] = []  # What was changed or did not apply, such as a refused temperature.
    sources: list[Source] = []
    thinks_untagged: bool = False  # The model's thinking came with a closing tag alone.
    error: str = ""
    fault: str = ""


class Message(BaseModel):
    """Once finished, only `pinned` ever changes. An edit is a new sibling."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    id: str = Field(default_factory=new_id, min_length=1, max_length=200)
    parent: str | None = None
    speaker: Voice
    kind: Kind = "speech"
    name: str = ""  # The speaker's name at the time.
    text: str = ""
    reasoning: str = ""  # Shown apart and never sent.
    raw: str = ""  # All that the model wrote, where `text` is only a part of it.
    audience: Side | None = None  # The only side that receives this, if not both.
    label: str = ""  # What part this plays in a duet, such as "curveball".
    remember: bool = True  # If False, it is shown but left out of later requests.
    pinned: bool = False
    status: Status = "complete"
    receipt: Receipt | None = None
    created: float = Field(default_factory=time.time, allow_inf_nan=False)
    extra: dict[str, JsonValue] = {}  # What an imported file held besides.

    def snapshot(self) -> "Message":
        """A copy that a running reply cannot change."""
        return self.model_copy(update={"receipt": self.receipt and self.receipt.model_copy()})

    def thought_on(self, model: str) -> bool:
        """Whether this shows that a model thinks first, which counts against a reply limit."""
        receipt = self.receipt
        if not receipt or receipt.model != model:
            return False
        return bool(self.reasoning or (receipt.usage and receipt.usage.reasoning_tokens))
