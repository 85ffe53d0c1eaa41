"""What went wrong, in words that name the cause and the next step and never hold a key."""

import email.utils
import re
import textwrap
import time
from collections.abc import Mapping

from duologue.domain.connection import Connection
from duologue.errors import Fault, ProviderError
from duologue.providers.base import End

#: How long to wait to connect, for a list or description, and for the next piece of a reply.
CONNECT_SECONDS, LOOKUP_SECONDS, REPLY_SECONDS = 5, 15, 600

#: What reading an answer raises when it is not JSON, or is JSON of some other shape.
MALFORMED = (ValueError, TypeError, KeyError, AttributeError)

_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit)|credit.balance|(spend|usage)_limit_exceeded|^1113\b", re.I
)
_OVERFLOW = re.compile(
    r"context.(length|size|window)|(prompt|input) (is )?too long|too many input tokens|^1261\b",
    re.I,
)
_NO_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|resourceNotFound|model identifier is invalid|^1211\b"
    r"|not a valid model|invalid model|model\b.{0,200}(not found|not exist)",
    re.I,
)
_OUT_OF_RANGE = re.compile(r"range|between|less than|at most|maximum|<=", re.I)
_BY_STATUS: dict[int, Fault] = {401: "key", 402: "credit", 403: "key", 413: "overflow"}

_WORDS: dict[Fault, str] = {
    "unreachable": "Could not reach {name} at {url}.{said} Check that the server is running and "
    "the address is right.",
    "key": "{name} did not accept the key. Enter another in Settings.",
    "credit": "The account at {name} is out of credit or over its spending limit. Add credit, or "
    "choose another model.",
    "rate_limit": "{name} has hit its rate limit.{said} Wait a moment, then retry.",
    "unknown_model": "{name} has no model called “{model}”. Check the name, or choose another.",
    "overflow": "The request is too long for the context window of {model}.{said} Set a smaller "
    "window or reply limit.",
    "refused": "{name} refused the request.{said} Change the message or settings, then retry.",
    "cut": "The connection to {name} broke before the reply was finished. Try again.",
    "server": "{name} had a fault.{said} Try again, or choose another model.",
}
_WORDS_BY_KIND: dict[tuple[str, Fault], str] = {
    ("ollama", "unreachable"): "Ollama is not answering at {url}.{said} Start it with “ollama "
    "serve”, or choose another model.",
    ("ollama", "unknown_model"): "Ollama does not have the model “{model}”. Get it with “ollama "
    "pull {model}”, or choose another.",
    ("azure", "unknown_model"): "{name} has no deployment called “{model}”. Use the name of the "
    "deployment, which may differ from its model's.",
    ("aws", "key"): "AWS did not accept the credentials or denied access.{said} Check them, and "
    "that they may use this model.",
    ("aws", "unreachable"): "Could not reach Bedrock.{said} Check the network and the region.",
    ("aws", "unknown_model"): "Bedrock has no model or agent “{model}” in this region.{said} "
    "Check the id and the region.",
}


def classify(status: int, said: str) -> Fault:
    """The kind of a fault, from its HTTP status (0 inside a stream) and its code and message."""
    if _CREDIT.search(said):
        return "credit"
    if status == 429 or re.match(r"rate_limit|throttling|serviceQuota", said, re.I):
        return "rate_limit"
    if _NO_MODEL.search(said):
        return "unknown_model"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if _OVERFLOW.search(said):
        return "overflow"
    return "refused" if 400 <= status < 500 else "server"


def ending(connection: Connection, reason: str, model: str) -> End:
    """How a reply ended, by the service's word for it. Some words are failures, and are raised."""
    if reason in (
        "stop",
        "eos",
        "eos_token",
        "end_turn",
        "stop_sequence",
        "tool_calls",
        "tool_use",
    ):
        return End("complete")
    if reason in ("length", "max_tokens"):
        return End("length")
    if reason in ("content_filter", "content_filtered", "sensitive", "guardrail_intervened"):
        raise failure(connection, "refused", "Its content filter stopped the reply.")
    if reason == "model_context_window_exceeded":
        raise failure(connection, "overflow", model=model)
    raise failure(connection, "server", f"The reply ended with “{reason}”.")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that an answer asks to be left for, as a number or as a date."""
    asked = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", asked):
        return float(asked)
    date = email.utils.parsedate_tz(asked)
    return max(email.utils.mktime_tz(date) - time.time(), 0) if date else None


def refuses_temperature(said: str) -> bool:
    """Whether a refusal is of any temperature, and not just of this value."""
    return "temperature" in said.lower() and not _OUT_OF_RANGE.search(said)


def failure(
    connection: Connection, fault: Fault, said: str = "", model: str = "", wait: float | None = None
) -> ProviderError:
    """An error for the user, quoting a little of what the service said."""
    kind = "aws" if connection.on_aws else connection.kind
    words = _WORDS_BY_KIND.get((kind, fault), _WORDS[fault])
    if fault == "key" and not (connection.key or connection.on_aws):
        words = "{name} needs a key. Enter one in Settings."
    said = quotable(said, connection.key)
    return ProviderError(
        fault,
        words.format(
            name=f"“{connection.name}”",
            url=connection.url,
            model=model[:200],
            said=f" ({said})" if said else "",
        ),
        wait,
    )


def quotable(said: str, key: str = "") -> str:
    if re.search(r"<(!doctype|html)", said[:200], re.I):
        return "It sent a web page."
    words = (said.replace(key, "[key]") if key else said)[:2000].split()
    # Servers also echo a key in part, with its middle starred out.
    ends = (key[:8], key[-8:]) if len(key) >= 16 else ()
    safe = ("[key]" if "***" in w or any(end in w for end in ends) else w for w in words)
    printable = "".join(filter(str.isprintable, " ".join(safe)))
    return textwrap.shorten(printable, 300, placeholder="…")
