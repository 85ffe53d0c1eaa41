"""A model in Open WebUI's export of its workspace: a base model with a prompt and settings."""

import re
from typing import Any

from duologue.domain.persona import Persona
from duologue.errors import FormatError
from duologue.formats import picture
from duologue.formats.found import Item, Record
from duologue.formats.loose import Loose, data_in, get, listed, table
from duologue.formats.personas import settings

TITLE = "Open WebUI model"

_MACROS = {
    "{{USER_NAME}}": "{{user}}",
    "{{CURRENT_DATE}}": "{{isodate}}",
    "{{CURRENT_TIME}}": "{{time}}",
    "{{CURRENT_DATETIME}}": "{{isodate}} {{time}}",
    "{{CURRENT_WEEKDAY}}": "{{weekday}}",
}
_VARIABLE = re.compile(r"\{\{[A-Z_]++\}\}")
_ELSEWHERE = ("knowledge", "toolIds", "filterIds", "actionIds")


class _Meta(Loose):
    description: str = ""
    profile_image_url: str = ""
    suggestion_prompts: Any = None
    tags: Any = None


class _Model(Loose):
    id: str = ""
    name: str = ""
    base_model_id: str = ""
    params: Record | None = None
    meta: _Meta = _Meta.model_construct()


def matches(record: Record) -> bool:
    return {"params", "meta"} <= (table(record.get("info")) or record).keys()


def read(record: Record, name: str) -> list[Item]:
    model = _Model.model_validate(table(record.get("info")) or record)
    params, meta = dict(model.params or {}), model.meta
    system = str(params.pop("system", None) or "")
    unused = [name for name in _VARIABLE.findall(system) if name not in _MACROS]
    unused += [key for key in _ELSEWHERE if meta.unknown.get(key)]
    persona = Persona(
        name=(model.name.strip() or model.id.strip())[:200] or name,
        system=_VARIABLE.sub(lambda variable: _MACROS.get(variable[0], variable[0]), system),
        description=meta.description,
        tags=_texts(meta.tags, "name"),
        starters=_texts(meta.suggestion_prompts, "content"),
    )
    rest = dict.fromkeys(unused, True) | {"base model": model.base_model_id}
    persona, warnings = settings.applied(persona, params | rest)
    try:
        if image := data_in(meta.profile_image_url):
            persona = persona.model_copy(update={"picture": picture.pack(image)})
    except FormatError as error:
        warnings.append(f"{error} The model was read without it.")
    return [Item(persona, warnings)]


def _texts(values: object, key: str) -> tuple[str, ...]:
    texts = (get(value, key) if isinstance(value, dict) else value for value in listed(values))
    return tuple(text.strip() for text in texts if isinstance(text, str) and text.strip())
