"""Fitting a request to what a model can do, for every protocol. Nothing is dropped in silence.

Few services say what a model lacks, so a refusal that names a part of the request is answered by
sending it again without that part.
"""

import re
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from dataclasses import replace

from duologue.domain.parts import Part, Thinking, ToolCall
from duologue.providers import prompted_tools, turns
from duologue.providers.base import ModelInfo, Notice, Output, Provider, Request, Sent
from duologue.providers.faults import ServiceError
from duologue.providers.rewording import Rewording

_LACKING = r"(?=.*(support|not enabled|not allowed|not permitted|unavailable|requires|unknown))"
#: By ability, how services say that a model lacks it.
_REFUSALS = {
    "has_system_role": _LACKING
    + r".*(system|developer)\W{1,3}(role|message|prompt|instruction|with)",
    "takes_tools": _LACKING + r".*(\btools\b|tool.(use|call|choice)|function.call)",
    "takes_pictures": _LACKING + r"(?!.*(format|size|large)).*(image|vision|multi.?modal)",
    "takes_schema": r".*(response.format|json.schema|output.?config|text\.format|structured.out)",
}
#: What services call a setting, where that is not just its name.
_SETTINGS = {
    "reasoning_effort": "reasoning|effort|think",
    "repeat_penalty": r"repe\w+_penalty",
    "stop": r"\bstop",
}
_BAD_VALUE = re.compile(r"range|between|less than|at most|maximum|<=|supported values", re.I)


async def stream(
    provider: Provider,
    model: str,
    request: Request,
    info: ModelInfo,
    learn: Callable[[ModelInfo], object],
) -> AsyncGenerator[Output, None]:
    """`model` is the full name. `learn` is told what it lacks, once a lesser request has worked."""
    known, opaque_of = info, model
    while True:
        rewording = _rewording(request, info, opaque_of)
        fitted, answering = _fitted(request, info, rewording), False
        outputs = provider.stream(fitted)
        if rewording.tools_in_prompt:
            outputs = prompted_tools.with_calls(outputs)
        try:
            async with aclosing(outputs):
                async for output in outputs:
                    if isinstance(output, Sent):
                        yield Sent(output.protocol, output.settings | rewording.record())
                        continue
                    if not (answering or isinstance(output, Notice)):
                        answering = True
                        if info != known:
                            learn(info)
                        for text in _notices(request, fitted, rewording):
                            yield Notice(text)
                    if isinstance(output, Thinking | ToolCall) and output.opaque:
                        output = replace(output, opaque={**output.opaque, "model": model})
                    yield output
            return
        except ServiceError as error:
            if answering or error.fault not in ("refused", "server"):
                raise
            if rewording.opaque_of and re.search("signature|encrypted", error.said, re.I):
                opaque_of = ""  # What came before the thinking has changed since it was signed.
            elif (lesser := _without_refused(info, fitted, error.said)) != info:
                info = lesser
            else:
                raise


def _parts(request: Request) -> list[Part]:
    return [part for turn in request.messages for part in turn.get("parts", ())]


def _has_pictures(request: Request) -> bool:
    return any(turns.pictures(turn) for turn in request.messages if "parts" in turn)


def _rewording(request: Request, info: ModelInfo, model: str) -> Rewording:
    tools = () if info.takes_tools else request.tools
    schema = None if info.takes_schema else request.schema
    system, parts = bool(turns.system_text(request.messages)), _parts(request)
    has_role = info.takes_system and info.has_system_role
    opaque = any(isinstance(part, Thinking | ToolCall) and part.opaque for part in parts)
    return Rewording(
        without_system=system and not info.takes_system,
        system_in_user=not has_role and bool(tools or schema or (system and info.takes_system)),
        tools_in_prompt=tools,
        schema_in_prompt=schema,
        # Some services refuse a history with calls in it, unless tools are on offer.
        calls_as_text=not request.tools and any(isinstance(part, ToolCall) for part in parts),
        without_pictures=info.takes_pictures is False and _has_pictures(request),
        opaque_of=model if opaque else "",
    )


def _fitted(request: Request, info: ModelInfo, rewording: Rewording) -> Request:
    temperature = request.temperature if info.takes_temperature else None
    taken = {k: v for k, v in vars(request.sampling).items() if k in info.takes_sampling}
    return replace(
        request,
        messages=rewording.apply(request.messages),
        temperature=temperature and min(temperature, info.max_temperature),
        max_tokens=request.max_tokens if info.takes_max_tokens else None,
        sampling=type(request.sampling)(**taken),
        tools=request.tools if info.takes_tools else (),
        schema=request.schema if info.takes_schema else None,
    )


def _notices(asked: Request, sent: Request, rewording: Rewording) -> Iterator[str]:
    unused = ["system prompt"] if rewording.without_system else []
    applied = sent.sampled()
    unused += [name for name in asked.sampled() if name not in applied]
    if asked.max_tokens != sent.max_tokens:
        unused.append("reply limit")
    if unused:
        names = " or ".join(filter(None, [", ".join(unused[:-1]), unused[-1]]))
        yield f"This model takes no {names}, so it used its own."
    if sent.temperature not in (None, asked.temperature):
        yield f"This model's highest temperature is {sent.temperature:g}, so that was used."
    if rewording.system_in_user and not rewording.without_system:
        yield "This model has no system role, so its prompt went in the first user turn."
    if rewording.without_pictures:
        yield "This model cannot see pictures, so it was sent only their names."


def _without_refused(info: ModelInfo, sent: Request, said: str) -> ModelInfo:
    used = {
        "has_system_role": turns.system_text(sent.messages),
        "takes_tools": sent.tools,
        "takes_pictures": _has_pictures(sent),
        "takes_schema": sent.schema,
    }
    for name in () if _BAD_VALUE.search(said) else sent.sampled():
        if re.search(_SETTINGS.get(name, name.replace("_", "_?")), said, re.I):
            if name == "temperature":
                return replace(info, takes_temperature=False)
            return replace(info, takes_sampling=info.takes_sampling - {name})
    for ability, words in _REFUSALS.items():
        if used[ability] and re.match(words, said, re.I | re.S):
            return replace(info, **{ability: False})  # type: ignore[arg-type]
    return info
