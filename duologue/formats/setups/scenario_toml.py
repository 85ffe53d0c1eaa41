"""Duologue's own scenario file."""

from typing import Any

from duologue.domain.scenario import Scenario
from duologue.formats.text import toml_text

TITLE = "Duologue scenario"


def matches(table: dict[str, Any]) -> bool:
    return "system" not in table and any(key in table for key in ("a", "b", "premise", "opening"))


def loads(text: str) -> Scenario:
    return toml_text.loads(text, Scenario)


def dumps(scenario: Scenario) -> str:
    return toml_text.dumps(scenario)
