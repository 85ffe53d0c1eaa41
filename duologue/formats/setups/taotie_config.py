"""The config.json of vkeilo/Taotie, in which each model has its own address and key."""

import re

from pydantic import ValidationError

from duologue.domain.connection import OPENAI_URL, ZHIPU_MAINLAND_URL, Connection
from duologue.errors import FormatError, explain
from duologue.formats.found import Item, Record
from duologue.formats.loose import Loose, get

TITLE = "Taotie config"

_ADDRESSES = {"openai": OPENAI_URL, "zhipu": ZHIPU_MAINLAND_URL}


class _Model(Loose):
    interface_specification: str
    url: str = ""
    key: str = ""


def matches(record: Record) -> bool:
    return isinstance(get(record, "support_llm"), dict)


def read(record: Record, name: str) -> list[Item]:
    items, problems = [], []
    for model, entry in get(record, "support_llm").items():
        default = model == get(record, "llm_name")
        try:
            items.append(_item(model, _Model.model_validate(entry), get(record, "key"), default))
        except ValidationError as error:
            problems.append(f"{model[:80]} was left out: {explain(error)}.")
        except FormatError as error:
            problems.append(f"{model[:80]} was left out: {error}")
    if not items:
        raise FormatError(problems[0] if problems else "Its support_llm lists no models.")
    items[0].warnings += problems
    return items


def _item(model: str, entry: _Model, shared_key: object, default: bool) -> Item:
    kind = entry.interface_specification.strip().lower()
    if kind not in _ADDRESSES:
        raise FormatError('its interface_specification is neither "openai" nor "zhipu".')
    connection = Connection.model_validate(
        {
            "name": re.sub(r"[^\w.-]+", "-", model).strip(".-")[:60],
            "kind": kind,
            "url": entry.url.strip() or _ADDRESSES[kind],
            "models": [model],
        }
    )
    warnings = ["Taotie starts on this model. Pick it in a chat to do so here."] if default else []
    try:
        # An older file has one key, at the top, and it is for the model in use.
        connection = connection.but(key=entry.key or (default and shared_key) or "")
    except ValidationError:
        warnings.append("What the file gives as its key cannot be one, and was left out.")
    return Item(connection, warnings)
