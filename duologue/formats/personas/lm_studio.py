"""An LM Studio preset: a list of keyed fields or, before version 0.3, `inference_params`."""

from typing import Any

from duologue.domain.persona import Persona
from duologue.formats.found import Item, Record
from duologue.formats.loose import Loose, get, listed, table
from duologue.formats.personas import settings

TITLE = "LM Studio preset"


class _Preset(Loose):
    name: str = ""
    operation: Any = None
    load: Any = None
    inference_params: Record | None = None


def matches(record: Record) -> bool:
    fields = get(get(record, "operation"), "fields")
    return isinstance(fields, list) or isinstance(get(record, "inference_params"), dict)


def read(record: Record, name: str) -> list[Item]:
    preset = _Preset.model_validate(record)
    fields = listed(get(preset.operation, "fields")) + listed(get(preset.load, "fields"))
    values = table(preset.inference_params) | {
        str(get(field, "key")).rpartition(".")[2]: _value(get(field, "value")) for field in fields
    }
    system = values.pop("systemPrompt", None) or values.pop("pre_prompt", None)
    persona = Persona(name=preset.name.strip()[:200] or name, system=system or "")
    return [Item(*settings.applied(persona, values))]


def _value(value: Any) -> Any:
    """A setting with a tick box beside it counts only if that is ticked."""
    if isinstance(value, dict) and "checked" in value:
        return value.get("value") if value["checked"] else None
    return value
